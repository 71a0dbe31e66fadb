// Samples and health checks come in here: they join the history, meet the hard limits, and go to
// the rules.
#pragma once

#include "supervisor/core/model/events.h"
#include "supervisor/core/model/transaction.h"

namespace coppice::core {

void handle(const Transaction& tx, Worker& worker, const Sampled& event);
void handle(const Transaction& tx, Worker& worker, const Counted& event);
void handle(const Transaction& tx, const PoolSampled& event);
void handle(const Transaction& tx, const LeftBehindFound& event);
void handle(const Transaction& tx, Worker& worker, const Unhealthy& event);
void handle(const Transaction& tx, Worker& worker, const Recovered& event);

}  // namespace coppice::core
