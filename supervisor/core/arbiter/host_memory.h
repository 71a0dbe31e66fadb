// supervisor.keep_free: warns as the host's or container's memory runs out, and chooses the worker
// whose growth is to blame. docs/memory.md gives the reasoning.
#pragma once

#include "supervisor/core/model/events.h"
#include "supervisor/core/model/transaction.h"

namespace coppice::core {

// Takes in its latest reading, which has a size.
void follow_size(Worker& worker, Instant now);
// Since it began to serve.
Bytes grown_by(const Worker& worker);

void handle(const Transaction& tx, const HostSampled& event);

// What status says while memory is short.
std::optional<std::string> shortage_note(const State& state);

}  // namespace coppice::core
