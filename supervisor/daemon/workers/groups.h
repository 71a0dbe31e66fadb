// Which cgroup each pool and worker has, with which limits, from its making to its removal.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

inline const os::Group errands_group = "errands";

os::Group group_of(std::string_view pool);  // "pool-web"
os::Group group_of(
    const Worker& worker);                // "pool-web/17". A master's holds its forks': ".../17/18"
os::Group home_of(const Worker& worker);  // where its own processes are: ".../17/master"

class Groups {
 public:
  explicit Groups(const Context& context);

  Result<> prepare(const Worker& worker);
  void configure(const Pool& pool);
  // Takes up the groups that an earlier daemon made.
  void resume();

  void release(WorkerId worker);
  void drop(const std::string& pool);
  void remove_soon(os::Group group);
  Result<> dismantle();

 private:
  Result<> apply(const os::Group& group, const os::Limits& limits);
  void remove_spent();
  void remove_unclaimed_in(const Worker& master);

  const Context& context_;
  std::map<WorkerId, os::Group> owned_;
  std::map<os::Group, os::Limits> applied_;  // of those that have any
  std::vector<os::Group> spent_;
  Timer janitor_;
};

}  // namespace coppice::daemon
