// Looks for the settings without which a master loses requests at a recycle.
#pragma once

#include "policy/spec.h"

namespace coppice::daemon {

// The messages of the profile's needs that are seen to be unmet. It reads files, so it may block.
std::vector<std::string> unmet_needs(const PoolSpec& spec, const Environment& inherited);
// The same, of a master that is running. None, if its title or its container hides its settings.
std::vector<std::string> unmet_needs_of_process(PoolSpec spec, int pid);
// Its command line, its environment and its configuration files, as one text.
std::string settings_of_master(const PoolSpec& spec, const Environment& inherited);

}  // namespace coppice::daemon
