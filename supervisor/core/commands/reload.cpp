#include "supervisor/core/commands/reload.h"

#include "policy/rules/rule_set.h"
#include "supervisor/core/arbiter/verdicts.h"
#include "supervisor/core/children/canary.h"
#include "supervisor/core/children/failures.h"
#include "supervisor/core/children/slots.h"
#include "supervisor/core/children/start.h"
#include "supervisor/core/children/stop.h"
#include "supervisor/core/commands/plan.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"

namespace coppice::core {
namespace {

Slot::State initial_state(const PoolSpec& spec) {
  return spec.autostart ? Slot::State::open : Slot::State::stopped;
}

void update_worker(const Transaction& tx, Worker& worker) {
  const Pool& pool = *tx.edit(worker).pool;
  const PoolSpec& spec = *pool.spec;
  if (worker.launched_as->launch == spec.launch) {
    const bool went_by_time = is_ready_by_staying_alive(worker);
    worker.policy = pool.policy;
    worker.launched_as = pool.spec;
    // The deadline makes one kind of worker ready, and fails the other.
    if (is_in<Starting>(worker) && (went_by_time || is_ready_by_staying_alive(worker))) {
      restart_wait_for_readiness(tx, worker);
    }
  }
  // One that does not fit keeps its old limit, and the arbiter replaces it for that.
  const std::optional<Bytes> max = hard_limit(spec, worker.role);
  const bool fits =
      !is_in<Dumping>(worker) && fits_under(max, worker.memory_max, worker.readings.memory);
  if (!has_started(worker) || fits) {
    worker.memory_max = max;
  }
  if (is_serving(worker) && !worker.verdicts.empty()) consult_rules(tx, worker, true);
}

void begin_roll(const Transaction& tx, Pool& pool, PolicySerial previous) {
  const bool known_to_start = std::ranges::any_of(pool.slots, has_serving_worker);
  if (pool.fallback == 0 && known_to_start) pool.fallback = previous;
  pool.successor_missed = false;
  for (Slot& slot : pool.slots) {
    // That its last replacement failed says nothing of the new policy.
    const bool has_failed = slot.state == Slot::State::open && !slot.reason.empty();
    if (slot.state == Slot::State::backoff || slot.state == Slot::State::finished || has_failed) {
      reopen(tx, pool, slot);
    }
  }
}

void empty_pool(const Transaction& tx, Pool& pool) {
  pool.fallback = 0;
  for (Slot& slot : pool.slots) empty_slot(tx, pool, slot);
}

void follow_autostart(const Transaction& tx, Pool& pool) {
  for (Slot& slot : pool.slots) {
    if (pool.spec->autostart == (slot.state == Slot::State::stopped)) {
      tx.edit(pool, slot).state = initial_state(*pool.spec);
    }
  }
}

void update_pool(const Transaction& tx, Pool& pool, std::shared_ptr<const PoolSpec> spec,
                 bool was_removed) {
  const std::shared_ptr<const PoolSpec> before = std::exchange(tx.edit(pool).spec, std::move(spec));
  const PoolSpec& after = *pool.spec;
  pool.needs = tx.rules.needs(after);
  const PolicySerial previous = std::exchange(pool.policy, tx.state.policy);

  const bool retried = std::exchange(pool.roll_halted, false);
  const bool rolls = retried || before->launch != after.launch;
  if (rolls) begin_roll(tx, pool, previous);
  const bool other_kind = changes_kind(*before, after);
  if (other_kind) empty_pool(tx, pool);
  if (before->launch.attach != after.launch.attach) {
    pool.service = {};
    pool.service_facts = {};
    pool.memory_max.reset();
    if (!pool.slots.empty()) reopen(tx, pool, pool.slots.front());
  }
  if (pool.fallback != 0 &&
      find_spec(*tx.state.policies.at(pool.fallback), pool.name)->launch == after.launch) {
    pool.fallback = 0;
  }
  // What goes back to the earlier policy needs no canary.
  if (rolls) end_canary(tx, pool);
  if (rolls && pool.fallback != 0) begin_canary(tx, pool, false);
  if (before->memory != after.memory || before->master != after.master) {
    pool.futility = {};
    pool.over_since = never;
  }

  // What an operator did with `scale` and `stop` is kept, unless the policy changes the size.
  const bool resized = was_removed || other_kind || before->workers != after.workers;
  const bool runs =
      std::ranges::any_of(pool.slots, [&](const Slot& slot) { return is_wanted(pool, slot); });
  if (resized) resize(tx, pool, after.workers, runs ? Slot::State::open : initial_state(after));
  if (before->autostart != after.autostart || (resized && after.autostart)) {
    follow_autostart(tx, pool);
  }

  for (Worker* worker : workers_in(pool)) {
    update_worker(tx, *worker);
    const bool unproven = is_starting(*worker) || is_on_trial(*worker);
    if (is_stale(*worker) && unproven) stop_child(tx, *worker);
  }
}

void add_pool(const Transaction& tx, const std::shared_ptr<const PoolSpec>& spec) {
  Pool& pool = tx.state.pools[spec->name];
  pool.name = spec->name;
  pool.spec = spec;
  pool.needs = tx.rules.needs(*spec);
  pool.policy = tx.state.policy;
  resize(tx, pool, spec->workers, initial_state(*spec));
}

void follow_pool_max(const Transaction& tx, Pool& pool) {
  const std::optional<Bytes> max = pool.spec->enforce ? pool.spec->memory.pool_max : std::nullopt;
  if (max == pool.memory_max || pool.spec->is_attached()) return;
  if (!is_vacant(pool) && !fits_under(max, pool.memory_max, pool.readings.memory)) return;
  tx.edit(pool).memory_max = max;
  tx.emit(Configure{pool.name});
}

}  // namespace

void handle(const Transaction& tx, const PolicyApplied& event) {
  State& state = tx.edit_supervisor();
  Pending pending{.id = event.id, .verb = Verb::reload, .newest = state.newest_worker};
  for (const PoolChange& change : plan_reload(state, *event.policy, tx.rules)) {
    if (change.action != PoolChange::Action::none) pending.targets.push_back({change.pool, {}});
  }
  const PolicySerial previous = state.policy++;
  state.policies[state.policy] = event.policy;

  for (const auto& spec : event.policy->pools) {
    if (const auto found = state.pools.find(spec->name); found != state.pools.end()) {
      update_pool(tx, found->second, spec, found->second.policy != previous);
    } else {
      add_pool(tx, spec);
    }
    follow_pool_max(tx, state.pools.at(spec->name));
    tx.emit(Configure{spec->name});
  }
  for (auto& [name, pool] : state.pools) {
    if (is_removed(state, pool)) tx.edit(pool).size = 0;
    tx.unsettle_slots(pool);
  }
  link_dependents(state);
  if (event.id != 0) state.pending.push_back(std::move(pending));
  tx.unsettle_supervisor();
}

void settle_policy_change(const Transaction& tx, Pool& pool) {
  follow_pool_max(tx, pool);
  if (pool.fallback == 0 || pool.roll_halted || pool.canary) return;
  const auto has_rolled = [](const Slot& slot) {
    return !slot.recycling && std::ranges::none_of(slot.workers, [](const Worker* worker) {
      return is_stale(*worker) || is_starting(*worker);
    });
  };
  // The active slots come first, since one of them almost always settles the question.
  if (!std::ranges::all_of(active_slots(pool), has_rolled)) return;
  if (!std::ranges::all_of(pool.slots, has_rolled)) return;
  // A master may give up only once its workers have failed to load, which can take a while.
  if (const Worker* master = master_of(pool); master && is_serving(*master)) {
    tx.wake_at(pool, master->ready + good_run);
    if (!has_come_up(*master) || tx.now < master->ready + good_run) return;
  }
  tx.edit(pool).fallback = 0;
}

// A removed pool's `after` is from an older policy, and could now form a cycle.
void link_dependents(State& state) {
  for (auto& [name, pool] : state.pools) pool.dependents.clear();
  for (const auto& [name, pool] : state.pools) {
    if (is_removed(state, pool)) continue;
    for (const std::string& earlier : pool.spec->after) {
      if (const auto found = state.pools.find(earlier); found != state.pools.end()) {
        found->second.dependents.push_back(name);
      }
    }
  }
}

void drop_pool(const Transaction& tx, Pool& pool) {
  const std::string name = tx.edit(pool).name;
  tx.emit(DropPool{name});
  tx.state.pools.erase(name);
}

void forget_unused_policies(const Transaction& tx) {
  State& state = tx.state;
  if (state.policies.size() < 2) return;
  std::set<PolicySerial> used{state.policy};
  for (const auto& [name, pool] : state.pools) used.insert({pool.policy, pool.fallback});
  for (const auto& [id, worker] : state.workers) used.insert(worker.policy);
  if (std::erase_if(state.policies,
                    [&](const auto& entry) { return !used.contains(entry.first); })) {
    tx.edit_supervisor();
  }
}

}  // namespace coppice::core
