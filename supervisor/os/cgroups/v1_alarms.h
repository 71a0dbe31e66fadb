// The OOM eventfds of cgroup v1, behind one descriptor.
#pragma once

#include <sys/epoll.h>

#include "supervisor/os/cgroups/tree.h"

namespace coppice::os {

class OomAlarms {
 public:
  int fd() const { return any_.get(); }
  Result<> watch(const Tree& memory, const Group& group);
  // Before the group is removed, which would ring it.
  void forget(const Group& group);
  std::vector<Group> take_rung();

 private:
  using Bells = std::map<Group, Fd>;

  Fd any_{::epoll_create1(EPOLL_CLOEXEC)};
  Bells bells_;
};

}  // namespace coppice::os
