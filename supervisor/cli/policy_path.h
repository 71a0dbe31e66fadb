// Which policy file a command line means.
#pragma once

#include <string>

#include "policy/error.h"

namespace coppice::cli {

inline constexpr const char* default_policy_file = "/etc/coppice/coppice.toml";

// Symbolic links are kept, so that conf.d/ is sought beside the name that was given.
Result<std::string> absolute_path(const std::string& path);

}  // namespace coppice::cli
