// tini's and dumb-init's flags and environment variables.
#pragma once

#include "supervisor/cli/command.h"
#include "supervisor/keeper/signals.h"

namespace coppice::cli {

std::vector<Option> init_options();
Result<keeper::Wrapping> wrapping_from(const Arguments& arguments);

}  // namespace coppice::cli
