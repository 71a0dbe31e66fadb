// The key `attach`, and the keys that do not go with it.
#pragma once

#include "policy/keys/pool_keys.h"

namespace coppice::load {

Key<PoolSpec> attach_key();
// Why an attached pool cannot have this key. Empty if it can.
std::string_view why_not_for_attached(std::string_view key);

}  // namespace coppice::load
