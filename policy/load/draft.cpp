// From settings to a whole policy, within the stated limits.
#include "policy/load/draft.h"

namespace coppice::load {
namespace {

// Every pool has a copy of its defaults, so a small file could otherwise fill memory.
constexpr Bytes max_resolved_size = 128 * mib;

Bytes footprint(const Value& value) {
  Bytes total = std::ssize(value.key) + std::ssize(value.text) + 64;
  for (const Value& item : value.items) total += footprint(item);
  return total;
}

Bytes footprint(const PoolDraft& pool) {
  Bytes total = 0;
  for (const auto& [name, settings] : pool.settings) {
    for (const Setting& setting : settings) total += footprint(*setting.value);
  }
  for (const auto& [name, text] : pool.spec.launch.env) {
    total += std::ssize(name) + std::ssize(text) + 64;
  }
  return total;
}

bool resolve_pools(PolicyDraft& draft, Profiles& profiles, Loader& loader) {
  if (std::ssize(draft.pools) > max_pools) {
    loader.refuse(draft.pools[max_pools].at,
                  "there are more pools than the limit of {}; remove some", max_pools);
    return false;
  }
  int workers = 0;
  Bytes total = 0;
  for (PoolDraft& pool : draft.pools) {
    check_pool_name(pool, loader);
    resolve_pool(pool, draft.defaults, profiles, loader);
    const bool fitted = workers <= max_workers;
    if (fitted) workers += pool.spec.workers;
    if (fitted && workers > max_workers) {
      loader.refuse(pool.place_of("workers"),
                    "workers: the pools have more in all than the limit of {}; run fewer",
                    max_workers);
    }
    total += footprint(pool);
    if (total > max_resolved_size) {
      loader.refuse(pool.at,
                    "with their defaults, the pools are larger in all than the "
                    "limit of {}; shorten what they share",
                    format_bytes(max_resolved_size));
      return false;
    }
  }
  return true;
}

// Only a warning, since the policy may be meant for a larger host.
void check_keep_free(const PolicyDraft& draft, const Policy& policy, Loader& loader) {
  const auto written = draft.supervisor.find("keep_free");
  const Bytes reserve = policy.supervisor.keep_free.value_or(0);
  if (written == draft.supervisor.end() || reserve <= policy.host_memory / 2) return;
  loader.report(Severity::warning, written->second.back().value->at,
                fmt::format("keep_free: {} is over half of the {} that this host or container has, "
                            "so it may always seem short; lower it",
                            format_bytes(reserve), format_bytes(policy.host_memory)));
}

}  // namespace

Result<Policy> resolve_policy(PolicyDraft draft, const std::string& profile_folder,
                              Loader& loader) {
  Policy policy;
  policy.supervisor.socket = loader.context.host.default_socket;
  policy.supervisor.state_dir = loader.context.host.default_state_dir;
  policy.host_memory = loader.context.host.memory;
  policy.supervisor.keep_free = policy.host_memory / 20;
  read_keys(supervisor_keys(), draft.supervisor, policy.supervisor, loader);
  check_keep_free(draft, policy, loader);
  check_values(draft.defaults, loader);

  Profiles profiles{loader, profile_folder};
  const bool resolved = resolve_pools(draft, profiles, loader);
  check_addresses(draft.pools, policy.supervisor, loader);
  std::vector<std::size_t> order;
  if (resolved && draft.complete) order = start_order(draft.pools, loader);

  policy.warnings = TRY(loader.verdict());
  for (const std::size_t position : order) {
    policy.pools.push_back(std::make_shared<const PoolSpec>(std::move(draft.pools[position].spec)));
  }
  return policy;
}

}  // namespace coppice::load
