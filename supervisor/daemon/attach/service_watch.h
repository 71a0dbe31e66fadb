// Follows each attached service through its restarts, and reads its own limit and OOM kills.
#pragma once

#include "supervisor/daemon/attach/attached_groups.h"
#include "supervisor/daemon/attach/locate.h"
#include "supervisor/daemon/base/inbox.h"
#include "supervisor/daemon/base/lane.h"

namespace coppice::daemon {

class ServiceWatch {
 public:
  ServiceWatch(const core::State& state, Loop& loop, Inbox& inbox, AttachedGroups& groups,
               int keeper_pid)
      : state_{state}, loop_{loop}, inbox_{inbox}, groups_{groups}, keeper_pid_{keeper_pid} {}

  // Takes an attached pool, and passes over any other.
  void configure(const Pool& pool);
  void drop(const std::string& pool);
  void on_attach(const Worker& service);
  // The count of OOM kills is read at once, since a unit's cgroup goes with its last process.
  void before_exit(const Worker& worker);

 private:
  struct Service {
    Service(Loop& loop, AttachSpec spec, Callback look)
        : attach{std::move(spec)}, timer{loop, std::move(look)}, lane{loop, "a pid file's disk"} {}

    AttachSpec attach;
    Timer timer;
    Lane lane;
    std::set<ProcessId> forks;
    std::optional<os::ForeignCgroup> attached;
    std::optional<os::ForeignCgroup> counting;  // its memory
    std::optional<std::int64_t> oom_kills;
    std::optional<std::int64_t> all_oom_kills;
  };

  void look(const std::string& name);
  void on_located(const Pool& pool, Service& service, const Result<LocatedService>& found);
  void sample(const Worker& main, Service& service);
  void count_oom_kills(const Pool& pool, Service& service);

  const core::State& state_;
  Loop& loop_;
  Inbox& inbox_;
  AttachedGroups& groups_;
  int keeper_pid_;
  std::map<std::string, Service> services_;
};

}  // namespace coppice::daemon
