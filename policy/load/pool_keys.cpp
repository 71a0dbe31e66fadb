// The keys of a pool, in the order they are read: each may depend only on those before it.
#include "policy/load/pool_keys.h"

#include <algorithm>

namespace coppice::load {

const Keys<PoolSpec>& pool_keys() {
  static const Keys<PoolSpec> keys = [] {
    Keys<PoolSpec> all;
    for (const auto section : {launch_keys, lifecycle_keys, memory_keys, cpu_keys, recycle_keys,
                               leak_keys, log_keys, health_keys, hook_keys, sandbox_keys}) {
      std::ranges::move(section(), std::back_inserter(all));
    }
    return all;
  }();
  return keys;
}

}  // namespace coppice::load

std::vector<std::string> coppice::changed_keys(const PoolSpec& before, const PoolSpec& after) {
  const bool profile_edited = before.profile && after.profile && *before.profile != *after.profile;
  std::vector<std::string> names;
  for (const auto& key : load::pool_keys()) {
    const bool differs = key.show && key.show(before) != key.show(after);
    if (differs || (key.name == "profile" && profile_edited)) names.emplace_back(key.name);
  }
  return names;
}
