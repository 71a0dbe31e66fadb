// Every rule that the arbiter consults. To add one, write its two functions and list it.
#pragma once

#include <span>

#include "policy/rule.h"

namespace coppice::rules {

extern const Rule memory_ceiling;
extern const Rule leak_trend;
extern const Rule cpu_runaway;
extern const Rule max_age;

std::span<const Rule> catalog();

}  // namespace coppice::rules
