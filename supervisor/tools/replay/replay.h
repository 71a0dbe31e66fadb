// Takes the core through a recorded trace, as the life of one worker.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "supervisor/core/model/state.h"
#include "supervisor/tools/replay/trace.h"

namespace coppice {

// Times count from the trace's first sample, at which the worker is ready.
struct Replay {
  struct Ending {
    Duration at;
    std::optional<core::Reason> recycled_for;  // none: it was killed at its hard limit
    std::string message;
  };

  Verdict leak;  // at the last sample, had the worker been left to run
  std::string leak_in_words;
  std::optional<Duration> time_left;
  std::vector<Duration> leak_events;
  std::optional<Ending> ending;
};

// The pool's other workers are taken to follow the same trace. `trace` is not empty.
Replay replay_trace(PoolSpec spec, std::span<const TracePoint> trace);

}  // namespace coppice
