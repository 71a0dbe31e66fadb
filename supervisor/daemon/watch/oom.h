// Learns that the kernel has killed a process of a worker for memory, and tells that from any other
// SIGKILL.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

class OomWatch {
 public:
  explicit OomWatch(const Context& context);

  // Tells the core if it was so. False if not.
  bool check(const Worker& worker);

 private:
  void take_hints();
  void recheck();

  const Context& context_;
  std::map<WorkerId, Instant> suspects_;  // v1 raises its alarm before it kills
  Watch watch_;
  Timer timer_;
};

}  // namespace coppice::daemon
