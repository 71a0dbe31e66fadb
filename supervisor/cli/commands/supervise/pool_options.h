// The flags by which wrap and watch set the keys of their one pool.
#pragma once

#include "supervisor/cli/arguments/command.h"

namespace coppice::cli {

std::vector<Option> pool_options();
std::vector<Option> attached_pool_options();
// Each as "KEY=VALUE".
std::vector<std::string> settings_given(const Arguments& arguments);

}  // namespace coppice::cli
