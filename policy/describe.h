// A policy, and the form of all policies, as JSON text. Both come from the loader's own keys.
#pragma once

#include <string>

#include "policy/spec.h"

namespace coppice {

// {"supervisor": {...}, "pools": {"web": {...}}, "warnings": [...]}, with every value resolved.
std::string policy_json(const Policy& policy);

std::string policy_schema();

}  // namespace coppice
