#include "supervisor/core/forks/fork_slots.h"

#include "supervisor/core/forks/master.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/replies/pending.h"
#include "supervisor/core/workers/transitions.h"

namespace coppice::core {
namespace {

using AwaitingSuccessor = ForkRecycle::AwaitingSuccessor;
using Settling = ForkRecycle::Settling;

bool awaits_successor(const ForkSlot& slot) {
  return slot.recycle && std::holds_alternative<AwaitingSuccessor>(slot.recycle->step);
}

bool awaits_extra(const ForkSlot& slot) {
  return slot.recycle && slot.recycle->surge && slot.recycle->surge->extra == 0;
}

bool is_unused(const ForkSlot& slot) { return slot.workers.empty() && !slot.recycle; }

// When the recycle's present step ends. It cannot while a fork in the slot is still leaving.
Instant step_deadline(const ForkSlot& slot) {
  if (!slot.recycle || !(slot.workers.empty() || is_steady(*slot.workers.front()))) return never;
  if (const auto* step = std::get_if<AwaitingSuccessor>(&slot.recycle->step)) return step->deadline;
  if (const auto* step = std::get_if<Settling>(&slot.recycle->step)) return step->deadline;
  return never;
}

ForkSlot& slot_for_new_fork(const Transaction& tx, const Worker& master) {
  Pool& pool = *master.pool;
  auto found = std::ranges::find_if(pool.forks, [&](const ForkSlot& slot) {
    return awaits_successor(slot) && owner_of(pool, slot) == &master;
  });
  if (found == pool.forks.end()) found = std::ranges::find_if(pool.forks, is_unused);
  if (found != pool.forks.end()) return *found;
  ForkSlot& added = pool.forks.emplace_back();
  added.index = static_cast<int>(pool.forks.size()) - 1;
  return tx.edit(pool, added);
}

Loading loading_of(const Worker& fork) {
  const Pool& pool = *fork.pool;
  const bool by_sign = fork.launched_as->profile->ready && pool.sign != Pool::Sign::unseen;
  const Duration longest = by_sign ? fork.launched_as->start.timeout : 0s;
  return {fork.born + std::max(longest, pool.spec->recycle.settle), by_sign};
}

// The latest time at which it serves, or is taken to.
Instant serves_by(const Transaction& tx, const Worker* fork) {
  return fork && fork->loading ? fork->loading->deadline : tx.now;
}

Instant extra_serves_by(const Transaction& tx, const ForkRecycle& recycle) {
  return serves_by(tx, recycle.surge ? find_worker(tx.state, recycle.surge->extra) : nullptr);
}

void accept_successor(const Transaction& tx, ForkSlot& slot, const Worker& successor) {
  const Instant deadline =
      awaits_extra(slot) ? tx.now + successor.launched_as->profile->successor_timeout
                         : std::max(serves_by(tx, &successor), extra_serves_by(tx, *slot.recycle));
  tx.edit(*successor.pool, slot).recycle->step = Settling{deadline};
  successor.pool->successor_missed = false;
}

// The old fork may have left already. The extra one is noted all the same, so that the master is
// asked to shrink again.
void accept_extra(const Transaction& tx, const Worker& fork) {
  Pool& pool = *fork.pool;
  const auto surging = std::ranges::find_if(pool.forks, [&](const ForkSlot& slot) {
    return awaits_extra(slot) && owner_of(pool, slot)->id == fork.master;
  });
  if (surging == pool.forks.end()) return;
  tx.edit(pool, *surging).recycle->surge->extra = fork.id;
  retime_waits_for(tx, fork);
}

// The slot keeps its turn meanwhile, so that no sound fork is given up for one that cannot load.
void count_lost_successor(const Transaction& tx, ForkSlot& slot, const Worker& fork) {
  constexpr int most_lost = 3;
  const bool is_lost = fork.loading && fork.id > slot.recycle->newest_before &&
                       !fork.launched_as->profile->forks_on_demand &&
                       !is_leaving(tx.state.workers.at(fork.master));
  slot.lost_successors = is_lost ? slot.lost_successors + 1 : 0;
  if (slot.lost_successors < most_lost) return;
  const std::string why =
      fmt::format("has had {} successors in a row end before they served; see `coppice logs {}`",
                  slot.lost_successors, fork.pool_name);
  if (slot.lost_successors == most_lost) {
    tx.report(fork, {.event = EventKind::recycle_failed, .message = why, .is_warning = true});
  }
  fail_requests(tx, *fork.pool, slot.index, true, name_of(fork) + " " + why);
}

// Apache forks by its count of spare workers, so the successor may come before the exit.
Worker* early_successor(const Worker& gone, const ForkRecycle& recycle) {
  for (const ForkSlot& slot : gone.pool->forks) {
    if (slot.recycle || slot.workers.empty()) continue;
    Worker* fork = slot.workers.front();
    const bool is_extra = recycle.surge && recycle.surge->extra == fork->id;
    if (fork->id > recycle.newest_before && fork->master == gone.master && !is_extra) return fork;
  }
  return nullptr;
}

void on_step_deadline(const Transaction& tx, Pool& pool, ForkSlot& slot, Worker& master) {
  const Profile& profile = *master.launched_as->profile;
  ForkRecycle& recycle = *tx.edit(pool, slot).recycle;
  if (awaits_successor(slot) && !profile.forks_on_demand) {
    const std::string why = fmt::format("has forked no successor to slot {} within {}", slot.index,
                                        format_duration(profile.successor_timeout));
    tx.report(master, {.event = EventKind::recycle_failed, .message = why, .is_warning = true});
    fail_requests(tx, pool, slot.index, true, name_of(master) + " " + why);
    on_missed_successor(tx, master);
  }
  // A reload may have taken the surge out of the profile meanwhile.
  if (recycle.surge && recycle.surge->extra != 0 && profile.surge) {
    tx.emit(SignalMaster{master.id, profile.surge->shrink});
    recycle.surge.reset();
    recycle.step = Settling{tx.now + pool.spec->recycle.settle};
    return;
  }
  if (!slot.workers.empty()) pool.fresh_size = would_free(*slot.workers.front());
  slot.recycle.reset();
  pool.last_change = tx.now;
}

}  // namespace

ForkSlot& fork_slot_of(const Worker& fork) {
  return fork.pool->forks.at(static_cast<std::size_t>(fork.slot));
}

void handle(const Transaction& tx, Worker& master, const ForkFound& event) {
  Pool& pool = *master.pool;
  const auto holds_it = [&](const ForkSlot& slot) {
    return !slot.workers.empty() && slot.workers.front()->process == event.process;
  };
  if (master.role != Role::master || is_leaving(master)) return;
  if (std::ranges::any_of(pool.forks, holds_it)) return;

  ForkSlot& slot = slot_for_new_fork(tx, master);
  Worker& fork = add_worker(tx, pool, slot.index, Role::forked, master.policy);
  master.fork_history.none_since = never;
  fork.master = master.id;
  fork.process = event.process;
  fork.ready = tx.now;
  fork.phase = Serving{};
  fork.loading = loading_of(fork);
  // It was there before its service was attached.
  const bool is_old = event.born < tx.now - 10s;
  if (is_old) {
    fork.born = fork.ready = event.born;
    fork.loading.reset();
  }
  slot.workers.push_back(&fork);
  tx.emit(Track{fork.id});
  tx.report(fork, {.event = EventKind::start,
                   .message = is_old ? "has run for " + format_duration(tx.now - fork.born)
                                     : "was forked by its master"});
  if (slot.recycle) return accept_successor(tx, slot, fork);
  accept_extra(tx, fork);
}

void retime_waits_for(const Transaction& tx, const Worker& fork) {
  Pool& pool = *fork.pool;
  for (ForkSlot& slot : pool.forks) {
    if (!slot.recycle || slot.workers.empty() || awaits_extra(slot)) continue;
    Worker& present = *slot.workers.front();
    const bool is_extra = slot.recycle->surge && slot.recycle->surge->extra == fork.id;
    if (&present != &fork && !is_extra) continue;
    const Instant extra = extra_serves_by(tx, *slot.recycle);
    if (is_steady(present)) {
      tx.edit(pool, slot).recycle->step = Settling{std::max(extra, serves_by(tx, &present))};
    } else if (is_in<AwaitingExtraFork>(present)) {
      std::get<AwaitingExtraFork>(tx.edit(present).phase).deadline = extra;
    }
  }
}

void on_fork_gone(const Transaction& tx, Worker& fork) {
  Pool& pool = *fork.pool;
  ForkSlot& slot = fork_slot_of(fork);
  if (!slot.recycle) return;
  count_lost_successor(tx, slot, fork);
  if (Worker* successor = early_successor(fork, *slot.recycle)) {
    fork_slot_of(*successor).workers.clear();
    tx.edit(*successor).slot = slot.index;
    slot.workers.push_back(successor);
    return accept_successor(tx, slot, *successor);
  }
  tx.edit(pool, slot).recycle->step =
      AwaitingSuccessor{tx.now + fork.launched_as->profile->successor_timeout};
}

void settle_fork_slots(const Transaction& tx, Pool& pool) {
  for (ForkSlot& slot : pool.forks) {
    Worker* master = owner_of(pool, slot);
    if (!master || is_leaving(*master)) continue;
    tx.wake_at(pool, step_deadline(slot));
    if (tx.now >= step_deadline(slot)) on_step_deadline(tx, pool, slot, *master);
  }
  while (!pool.forks.empty() && is_unused(pool.forks.back())) tx.edit(pool).forks.pop_back();
  for (Worker* master : masters_in(pool)) {
    await_first_forks(tx, *master);
    end_trial_if_decided(tx, *master);
  }
}

}  // namespace coppice::core
