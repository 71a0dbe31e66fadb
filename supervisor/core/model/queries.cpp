#include "supervisor/core/model/queries.h"

#include <algorithm>

namespace coppice::core {
namespace {

// "mule" and "mule-2" are both of the kind "mule".
bool is_of_kind(std::string_view name, const std::string& kind) {
  if (!name.starts_with(kind + '-')) return name == kind;
  name.remove_prefix(kind.size() + 1);
  return !name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos;
}

// Fails unless the pool has a master, and its profile could have such a part.
Result<> check_part(const Pool& pool, const Target& target) {
  if (!pool.spec->profile) {
    return fail(Fault::invalid,
                "there is no {0}, since {1} has no master; write POOL or POOL:SLOT, as in {1}:0",
                name_of(target), pool.name);
  }
  const Worker* master = master_of(pool);
  const bool runs = master && std::ranges::count(master->helpers, target.part, &Helper::name) > 0;
  if (target.part == master_part || runs) return {};
  std::vector<std::string> parts{std::string{master_part}};
  for (const HelperMatch& match : pool.spec->profile->helpers) {
    if (is_of_kind(target.part, match.name)) return {};
    if (std::ranges::find(parts, match.name) == parts.end()) parts.push_back(match.name);
  }
  return fail(Fault::invalid, "there is no {}; after the colon write a slot's number, or one of {}",
              name_of(target), join(parts, ", "));
}

}  // namespace

std::string name_of(const WorkerRecord& worker) {
  if (worker.role == Role::master) return "the master of " + worker.pool_name;
  return name_of(Target{worker.pool_name, worker.slot});
}

std::string name_of(const Target& target) {
  if (!target.part.empty()) return target.pool + ':' + target.part;
  return target.slot ? fmt::format("{}:{}", target.pool, *target.slot) : target.pool;
}

bool is_starting(const WorkerRecord& worker) { return is_in<Spawning, Starting>(worker); }
bool is_serving(const WorkerRecord& worker) { return !is_starting(worker) && !is_leaving(worker); }
bool is_steady(const WorkerRecord& worker) { return is_in<Serving>(worker); }
bool awaits_idle(const WorkerRecord& worker) { return is_in<AwaitingIdle>(worker); }
bool is_draining(const WorkerRecord& worker) { return is_in<Draining>(worker); }
bool is_leaving(const WorkerRecord& worker) { return departure_of(worker) != nullptr; }
bool is_being_killed(const WorkerRecord& worker) { return is_in<Killing, Stuck>(worker); }
bool is_stale(const Worker& worker) { return worker.policy != worker.pool->policy; }

bool is_attached(const Worker& worker) { return worker.launched_as->is_attached(); }
bool is_service(const Worker& worker) { return is_attached(worker) && worker.role != Role::forked; }

bool is_seen_to_grow(const Worker& worker) {
  return std::ranges::any_of(worker.verdicts, [](const Verdict& each) { return each.growth > 0; });
}

bool has_come_up(const Worker& worker) {
  return worker.ready != never && !worker.loading &&
         (worker.role != Role::master || worker.fork_history.lasted);
}

bool is_last_sound_worker(const Worker& worker) {
  if (worker.role != Role::own) return false;
  const Pool& pool = *worker.pool;
  // A slot that serves keeps its reason only while its replacements fail.
  const auto fails = [&](const Slot& slot) {
    return is_wanted(pool, slot) &&
           (!slot.reason.empty() || (slot.index != worker.slot && is_failing(slot)));
  };
  const auto stays = [&](const Slot& slot) {
    return slot.index != worker.slot && is_wanted(pool, slot) && !fails(slot) && !slot.recycling &&
           has_serving_worker(slot);
  };
  return std::ranges::any_of(active_slots(pool), fails) && std::ranges::none_of(pool.slots, stays);
}

const Worker* replacement_of(const Worker& worker) {
  if (worker.role == Role::forked) return nullptr;
  const Worker* newest = with_slot(worker, occupant);
  return newest->id > worker.id && is_serving(*newest) ? newest : nullptr;
}

const Worker* predecessor_of(const Worker& worker) {
  if (worker.role == Role::forked) return nullptr;
  for (const Worker* other : worker.pool->slots.at(static_cast<std::size_t>(worker.slot)).workers) {
    if (other->id < worker.id && !is_leaving(*other)) return other;
  }
  return nullptr;
}

bool takes_connections(const Worker& worker) {
  const Worker* earlier = predecessor_of(worker);
  return is_serving(worker) && !is_in<Dumping, Draining>(worker) &&
         !(earlier && is_in<AwaitingReplacement>(*earlier));
}

bool has_started(const WorkerRecord& worker) {
  return is_leaving(worker) ? !departure_of(worker)->cancelled : !is_in<Spawning>(worker);
}

bool ran_out_of_memory(const WorkerRecord& worker) {
  return is_leaving(worker) && departure_of(worker)->out_of_memory;
}

Instant deadline_of(const WorkerRecord& worker) {
  const auto deadline = [](const auto& phase) {
    if constexpr (requires { phase.deadline; }) return phase.deadline;
    return never;
  };
  return std::visit(deadline, worker.phase);
}

const Departure* departure_of(const WorkerRecord& worker) {
  const auto departure = [](const auto& phase) -> const Departure* {
    if constexpr (requires { phase.departure; }) return &phase.departure;
    return nullptr;
  };
  return std::visit(departure, worker.phase);
}

const Cause* recycle_cause(const WorkerRecord& worker) {
  if (const Departure* departure = departure_of(worker)) {
    return departure->recycle ? &*departure->recycle : nullptr;
  }
  const auto cause = [](const auto& phase) -> const Cause* {
    if constexpr (requires { phase.cause; }) return &phase.cause;
    return nullptr;
  };
  return std::visit(cause, worker.phase);
}

std::optional<int> slot_number(const WorkerRecord& worker) {
  return worker.role == Role::master ? std::nullopt : std::optional{worker.slot};
}

const Worker* occupant(const Occupancy& slot) {
  for (const Worker* worker : std::views::reverse(slot.workers)) {
    if (is_serving(*worker)) return worker;
  }
  return slot.workers.empty() ? nullptr : slot.workers.back();
}

bool has_serving_worker(const Occupancy& slot) {
  const Worker* worker = occupant(slot);
  return worker && is_serving(*worker);
}

bool is_wanted(const Pool& pool, const Slot& slot) {
  return slot.index < pool.size &&
         (slot.state == Slot::State::open || slot.state == Slot::State::backoff);
}

bool has_succeeded(const Pool& pool, const Slot& slot) {
  const auto& codes = pool.spec->success_codes;
  return slot.last_exit && slot.last_exit->kind == Exit::Kind::exited &&
         std::ranges::find(codes, slot.last_exit->code) != codes.end();
}

bool is_failing(const Slot& slot) { return slot.failures > (has_serving_worker(slot) ? 1 : 0); }

const Worker* sole_staying_worker(const Slot& slot) {
  const Worker* found = nullptr;
  for (const Worker* worker : slot.workers) {
    if (is_leaving(*worker) || is_draining(*worker)) continue;
    if (std::exchange(found, worker)) return nullptr;
  }
  return found;
}

bool is_at_rest(const Pool& pool, const Slot& slot) {
  if (slot.workers.empty()) return slot.state == Slot::State::stopped || slot.index >= pool.size;
  const Worker& worker = *slot.workers.front();
  return slot.state == Slot::State::open && slot.index < pool.size && slot.failures == 0 &&
         !is_recycling(slot) && is_steady(worker) && worker.role == Role::own;
}

// A surge lasts until the old worker has gone.
bool is_recycling(const Slot& slot) { return slot.recycling || slot.workers.size() > 1; }
bool is_recycling(const ForkSlot& slot) { return slot.recycle.has_value(); }

std::vector<Worker*> active_workers(const Pool& pool) {
  std::vector<Worker*> workers;
  const auto add = [&](const Occupancy& slot) {
    workers.insert(workers.end(), slot.workers.begin(), slot.workers.end());
  };
  std::ranges::for_each(active_slots(pool), add);
  std::ranges::for_each(pool.forks, add);
  return workers;
}

int count_visible_slots(const Pool& pool) {
  return with_visible_slots(pool, [](const auto& slots) { return static_cast<int>(slots.size()); });
}

std::vector<Worker*> visible_workers(const Pool& pool, std::optional<int> slot) {
  std::vector<Worker*> found;
  with_visible_slots(pool, [&](const auto& slots) {
    for (const auto& each : slots) {
      if (slot.value_or(each.index) != each.index) continue;
      found.insert(found.end(), each.workers.begin(), each.workers.end());
    }
  });
  return found;
}

std::vector<const Worker*> occupants(const Pool& pool, std::optional<int> slot) {
  std::vector<const Worker*> found;
  with_visible_slots(pool, [&](const auto& slots) {
    for (const auto& each : slots) {
      const Worker* worker = occupant(each);
      if (worker && slot.value_or(each.index) == each.index) found.push_back(worker);
    }
  });
  return found;
}

std::vector<Worker*> workers_in(const Pool& pool) {
  std::vector<Worker*> workers;
  const auto add = [&](const Occupancy& slot) {
    workers.insert(workers.end(), slot.workers.begin(), slot.workers.end());
  };
  std::ranges::for_each(pool.slots, add);
  std::ranges::for_each(pool.forks, add);
  return workers;
}

Worker* master_of(const Pool& pool) {
  if (pool.slots.empty() || pool.slots.front().workers.empty()) return nullptr;
  const std::vector<Worker*>& all = pool.slots.front().workers;
  const auto found = std::ranges::find_if(all, [](const Worker* each) {
    return !is_leaving(*each) && !(is_in<Dumping, Draining>(*each) && replacement_of(*each));
  });
  Worker* chosen = found == all.end() ? all.front() : *found;
  return chosen->role == Role::master ? chosen : nullptr;
}

bool is_replacing_a_fork(const Pool& pool) {
  return std::ranges::any_of(pool.forks, [](const ForkSlot& slot) { return is_recycling(slot); });
}

// With a sign, this is only the time in which the first fork's siblings come.
Duration time_to_last(const Worker& master) {
  const Profile& profile = *master.launched_as->profile;
  return std::min(master.pool->spec->recycle.settle,
                  profile.ready ? Duration{1s} : profile.successor_timeout);
}

bool is_removed(const State& state, const Pool& pool) { return pool.policy != state.policy; }

bool is_vacant(const Pool& pool) {
  return std::ranges::all_of(pool.slots, [](const Slot& slot) { return slot.workers.empty(); });
}

bool has_stopped(const Pool& pool) {
  const auto is_stuck = [](const Worker* worker) { return is_in<Stuck>(*worker); };
  return std::ranges::all_of(
      pool.slots, [&](const Slot& slot) { return std::ranges::all_of(slot.workers, is_stuck); });
}

bool is_up(const Pool& pool) {
  const auto counts = [&](const Slot& slot) {
    return slot.index < pool.size && slot.state != Slot::State::stopped;
  };
  const auto is_missing = [&](const Slot& slot) {
    const bool done = slot.state == Slot::State::finished && has_succeeded(pool, slot);
    return counts(slot) && !done && !(has_serving_worker(slot) && has_come_up(*occupant(slot)));
  };
  return std::ranges::none_of(active_slots(pool), is_missing) &&
         std::ranges::any_of(pool.slots, counts);
}

const Pool* awaited_pool(const State& state, const Pool& pool) {
  for (const std::string& name : pool.spec->after) {
    const Pool* earlier = find_pool(state, name);
    if (earlier && !is_up(*earlier)) return earlier;
  }
  return nullptr;
}

const Worker* find_worker(const State& state, WorkerId id) {
  const auto found = state.workers.find(id);
  return found == state.workers.end() ? nullptr : &found->second;
}

const Pool* find_pool(const State& state, std::string_view name) {
  const auto found = state.pools.find(name);
  return found == state.pools.end() ? nullptr : &found->second;
}

std::shared_ptr<const PoolSpec> find_spec(const Policy& policy, std::string_view pool) {
  const auto found = std::ranges::find(policy.pools, pool, &PoolSpec::name);
  return found == policy.pools.end() ? nullptr : *found;
}

bool only_watches(const State& state) {
  return !state.pools.empty() && std::ranges::all_of(state.pools, [](const auto& entry) {
    return entry.second.spec->is_attached();
  });
}

Result<const Pool*> find_target(const State& state, const Target& target) {
  const Pool* pool = find_pool(state, target.pool);
  if (!pool) {
    constexpr std::size_t most_named = 12;
    std::vector<std::string> names;
    for (const auto& [name, other] : state.pools) {
      if (names.size() <= most_named) names.push_back(names.size() < most_named ? name : "...");
    }
    return fail(Fault::not_found, "there is no pool \"{}\"; {}", printable(target.pool),
                names.empty() ? "the policy has none" : "the pools are " + join(names, ", "));
  }
  if (!target.part.empty()) TRY(check_part(*pool, target));
  const int count = count_visible_slots(*pool);
  if (target.slot && count == 0) {
    return fail(Fault::not_found, "{0} has no worker; see `coppice status {0}`", pool->name);
  }
  if (target.slot && (*target.slot < 0 || *target.slot >= count)) {
    return fail(Fault::not_found, "there is no slot {}; {} has {}, numbered from 0",
                name_of(target), pool->name, count);
  }
  return pool;
}

const SupervisorSpec& settings_of(const State& state) {
  return state.policies.at(state.policy)->supervisor;
}

}  // namespace coppice::core
