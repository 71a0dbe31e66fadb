// Finds the helpers that a master's profile names, measures each, and signals one on the core's
// word. A helper is measured as one process, in /proc.
#pragma once

#include "supervisor/daemon/base/inbox.h"
#include "supervisor/daemon/masters/scan.h"
#include "supervisor/os/proc/counts.h"

namespace coppice::daemon {

class HelperWatch {
 public:
  HelperWatch(const core::State& state, Loop& loop, Inbox& inbox)
      : state_{state}, loop_{loop}, inbox_{inbox} {}

  // Takes a master, and passes over any other worker.
  void add(const Worker& worker);
  // Looks again first. What is not surely a helper that may be replaced alone gets no signal.
  void signal(const core::SignalHelper& effect);

 private:
  struct Watched {
    core::HelperSample sample;
    Instant cpu_read_at;
    Duration cpu_used{};
    os::ProcessCounter counter;
  };
  struct Master {
    std::vector<Watched> helpers;
    std::set<ProcessId> seen_once;  // matched, but not yet twice
    std::vector<int> children;
    Instant changed;
    Instant scanned;
    Instant due;
  };

  void tick();
  Duration visit(const Worker& master, Master& seen);
  static void scan(const Worker& master, Master& seen);
  static bool measure(Watched& helper, const Needs& needs);

  const core::State& state_;
  Loop& loop_;
  Inbox& inbox_;
  std::map<WorkerId, Master> masters_;
  Timer timer_{loop_, [this] { tick(); }};
};

}  // namespace coppice::daemon
