// CPU quotas on cgroup v1, which refuses to let a group's quota exceed that of any group around it.
#pragma once

#include "supervisor/os/cgroups/tree.h"

namespace coppice::os {

class Quotas {
 public:
  // Cuts it down to fit, and fits the groups beneath it anew.
  Result<> set(const Tree& tree, const Group& group, std::optional<Cores> cores);
  void forget(const Group& group);

 private:
  Result<> fit(const Tree& tree, const Group& group, Cores cores);

  std::map<Group, Cores> wanted_;  // by those that have less
};

Duration v1_cpu_period(const Tree& tree, const Group& group);

}  // namespace coppice::os
