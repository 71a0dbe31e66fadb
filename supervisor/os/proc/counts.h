// A worker's descriptors and threads, and how long its threads wait for a core.
#pragma once

#include <map>
#include <span>

#include "supervisor/base/process.h"
#include "supervisor/base/units.h"

namespace coppice::os {

struct ThreadTimes {
  Duration ran{};
  Duration waited{};  // on a run queue
  std::int64_t turns = 0;
  std::int64_t sleeps = 0;
};

// The share of a core that a thread would use on an empty host, from what it did during `span`.
// One that is merely starved still sleeps between its pieces of work, and a spinner does not.
double demand_of(const ThreadTimes& during, Duration span);

// It takes time in proportion to the threads, and before Linux 6.2 to the descriptors.
class ProcessCounter {
 public:
  // The demand is of the time since the last call that asked for it.
  Counts count(std::span<const int> pids, bool with_demand);

 private:
  std::optional<double> measure_demand(std::span<const int> pids);

  std::map<int, ThreadTimes> threads_;
  Instant read_at_;
};

}  // namespace coppice::os
