#include "plugins/rules/catalog.h"

#include <array>

namespace coppice::rules {

std::span<const Rule> catalog() {
  static const std::array rules{memory_ceiling, leak_trend, cpu_runaway, max_age};
  return rules;
}

}  // namespace coppice::rules
