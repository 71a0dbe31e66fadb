#include "supervisor/core/replies/outcome.h"

#include "supervisor/base/text.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/core/model/queries.h"

namespace coppice::core {
namespace {

// A Result<bool> here is true when done, false while waiting, and an error if it cannot succeed.

// `seen` keeps a chain of pools from being followed once for each of them.
using SeenPools = std::set<const Pool*>;

Result<bool> prerequisites_can_come(const State& state, const Pool& pool, Verb verb,
                                    SeenPools& seen) {
  const Pool* awaited = pool.dependencies_met ? nullptr : awaited_pool(state, pool);
  if (!awaited || !seen.insert(awaited).second) return true;
  bool any_wanted = false;
  for (const Slot& slot : awaited->slots) {
    const bool failing = slot.state == Slot::State::backoff && verb != Verb::wait;
    const bool ended = slot.state == Slot::State::finished && !has_succeeded(*awaited, slot);
    if (failing || ended || slot.state == Slot::State::held) {
      return fail("{} waits for {}, but {}", pool.name, awaited->name, slot.reason);
    }
    any_wanted = any_wanted || is_wanted(*awaited, slot);
  }
  if (any_wanted) return prerequisites_can_come(state, *awaited, verb, seen);
  return fail("{0} waits for {1}, which is stopped; run `coppice start {1}`", pool.name,
              awaited->name);
}

bool must_be_replaced(const Worker& worker, const Pending& pending) {
  if (pending.verb == Verb::reload) {
    return (is_stale(worker) && !worker.pool->roll_halted) || lags_hard_limit(worker);
  }
  const bool requested = worker.requested && worker.requested->reason == Reason::by_operator;
  return worker.id <= pending.newest &&
         (pending.verb == Verb::restart || (pending.verb == Verb::recycle && requested));
}

Result<bool> old_workers_have_gone(const Occupancy& slot, const Pending& pending) {
  for (const Worker* worker : slot.workers) {
    if (is_in<Stuck>(*worker)) return fail("{} has outlived SIGKILL", name_of(*worker));
    if (must_be_replaced(*worker, pending)) return false;
  }
  return true;
}

Result<bool> fork_slot_is_done(const ForkSlot& slot, const Pending& pending) {
  if (!TRY(old_workers_have_gone(slot, pending))) return false;
  if (const Worker* fork = occupant(slot); fork && fork->loading && !is_leaving(*fork)) {
    const bool is_awaited = pending.verb == Verb::wait && fork->id <= pending.newest;
    if (slot.recycle || is_awaited) return false;
  }
  return !slot.recycle ||
         !std::holds_alternative<ForkRecycle::AwaitingSuccessor>(slot.recycle->step);
}

// One that has gone by itself, or with its master, is as good as recycled.
Result<bool> helper_is_done(const Pool& pool, const Target& target, const Pending& pending) {
  const std::vector<const Helper*> found = helpers_in(pool, target);
  if (found.empty()) return pending.verb != Verb::wait;
  const Helper& helper = *found.front();
  if (helper.requested || helper.recycle) return false;
  if (helper.failure.empty() || (pending.verb == Verb::wait && helper.process)) return true;
  return fail("{} {}", name_of(target), helper.failure);
}

Result<bool> slot_is_done(const Pool& pool, const Slot& slot, const Pending& pending) {
  if (!TRY(old_workers_have_gone(slot, pending))) return false;
  if (pending.verb == Verb::stop) {
    if (slot.state == Slot::State::stopped || slot.index >= pool.size) return slot.workers.empty();
    return fail("{} was started again meanwhile", pool.name);
  }
  if (slot.index >= pool.size) return pending.verb == Verb::wait || slot.workers.empty();

  const bool skips_slots_down =
      pending.verb == Verb::reload || pending.verb == Verb::scale || pending.verb == Verb::recycle;
  switch (slot.state) {
    case Slot::State::stopped: return pending.verb == Verb::wait || slot.workers.empty();
    case Slot::State::finished:
    case Slot::State::held:
      if (skips_slots_down || (slot.state == Slot::State::finished && has_succeeded(pool, slot))) {
        return true;
      }
      return fail("{}", slot.reason);
    case Slot::State::backoff:
    case Slot::State::open: break;
  }
  // A slot that was failing before is not this request's doing.
  if (skips_slots_down && slot.failures > 0 && !slot.recycling) return true;
  return has_serving_worker(slot);
}

Result<bool> target_is_done(const State& state, const Target& target, const Pending& pending,
                            SeenPools& seen) {
  const auto found = state.pools.find(target.pool);
  const bool removal_will_do = pending.verb == Verb::reload || pending.verb == Verb::stop;
  if (found == state.pools.end() || is_removed(state, found->second)) {
    if (!removal_will_do) return fail("{} was removed from the policy meanwhile", target.pool);
    if (found == state.pools.end()) return true;
  }
  const Pool& pool = found->second;
  // A reload does not wait for a service that is absent.
  if (pool.spec->is_attached() && pending.verb == Verb::reload && is_vacant(pool)) return true;
  bool done = pending.verb != Verb::recycle || !pool.service_facts.runs_command;
  bool any_runs = false;
  bool any_wanted = false;
  // A slot's number means a fork in a master's pool, and a worker of ours in any other.
  const bool has_master = pool.spec->profile != nullptr;
  for (const Slot& slot : pool.slots) {
    if (!has_master && target.slot.value_or(slot.index) != slot.index) continue;
    done = TRY(slot_is_done(pool, slot, pending)) && done;
    any_runs = any_runs || slot.state != Slot::State::stopped;
    any_wanted = any_wanted || is_wanted(pool, slot);
  }
  if (names_helper(target)) done = TRY(helper_is_done(pool, target, pending)) && done;
  for (const ForkSlot& slot : pool.forks) {
    if (has_master && target.slot.value_or(slot.index) != slot.index) continue;
    if (names_helper(target)) continue;
    done = TRY(fork_slot_is_done(slot, pending)) && done;
    any_runs = true;
  }
  const bool should_run =
      pending.verb == Verb::start || pending.verb == Verb::restart || pending.verb == Verb::wait;
  if (should_run && !any_runs && pool.size > 0) {
    return fail("{0} is stopped; run `coppice start {0}`", name_of(target));
  }
  if (const Worker* master = master_of(pool); master && is_serving(*master)) {
    const bool is_new = master->id > pending.newest;
    if ((should_run || is_new) && !has_come_up(*master)) done = false;
    // A reload is not done while it may yet be undone.
    const bool on_trial = is_new && pool.fallback != 0 && !pool.roll_halted;
    if (on_trial && pending.verb == Verb::reload) done = false;
  }
  const bool rolls = pending.verb == Verb::reload || pending.verb == Verb::recycle;
  const bool is_whole = !target.slot && !names_helper(target);
  if (rolls && is_whole && pool.canary && pending.newest <= pool.canary->newest_before) {
    done = false;
  }
  if (!done && pending.verb != Verb::stop && any_wanted) {
    TRY(prerequisites_can_come(state, pool, pending.verb, seen));
  }
  return done;
}

std::string recycled_message(const State& state, const Target& target) {
  const PoolSpec& spec = *state.pools.at(target.pool).spec;
  // Whether that restarted the service is not ours to know.
  if (spec.is_attached() && (names_master(target) || !spec.profile)) {
    return fmt::format("the recycle.command of {} has ended with status 0", target.pool);
  }
  std::string done = name_of(target) + " has been recycled";
  if (target.slot || !target.part.empty() || !spec.profile || spec.is_attached()) return done;
  return done + fmt::format(
                    ". Its master's own code stays, with any app that it preloaded; `coppice "
                    "recycle {}:master` "
                    "replaces that too",
                    target.pool);
}

std::string success_message(const State& state, const Pending& pending) {
  if (pending.verb == Verb::reload) return "the policy is in force";
  if (pending.targets.size() != 1) return "every pool is ready";
  const std::string name = name_of(pending.targets.front());
  switch (pending.verb) {
    case Verb::stop: return name + " is stopped";
    case Verb::restart: return name + " has restarted";
    case Verb::recycle: return recycled_message(state, pending.targets[0]);
    case Verb::scale:
      return name + " has " + counted(state.pools.at(name).size, "worker", "workers");
    case Verb::start:
    case Verb::wait:
    case Verb::reload: break;
  }
  return name + " is ready";
}

}  // namespace

std::optional<Result<std::string>> outcome_of(const State& state, const Pending& pending) {
  if (state.shutting_down && pending.verb != Verb::stop) {
    return fail("the supervisor is shutting down");
  }
  bool done = true;
  SeenPools seen;
  for (const Target& target : pending.targets) {
    Result<bool> progress = target_is_done(state, target, pending, seen);
    if (!progress) return Failure{std::move(progress.error())};
    done = done && *progress;
  }
  if (!done) return std::nullopt;
  return success_message(state, pending);
}

}  // namespace coppice::core
