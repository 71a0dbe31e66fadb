// Follows each master's forks. The kernel tells an unprivileged process of none, so it polls.
#pragma once

#include "supervisor/daemon/workers/departures.h"
#include "supervisor/daemon/workers/groups.h"

namespace coppice::daemon {

class Survey {
 public:
  Survey(const Context& context, Groups& groups, Departures& departures);

  void add_master(const Worker& master);
  void add_fork(const Worker& fork);
  // Looks again, just before a signal. If it is not surely a worker, the core is told that it has
  // gone.
  bool confirm(const Worker& fork);
  void release(WorkerId worker) { masters_.erase(worker); }

 private:
  struct Master {
    std::vector<int> candidates;
    std::set<ProcessId> newcomers;  // seen once
    Instant changed;
    Instant examined;
  };

  void tick();
  void examine(const Worker& master, Master& seen);

  const Context& context_;
  Groups& groups_;
  Departures& departures_;
  std::map<WorkerId, Master> masters_;
  Timer timer_;
};

}  // namespace coppice::daemon
