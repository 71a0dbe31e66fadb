// The machine of an attached service's main process. Coppice neither starts nor signals it: a
// recycle ends in the operator's recycle.command, and the process is found again afterwards.
#pragma once

#include "supervisor/core/model/events.h"
#include "supervisor/core/workers/machine.h"

namespace coppice::core {

extern const Machine service_machine;

void handle(const Transaction& tx, const ServiceEvent& event);
// Forgets the service and its forks, and does nothing to them.
void detach(const Transaction& tx, Pool& pool);

// A service that is due, and has no recycle.command, is only warned of.
bool lacks_remedy(const Worker& worker);
void warn_of_no_remedy(const Transaction& tx, Worker& worker, const Cause& cause);

// Fails, with the reason, unless Coppice may do this to an attached pool.
Result<> check_attached_request(const Pool& pool, Verb verb, const Target& target);

}  // namespace coppice::core
