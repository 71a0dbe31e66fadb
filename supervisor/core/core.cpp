#include "supervisor/core/core.h"

#include <algorithm>

#include "supervisor/base/overloaded.h"
#include "supervisor/core/arbiter/arbiter.h"
#include "supervisor/core/arbiter/host_memory.h"
#include "supervisor/core/arbiter/learning.h"
#include "supervisor/core/arbiter/samples.h"
#include "supervisor/core/children/child.h"
#include "supervisor/core/children/service.h"
#include "supervisor/core/children/slots.h"
#include "supervisor/core/children/start.h"
#include "supervisor/core/commands/reload.h"
#include "supervisor/core/commands/requests.h"
#include "supervisor/core/forks/fork.h"
#include "supervisor/core/forks/fork_slots.h"
#include "supervisor/core/forks/loading.h"
#include "supervisor/core/forks/master.h"
#include "supervisor/core/helpers/helper_recycles.h"
#include "supervisor/core/helpers/helper_samples.h"
#include "supervisor/core/lifecycle/endings.h"
#include "supervisor/core/lifecycle/phases.h"
#include "supervisor/core/lifecycle/recycle.h"
#include "supervisor/core/replies/pending.h"
#include "supervisor/core/workers/last_look.h"

namespace coppice::core {
namespace {

void dispatch(const Transaction& tx, const WorkerEvent& event) {
  const WorkerId id = std::visit([](const auto& about) { return about.worker; }, event);
  const auto found = tx.state.workers.find(id);
  if (found == tx.state.workers.end()) return;
  std::visit([&](const auto& about) { handle(tx, found->second, about); }, event);
}

// What has outlived SIGKILL may never go, so a shutdown does not wait for it.
bool has_finished(const State& state) {
  return state.shutting_down && std::ranges::all_of(state.pools, [](const auto& entry) {
           return has_stopped(entry.second);
         });
}

// Its worker or pool was removed later in the same batch of events.
bool is_obsolete(const State& state, const Effect& effect) {
  if (const auto* configure = std::get_if<Configure>(&effect)) {
    return !state.pools.contains(configure->pool);
  }
  if (const auto* run = std::get_if<RunCommand>(&effect)) return !state.pools.contains(run->pool);
  const auto names_lost_worker = [&](const auto& about) {
    if constexpr (requires { about.worker; }) return !state.workers.contains(about.worker);
    return false;
  };
  return !std::holds_alternative<Forget>(effect) && std::visit(names_lost_worker, effect);
}

// A pass that has much to look at is spaced in proportion. Passes then take a fixed share of the
// CPU, however many events there are.
Instant earliest_pass(Instant last, Duration gap, Instant now) {
  return gap < 1ms || last == now ? now : last + gap;
}

Instant earliest_pass(const Pool& pool, Instant now) {
  const std::size_t size = pool.active.size() + pool.forks.size() + pool.arbitrated;
  return earliest_pass(pool.settled, 5us * static_cast<std::int64_t>(size), now);
}

void postpone_pass(Pool& pool, Instant until) {
  pool.deadline = until;
  pool.up = false;  // so that the next pass wakes the pools that wait for this one
}

// Pools wait for those in their `after` to be up, and stop before them.
void wake_dependent_pools(const Transaction& tx, Pool& pool) {
  if (tx.state.shutting_down && has_stopped(pool)) {
    tx.state.unsettled.insert(pool.spec->after.begin(), pool.spec->after.end());
  }
  if (const bool up = is_up(pool); std::exchange(pool.up, up) == up) return;
  tx.state.unsettled.insert(pool.dependents.begin(), pool.dependents.end());
}

void settle_pool(const Transaction& tx, Pool& pool) {
  pool.settled = tx.now;
  pool.deadline = never;
  for (Worker* worker : active_workers(pool)) {
    const Instant deadline = deadline_of(*worker);
    tx.wake_at(pool, deadline);
    if (tx.now >= deadline) on_deadline(tx, *worker);
  }
  settle_slots(tx, pool);
  settle_loading_forks(tx, pool);
  settle_fork_slots(tx, pool);
  settle_helpers(tx, pool);
  settle_policy_change(tx, pool);
  arbitrate(tx, pool);
  wake_dependent_pools(tx, pool);
  if (is_removed(tx.state, pool) && pool.slots.empty()) return drop_pool(tx, pool);
  // An edit in this pass asks for another, which must see the slot. A shutdown ends every rest.
  if (tx.state.unsettled.contains(pool.name) || tx.state.shutting_down) return;
  std::erase_if(pool.active, [&](int index) {
    return is_at_rest(pool, pool.slots.at(static_cast<std::size_t>(index)));
  });
}

void link_records(State& state, const RuleSet& rules) {
  for (auto& [name, pool] : state.pools) {
    pool.spec = find_spec(*state.policies.at(pool.policy), name);
    pool.needs = rules.needs(*pool.spec);
  }
  link_dependents(state);
  for (auto& [id, worker] : state.workers) {
    worker.pool = &state.pools.at(worker.pool_name);
    worker.launched_as = is_stale(worker)
                             ? find_spec(*state.policies.at(worker.policy), worker.pool_name)
                             : worker.pool->spec;
    Worker* const linked = &worker;
    with_slot(worker, [&](Occupancy& slot) { slot.workers.push_back(linked); });
  }
}

}  // namespace

void Core::reconcile(State snapshot, const std::set<WorkerId>& running, Instant now) {
  state_ = std::move(snapshot);
  link_records(state_, rules_);
  const Transaction tx{state_, rules_, effects_, now};
  for (auto& [name, pool] : state_.pools) {
    tx.unsettle_slots(pool);
    tx.emit(Configure{name});
  }
  for (auto& [id, worker] : state_.workers) resume(tx, worker, running.contains(id));
  tx.unsettle_supervisor();
}

void Core::step(const Event& event, Instant now) {
  const Transaction tx{state_, rules_, effects_, now};
  std::visit(Overloaded{
                 [&](const WorkerEvent& about) { dispatch(tx, about); },
                 [&](const ShutdownAsked&) { begin_shutdown(tx); },
                 [&](const auto& other) { handle(tx, other); },
             },
             event);
}

Effects Core::settle(Instant now) {
  const Transaction tx{state_, rules_, effects_, now};
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    state_.unsettled.insert(deadlines_.extract(deadlines_.begin()).value().second);
  }
  bool changed = false;
  // Any edit unsettles its pool, so this ends only when a whole pass has found nothing to do.
  while (!state_.unsettled.empty()) {
    const std::string name = state_.unsettled.extract(state_.unsettled.begin()).value();
    if (pass_over(tx, name)) changed = true;
  }
  if (changed) {
    const Duration gap = 1us * std::ssize(state_.workers) + 5us * std::ssize(state_.pools);
    review_due_ = std::min(review_due_, earliest_pass(reviewed_, gap, now));
  }
  if (review_due_ <= now) review(tx);
  std::erase_if(effects_, [&](const Effect& effect) { return is_obsolete(state_, effect); });
  return std::exchange(effects_, {});
}

bool Core::pass_over(const Transaction& tx, const std::string& name) {
  const auto found = state_.pools.find(name);
  if (found == state_.pools.end()) return true;
  deadlines_.erase({found->second.deadline, name});
  const Instant earliest = earliest_pass(found->second, tx.now);
  if (tx.now < earliest) {
    postpone_pass(found->second, earliest);
  } else {
    settle_pool(tx, found->second);
  }
  if (const Pool* pool = find_pool(state_, name)) deadlines_.emplace(pool->deadline, name);
  return tx.now >= earliest;
}

void Core::review(const Transaction& tx) {
  reviewed_ = tx.now;
  review_due_ = never;
  answer_finished_requests(tx);
  forget_unused_policies(tx);
  if (has_finished(state_) && !std::exchange(finished_, true)) {
    tx.emit(Finish{std::max(state_.exit_status, state_.workers.empty() ? 0 : 1)});
  }
}

Instant Core::next_deadline() const {
  return std::min(review_due_, deadlines_.empty() ? never : deadlines_.begin()->first);
}

void Core::mark_saved() {
  for (const std::string& name : state_.unsaved.pools) {
    const auto found = state_.pools.find(name);
    if (found != state_.pools.end()) found->second.unsaved_slots.clear();
  }
  state_.unsaved = {};
}

}  // namespace coppice::core
