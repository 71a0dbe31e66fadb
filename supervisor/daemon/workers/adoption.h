// Taking over the workers that an earlier daemon, or an earlier supervisor, left running.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

// Those that have got past exec, even if they have ended since. One that is on its way, either to
// exec or from a gate that has closed, is given a moment to get there.
std::set<WorkerId> find_running(const core::State& state, const keeper::Link& link);

// Whether its pid has passed to another process.
bool has_lost_its_pid(const Worker& worker);

// Gets the `lost` pipes and sockets back from the workers that hold them. Where the host forbids
// that, it has those workers replaced.
void adopt_workers(const Context& context, const Descriptors::Table& lost);

}  // namespace coppice::daemon
