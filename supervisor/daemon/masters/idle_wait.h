// Signals a fork at a moment when it has no work, for masters that have no signal that drains one.
#pragma once

#include "supervisor/daemon/masters/fork_tracker.h"

namespace coppice::daemon {

class IdleWait {
 public:
  IdleWait(const core::State& state, Loop& loop, Inbox& inbox, Warnings& warnings,
           ForkTracker& forks)
      : state_{state}, loop_{loop}, inbox_{inbox}, warnings_{warnings}, forks_{forks} {}

  // With a `risk`, an idle moment is not enough, and the recycle counts as forced all the same.
  void begin(const Worker& fork, int signal, std::string risk = "");
  // A worker that is forgotten while it is stopped may live on, as an attached one does.
  void release(WorkerId worker);

 private:
  struct Waiting {
    ProcessId process;
    int signal;
    std::string risk;
    std::optional<std::int64_t> bytes_read;  // when it was stopped
    Instant stopped = never;
  };

  void tick();
  bool advance(const Worker& fork, Waiting& waiting);

  const core::State& state_;
  Loop& loop_;
  Inbox& inbox_;
  Warnings& warnings_;
  ForkTracker& forks_;
  std::map<WorkerId, Waiting> waiting_;
  Timer timer_{loop_, [this] { tick(); }};
};

}  // namespace coppice::daemon
