#include "supervisor/core/core.h"

#include "policy/overloaded.h"
#include "supervisor/core/arbiter.h"
#include "supervisor/core/forks.h"
#include "supervisor/core/judge.h"
#include "supervisor/core/lifecycle.h"
#include "supervisor/core/reload.h"
#include "supervisor/core/requests.h"
#include "supervisor/core/slots.h"

namespace coppice::core {
namespace {

void dispatch(const Turn& turn, const WorkerEvent& event) {
  const WorkerId id = std::visit([](const auto& about) { return about.worker; }, event);
  const auto found = turn.state.workers.find(id);
  if (found == turn.state.workers.end()) return;
  std::visit([&](const auto& about) { handle(turn, found->second, about); }, event);
}

// Pools wait for those in their `after` to be up, and stop before them.
void tell_neighbours(const Turn& turn, Pool& pool) {
  if (turn.state.shutting_down && is_vacant(pool)) {
    turn.state.unsettled.insert(pool.spec->after.begin(), pool.spec->after.end());
  }
  if (const bool up = is_up(pool); std::exchange(pool.up, up) == up) return;
  for (const auto& [name, other] : turn.state.pools) {
    if (!other.spec->after.empty()) turn.unsettle(other);
  }
}

void settle_pool(const Turn& turn, Pool& pool) {
  pool.deadline = never;
  for (auto* slots : {&pool.slots, &pool.forks}) {
    for (Slot& slot : *slots) {
      for (Worker* worker : slot.workers) {
        if (turn.reached(pool, worker->deadline)) on_deadline(turn, *worker);
      }
    }
  }
  settle_slots(turn, pool);
  settle_forks(turn, pool);
  settle_policy_change(turn, pool);
  arbitrate(turn, pool);
  tell_neighbours(turn, pool);
  if (is_removed(turn.state, pool) && pool.slots.empty()) drop_pool(turn, pool);
}

void link_records(State& state) {
  for (auto& [name, pool] : state.pools) {
    pool.spec = find_spec(*state.policies.at(pool.policy), name);
    state.unsettled.insert(name);
  }
  for (auto& [id, worker] : state.workers) {
    worker.pool = &state.pools.at(worker.pool_name);
    worker.launched_as = find_spec(*state.policies.at(worker.policy), worker.pool_name);
    slot_of(worker).workers.push_back(&worker);
  }
}

}  // namespace

void Core::reconcile(State snapshot, const std::set<WorkerId>& running, Instant now) {
  state_ = std::move(snapshot);
  link_records(state_);
  const Turn turn{state_, rules_, effects_, now};
  for (auto& [name, pool] : state_.pools) turn.emit(Configure{name});
  for (auto& [id, worker] : state_.workers) resume(turn, worker, running.contains(id));
}

void Core::step(const Event& event, Instant now) {
  const Turn turn{state_, rules_, effects_, now};
  std::visit(Overloaded{
                 [&](const WorkerEvent& about) { dispatch(turn, about); },
                 [&](const HostSampled& host) { state_.spare_memory = host.spare_memory; },
                 [&](const auto& other) { handle(turn, other); },
             },
             event);
}

Effects Core::settle(Instant now) {
  const Turn turn{state_, rules_, effects_, now};
  for (const auto& [name, pool] : state_.pools) {
    if (pool.deadline <= now) turn.unsettle(pool);
  }
  const bool stirred = !state_.unsettled.empty();
  // Any edit unsettles its pool, so this ends only when a whole pass has found nothing to do.
  while (!state_.unsettled.empty()) {
    const auto name = state_.unsettled.extract(state_.unsettled.begin());
    const auto found = state_.pools.find(name.value());
    if (found != state_.pools.end()) settle_pool(turn, found->second);
  }
  if (stirred) {
    answer_finished_requests(turn);
    forget_unused_policies(turn);
  }
  if (state_.shutting_down && state_.workers.empty()) turn.emit(Finish{state_.exit_status});
  return std::exchange(effects_, {});
}

Instant Core::next_deadline() const {
  Instant soonest = never;
  for (const auto& [name, pool] : state_.pools) soonest = std::min(soonest, pool.deadline);
  return soonest;
}

void Core::mark_saved() {
  for (const std::string& name : state_.unsaved.pools) {
    const auto found = state_.pools.find(name);
    if (found == state_.pools.end()) continue;
    for (Slot& slot : found->second.slots) slot.unsaved = false;
    for (Slot& slot : found->second.forks) slot.unsaved = false;
  }
  state_.unsaved = {};
}

}  // namespace coppice::core
