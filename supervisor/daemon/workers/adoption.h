// Taking over the workers that an earlier daemon, or an earlier supervisor, left running.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

// Those that have got past exec. One whose gate was open is given a moment to.
std::set<WorkerId> find_running(const core::State& state);

// Gets the `lost` pipes and sockets back from the workers that hold them. Where the host forbids
// that, it has those workers replaced.
void adopt_workers(const Context& context, const Descriptors::Table& lost);

}  // namespace coppice::daemon
