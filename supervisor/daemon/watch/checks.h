// Probes a worker until it is ready, and from then on for its health.
#pragma once

#include "supervisor/daemon/hooks/errands.h"
#include "supervisor/daemon/watch/knock.h"

namespace coppice::daemon {

class Checks {
 public:
  Checks(const Context& context, Errands& errands) : context_{context}, errands_{errands} {}

  // Does nothing if it has no probe, or is being probed already.
  void add(const Worker& worker);
  void release(WorkerId worker) { checks_.erase(worker); }
  // Why its last probe failed, if it did.
  std::string complaint(WorkerId worker) const;

 private:
  struct Check {
    Timer timer;
    std::unique_ptr<Knock> knock;
    Instant deadline = never;  // of this round, which knocks until its own worker answers
    int failures = 0;
    std::string complaint;
  };

  void probe(WorkerId id);
  void judge(WorkerId id, bool for_readiness, Result<> outcome);

  const Context& context_;
  Errands& errands_;
  std::map<WorkerId, Check> checks_;
};

}  // namespace coppice::daemon
