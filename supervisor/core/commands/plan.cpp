#include "supervisor/core/commands/plan.h"

#include <algorithm>
#include <set>

#include "supervisor/base/text.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/queries.h"

namespace coppice::core {
namespace {

std::string workers(int count) { return counted(count, "worker", "workers"); }

std::string count_workers(const PoolSpec& spec, int count) {
  return spec.profile ? "master" : workers(count);
}

std::string beginning_of(const PoolSpec& spec) {
  if (spec.is_attached()) return "attach to " + spec.launch.attach->text();
  return "start its " + count_workers(spec, spec.workers);
}

std::string ending_of(const PoolSpec& spec, int size) {
  if (spec.is_attached()) return "leave " + spec.launch.attach->text() + " to itself";
  return "stop its " + count_workers(spec, size);
}

// The workers that the reload would keep, but for the new memory.max.
int count_too_large(const Pool& pool, const PoolSpec& after, int size) {
  return static_cast<int>(std::ranges::count_if(occupants(pool, {}), [&](const Worker* worker) {
    const bool stays = is_serving(*worker) && worker->launched_as->launch == after.launch &&
                       (worker->role == Role::forked || worker->slot < size);
    return stays && !fits_under(hard_limit(after, worker->role), worker->memory_max,
                                worker->readings.memory);
  }));
}

PoolChange plan_pool(const Pool& pool, const PoolSpec& after, const RuleSet& rules) {
  const PoolSpec& before = *pool.spec;
  PoolChange change{.pool = pool.name, .keys = rules.changed_keys(before, after)};
  if (changes_kind(before, after) && !is_vacant(pool)) {
    change.action = PoolChange::Action::roll;
    change.message = fmt::format("{}, then {}", ending_of(before, pool.size), beginning_of(after));
    return change;
  }
  const int size = before.workers != after.workers ? after.workers : pool.size;
  int stale = 0;
  for (const Slot& slot : pool.slots) {
    const Worker* worker = occupant(slot);
    if (worker && slot.index < size && worker->launched_as->launch != after.launch) ++stale;
  }

  std::vector<std::string> steps;
  if (stale > 0) {
    steps.push_back(fmt::format("replace its {} in turn", count_workers(before, stale)));
  }
  if (const int large = count_too_large(pool, after, size); large > 0) {
    steps.push_back(fmt::format("recycle {} too large for the new memory.max", workers(large)));
  }
  if (before.autostart != after.autostart) {
    steps.emplace_back(after.autostart ? "start it" : "stop it");
  }
  if (size != pool.size) {
    steps.push_back(
        fmt::format("{} from {} to {}", size > pool.size ? "grow" : "shrink", pool.size, size));
  }
  if (steps.empty()) steps.emplace_back(change.keys.empty() ? "no change" : "apply in place");
  change.message = join(steps, "; ");
  if (!change.keys.empty()) change.action = PoolChange::Action::update;
  if (stale > 0) change.action = PoolChange::Action::roll;
  return change;
}

}  // namespace

bool changes_kind(const PoolSpec& before, const PoolSpec& after) {
  const bool is_attached = before.is_attached() || after.is_attached();
  return (before.profile == nullptr) != (after.profile == nullptr) ||
         (is_attached && before.launch != after.launch);
}

std::vector<PoolChange> plan_reload(const State& state, const Policy& policy,
                                    const RuleSet& rules) {
  std::vector<PoolChange> plan;
  std::set<std::string_view> kept;
  for (const auto& spec : policy.pools) {
    kept.insert(spec->name);
    const auto found = state.pools.find(spec->name);
    if (found != state.pools.end() && !is_removed(state, found->second)) {
      plan.push_back(plan_pool(found->second, *spec, rules));
      continue;
    }
    plan.push_back({.pool = spec->name,
                    .action = PoolChange::Action::add,
                    .message = spec->autostart ? beginning_of(*spec) : "add it, stopped"});
  }
  for (const auto& [name, pool] : state.pools) {
    if (kept.contains(name) || is_removed(state, pool)) continue;
    plan.push_back({.pool = name,
                    .action = PoolChange::Action::remove,
                    .message = ending_of(*pool.spec, pool.size)});
  }
  return plan;
}

}  // namespace coppice::core
