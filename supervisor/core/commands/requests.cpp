#include "supervisor/core/commands/requests.h"

#include "supervisor/core/children/canary.h"
#include "supervisor/core/children/service.h"
#include "supervisor/core/children/slots.h"
#include "supervisor/core/helpers/helper_recycles.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/parts.h"

namespace coppice::core {
namespace {

bool covers(const Target& target, const Slot& slot) {
  return target.slot.value_or(slot.index) == slot.index;
}

void start_slots(const Transaction& tx, Pool& pool, const Target& target) {
  for (Slot& slot : pool.slots) {
    if (covers(target, slot) && slot.state != Slot::State::open) reopen(tx, pool, slot);
  }
}

// A pool cannot start before those in its `after`, so those are started too.
void start_prerequisites(const Transaction& tx, const Pool& pool, std::set<std::string>& seen) {
  for (const std::string& name : pool.spec->after) {
    Pool& earlier = tx.state.pools.at(name);
    if (!seen.insert(name).second || is_up(earlier)) continue;
    for (Slot& slot : earlier.slots) {
      if (slot.state == Slot::State::stopped) reopen(tx, earlier, slot);
    }
    start_prerequisites(tx, earlier, seen);
  }
}

Result<> request_recycles(const Transaction& tx, Pool& pool, const Target& target) {
  if (names_helper(target)) return request_helper_recycle(tx, pool, target);
  std::vector<Worker*> workers = visible_workers(pool, target.slot);
  if (names_master(target)) workers = masters_in(pool);
  for (Worker* worker : workers) {
    tx.edit(*worker).requested = Cause{Reason::by_operator, "is recycled on request"};
  }
  // The canary of a new master covers its forks already.
  const bool of_forks = pool.spec->profile && target.part.empty();
  const bool covered = of_forks && pool.canary && !pool.canary->of_forks;
  if (!target.slot && !names_helper(target) && !workers.empty() && !covered) {
    begin_canary(tx, pool, of_forks);
  }
  // A slot whose worker has only just gone is about to get a fresh one, which is as good.
  const auto refills = [&](const Slot& slot) {
    return covers(target, slot) && slot.state == Slot::State::open && is_wanted(pool, slot);
  };
  const bool starts_workers = !pool.spec->profile && pool.dependencies_met;
  if (!workers.empty() || (starts_workers && std::ranges::any_of(pool.slots, refills))) return {};
  return fail("{} has no worker to recycle; see `coppice status {}`", name_of(target), pool.name);
}

Result<> scale_pool(const Transaction& tx, Pool& pool, const Requested& request) {
  if (pool.spec->profile) {
    return fail(Fault::invalid,
                "the master of {} decides how many workers there are; change that "
                "in its own settings",
                pool.name);
  }
  if (request.target.slot) {
    return fail(Fault::invalid, "a slot cannot be scaled; name the pool, {}", pool.name);
  }
  int others = 0;
  for (const auto& [name, other] : tx.state.pools) others += &other == &pool ? 0 : other.size;
  if (request.size < 0 || request.size > max_workers - others) {
    return fail(Fault::invalid, "{} cannot have {} workers; choose from 0 to {}", pool.name,
                request.size, max_workers - others);
  }
  const bool stopped = pool.size > 0 && std::ranges::all_of(pool.slots, [](const Slot& slot) {
                         return slot.state == Slot::State::stopped;
                       });
  resize(tx, pool, request.size, stopped ? Slot::State::stopped : Slot::State::open);
  return {};
}

Result<> carry_out(const Transaction& tx, Pool& pool, const Requested& request) {
  const Target& target = request.target;
  if (pool.spec->is_attached()) TRY(check_attached_request(pool, request.verb, target));
  if (request.verb == Verb::wait || request.verb == Verb::reload) return {};
  if (request.verb == Verb::recycle) return request_recycles(tx, pool, target);
  if (request.verb == Verb::scale) return scale_pool(tx, pool, request);
  if ((pool.spec->profile && target.slot) || names_helper(target)) {
    return fail(Fault::invalid,
                "the master of {0} starts and stops its own {2}; use "
                "`coppice recycle {1}`, or name the whole pool",
                pool.name, name_of(target), target.slot ? "workers" : "helpers");
  }
  for (Slot& slot : pool.slots) {
    if (!covers(target, slot) || request.verb == Verb::start) continue;
    empty_slot(tx, pool, slot);
    tx.edit(pool, slot).state = Slot::State::stopped;
    slot.reason.clear();
  }
  if (!target.slot && request.verb != Verb::start) end_canary(tx, pool);
  if (request.verb == Verb::stop) return {};
  if (request.verb == Verb::restart && !target.slot) {
    tx.edit(pool).roll_halted = false;
    pool.fallback = 0;
  }
  start_slots(tx, pool, target);
  std::set<std::string> seen;
  if (!pool.dependencies_met) start_prerequisites(tx, pool, seen);
  return {};
}

Result<std::vector<Target>> accept(const Transaction& tx, const Requested& request) {
  if (tx.state.shutting_down) return fail("the supervisor is shutting down");
  std::vector<Target> targets;
  if (request.verb == Verb::wait && request.target.pool.empty()) {
    for (const auto& [name, pool] : tx.state.pools) {
      const auto runs = [](const Slot& slot) { return slot.state != Slot::State::stopped; };
      if (pool.size > 0 && std::ranges::any_of(pool.slots, runs)) targets.push_back({name, {}});
    }
    return targets;
  }
  const Pool* found = TRY(find_target(tx.state, request.target));
  if (is_removed(tx.state, *found)) {
    return fail(Fault::not_found, "{} is no longer in the policy, and is stopping", found->name);
  }
  TRY(carry_out(tx, tx.state.pools.at(found->name), request));
  return std::vector{request.target};
}

}  // namespace

void handle(const Transaction& tx, const Requested& request) {
  Result<std::vector<Target>> targets = accept(tx, request);
  if (request.id == 0) return;
  if (!targets) return tx.emit(Reply{request.id, Failure{targets.error()}});
  if (!request.waits) return tx.emit(Reply{request.id, "accepted"});
  tx.state.pending.push_back(
      {request.id, request.verb, std::move(*targets), tx.state.newest_worker});
  tx.unsettle_supervisor();
}

void handle(const Transaction& tx, const RequestAbandoned& event) {
  std::erase_if(tx.state.pending, [&](const Pending& each) { return each.id == event.id; });
}

}  // namespace coppice::core
