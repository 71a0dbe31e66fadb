// What a reload would do to each pool.
#pragma once

#include "supervisor/core/state.h"

namespace coppice::core {

struct PoolChange {
  enum class Action { none, add, remove, update, roll };
  std::string pool;
  Action action = Action::none;
  std::vector<std::string> keys;
  std::string message;
};

std::vector<PoolChange> plan_reload(const State& state, const Policy& policy);

}  // namespace coppice::core
