// A policy as it is put together, from files or from settings.
#pragma once

#include <string>
#include <vector>

#include "policy/load/pool.h"

namespace coppice::load {

struct PolicyDraft {
  Settings supervisor;
  Settings defaults;
  std::vector<PoolDraft> pools;
  bool complete = true;  // false: a file could not be read, so a pool may only seem to be missing
};

Result<Policy> resolve_policy(PolicyDraft draft, const std::string& profile_folder, Loader& loader);

}  // namespace coppice::load
