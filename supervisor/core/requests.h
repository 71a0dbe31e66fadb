// What an operator asks of a pool, and when each request has its answer.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

void handle(const Turn& turn, const Requested& request);
void handle(const Turn& turn, const RequestAbandoned& event);

// A start in this slot has failed, and with it every request that depended on that.
void fail_requests(const Turn& turn, Pool& pool, const Slot& slot, const std::string& why);
void answer_finished_requests(const Turn& turn);

}  // namespace coppice::core
