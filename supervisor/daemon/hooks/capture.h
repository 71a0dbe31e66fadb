// `coppice capture`: a worker's memory map and its before_recycle hook, with no recycle.
#pragma once

#include "supervisor/daemon/hooks/hooks.h"

namespace coppice::daemon {

// `done` gets the paths of the maps.
void capture(const Context& context, Hooks& hooks, const core::Target& target,
             const std::function<void(Result<std::vector<std::string>>)>& done);

}  // namespace coppice::daemon
