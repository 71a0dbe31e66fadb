// Follows each master's forks. The kernel tells an unprivileged process of none, so it polls.
#pragma once

#include "supervisor/daemon/masters/match.h"
#include "supervisor/daemon/workers/departures.h"
#include "supervisor/daemon/workers/groups.h"

namespace coppice::daemon {

class Survey {
 public:
  Survey(const Context& context, Groups& groups, Departures& departures);

  void add_master(const Worker& master);
  void add_fork(const Worker& fork);
  // Looks again, just before a signal. If it is not surely a worker, it is disowned.
  bool confirm(const Worker& fork);
  void release(WorkerId worker) { masters_.erase(worker); }

 private:
  struct Master {
    std::vector<int> candidates;
    std::set<ProcessId> newcomers;        // seen once
    std::map<WorkerId, Instant> doubted;  // forks that have ceased to match, and since when
    std::vector<ProcessId> configured;    // its workers when its settings were last read
    Instant changed;
    Instant examined;
    std::optional<Instant> had_workers;
  };

  void tick();
  void examine(const Worker& master, Master& seen);
  static bool should_have_workers(const Worker& master, const Master& seen);
  void check_needs(const Worker& master);

  const Context& context_;
  Groups& groups_;
  Departures& departures_;
  std::map<WorkerId, Master> masters_;
  Listening listens_;
  Instant listens_expires_;
  Timer timer_;
};

}  // namespace coppice::daemon
