// Questions about the state that both the core and its readers ask. None changes anything.
#pragma once

#include <ranges>

#include "supervisor/core/model/state.h"

namespace coppice::core {

std::string name_of(const WorkerRecord& worker);  // "web:0", "the master of salt"
std::string name_of(const Target& target);

// A worker.

template <class... Phases>
bool is_in(const WorkerRecord& worker) {
  return (std::holds_alternative<Phases>(worker.phase) || ...);
}
bool is_starting(const WorkerRecord& worker);
bool is_serving(const WorkerRecord& worker);
bool is_steady(const WorkerRecord& worker);  // serving, and not being recycled
bool awaits_idle(const WorkerRecord& worker);
bool is_draining(const WorkerRecord& worker);
bool is_leaving(const WorkerRecord& worker);
bool is_being_killed(const WorkerRecord& worker);
bool has_started(const WorkerRecord& worker);  // it was seen to get past exec
bool ran_out_of_memory(const WorkerRecord& worker);
bool is_attached(const Worker& worker);      // something else started it
bool is_service(const Worker& worker);       // it is attached, and no fork
bool is_seen_to_grow(const Worker& worker);  // by a rule, sure or not
// It has been ready. A fork has not until it serves, nor a master until its first forks do.
bool has_come_up(const Worker& worker);
// Its pool's starts are failing, and no other of its workers can be counted on.
bool is_last_sound_worker(const Worker& worker);
// The newer child that serves in its slot, or null.
const Worker* replacement_of(const Worker& worker);
// The older child in its slot that is not leaving, or null.
const Worker* predecessor_of(const Worker& worker);
// New connections are meant for it: it serves, has taken over, and has not handed over.
bool takes_connections(const Worker& worker);
// Started by a policy that the pool has since moved on from.
bool is_stale(const Worker& worker);
Instant deadline_of(const WorkerRecord& worker);
// Null unless it is leaving.
const Departure* departure_of(const WorkerRecord& worker);
// Null unless it is being recycled.
const Cause* recycle_cause(const WorkerRecord& worker);
// A master has none.
std::optional<int> slot_number(const WorkerRecord& worker);

// A slot.

// The worker that a slot stands for: the newest that serves, else the newest.
const Worker* occupant(const Occupancy& slot);
bool has_serving_worker(const Occupancy& slot);
// Whether the slot should have a worker, now or after its back-off.
bool is_wanted(const Pool& pool, const Slot& slot);
bool has_succeeded(const Pool& pool, const Slot& slot);
// Its workers keep ending, or do not start.
bool is_failing(const Slot& slot);
// Its one worker that is neither draining nor leaving, or null if it has none or several.
const Worker* sole_staying_worker(const Slot& slot);
// Nothing is under way in it or waited for, so only an edit can give a pass work there.
bool is_at_rest(const Pool& pool, const Slot& slot);
bool is_recycling(const Slot& slot);
bool is_recycling(const ForkSlot& slot);

// Calls `use` with the worker's Slot or ForkSlot.
decltype(auto) with_slot(const Worker& worker, const auto& use) {
  const auto index = static_cast<std::size_t>(worker.slot);
  if (worker.role == Role::forked) return use(worker.pool->forks.at(index));
  return use(worker.pool->slots.at(index));
}

// A pool.

// Calls `use` with the slots that an operator sees: with a profile, those of the master's forks.
decltype(auto) with_visible_slots(const Pool& pool, const auto& use) {
  if (pool.spec->profile) return use(pool.forks);
  return use(pool.slots);
}
// These let a pass take time in proportion to what has changed, and not to the pool's size.
auto active_slots(auto& pool) {
  return std::views::transform(pool.active, [&pool](int index) -> auto& {
    return pool.slots.at(static_cast<std::size_t>(index));
  });
}
// Those in the active slots, and every fork.
std::vector<Worker*> active_workers(const Pool& pool);
int count_visible_slots(const Pool& pool);
// The workers in the visible slots, or in one of them.
std::vector<Worker*> visible_workers(const Pool& pool, std::optional<int> slot = {});
// The same, but only one for each slot.
std::vector<const Worker*> occupants(const Pool& pool, std::optional<int> slot);
// All of them: with a profile, the master and then its forks.
std::vector<Worker*> workers_in(const Pool& pool);
// Of two, the old one until the new one has taken over.
Worker* master_of(const Pool& pool);
bool is_replacing_a_fork(const Pool& pool);
// How long a master's first fork must have lived, before the master has come up.
Duration time_to_last(const Worker& master);

bool is_removed(const State& state, const Pool& pool);
bool is_vacant(const Pool& pool);
// Vacant but for what has outlived SIGKILL.
bool has_stopped(const Pool& pool);
// Every slot that should serve does, or has done its job; so the pools after it may start.
bool is_up(const Pool& pool);
// The first pool in `after` that is not up.
const Pool* awaited_pool(const State& state, const Pool& pool);

// Look-ups. Each gives null if there is no such thing.

const Worker* find_worker(const State& state, WorkerId id);
const Pool* find_pool(const State& state, std::string_view name);
std::shared_ptr<const PoolSpec> find_spec(const Policy& policy, std::string_view pool);
// Fault::not_found, with the names that do exist.
bool only_watches(const State& state);  // every pool is attached
Result<const Pool*> find_target(const State& state, const Target& target);
const SupervisorSpec& settings_of(const State& state);

}  // namespace coppice::core
