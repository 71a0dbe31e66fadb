// Which machine a worker follows.
#pragma once

#include "supervisor/core/children/child.h"
#include "supervisor/core/children/service.h"
#include "supervisor/core/forks/fork.h"
#include "supervisor/core/workers/drain.h"
#include "supervisor/core/workers/transitions.h"

namespace coppice::core {

inline const Machine& machine_of(const Worker& worker) {
  if (worker.role == Role::forked) return fork_machine;
  return is_service(worker) ? service_machine : child_machine;
}

// Without waiting for a hook, a replacement, a drain or an idle moment.
inline void stop_now(const Transaction& tx, Worker& worker) {
  if (is_service(worker)) return service_machine.stop_gently(tx, worker, {});
  report_drain(tx, worker);
  stop_worker(tx, worker, machine_of(worker).stop_signal(worker));
}

}  // namespace coppice::core
