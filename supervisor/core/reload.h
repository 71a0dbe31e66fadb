// Moving from one policy to the next, touching only what changed.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

void handle(const Turn& turn, const PolicyApplied& event);
// Ends a roll that is complete, and lowers a pool's hard limit once the pool fits under it.
void settle_policy_change(const Turn& turn, Pool& pool);
// If this worker was the new policy's and has failed, goes back to starting the old ones.
bool halt_roll(const Turn& turn, const Worker& worker, const std::string& why);
void drop_pool(const Turn& turn, Pool& pool);
void forget_unused_policies(const Turn& turn);

}  // namespace coppice::core
