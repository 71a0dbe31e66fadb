// Counts each worker's descriptors and threads, beside the sampler's readings.
#pragma once

#include "supervisor/daemon/base/inbox.h"
#include "supervisor/os/cgroups/cgroups.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/counts.h"

namespace coppice::daemon {

class Counter {
 public:
  Counter(Loop& loop, Inbox& inbox, os::Cgroups& cgroups)
      : loop_{loop}, inbox_{inbox}, cgroups_{cgroups} {}

  // Does nothing if it was counted a moment ago. A worker that has not run has not changed either.
  void count(const Worker& worker, bool has_run);
  void release(WorkerId worker) { workers_.erase(worker); }

 private:
  struct Entry {
    os::ProcessCounter counter;
    Instant due;  // never while another thread counts
    Duration cost{};
    bool is_stale = true;
  };

  void take(WorkerId worker, Entry entry, Counts counts);

  Loop& loop_;
  Inbox& inbox_;
  os::Cgroups& cgroups_;
  std::optional<int> most_threads_ = os::most_threads();
  std::map<WorkerId, Entry> workers_;
};

}  // namespace coppice::daemon
