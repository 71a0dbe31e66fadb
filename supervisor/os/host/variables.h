// Environment variables.
#pragma once

#include <string_view>
#include <vector>

#include "policy/spec.h"

namespace coppice::os {

// Empty if it is not set.
std::string_view variable(const char* name);
// Of two entries for one name the first counts, as it does for getenv().
Environment environment_of(const std::vector<std::string>& entries);
Environment own_environment();

}  // namespace coppice::os
