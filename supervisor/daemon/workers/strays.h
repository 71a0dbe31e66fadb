// Processes that an earlier supervisor left, and that its snapshot does not account for.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

// Blocks until they are gone, which they must be before their copies start. Without cgroups that
// takes a search of every process, which only a `new_supervisor` has cause for.
void clear_strays(const Context& context, bool new_supervisor);

}  // namespace coppice::daemon
