#include "supervisor/core/forks/fork.h"

#include "supervisor/core/children/failures.h"
#include "supervisor/core/children/start.h"
#include "supervisor/core/forks/fork_slots.h"
#include "supervisor/core/forks/master.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/workers/drain.h"
#include "supervisor/core/workers/transitions.h"

namespace coppice::core {
namespace {

// Those that are being replaced are left to recycle.parallel.
bool is_only_fork_to_serve(const Worker& fork) {
  bool others_load = false;
  for (const Worker* other : occupants(*fork.pool, {})) {
    if (other == &fork || other->master != fork.master || !is_steady(*other)) continue;
    if (!other->loading) return false;
    others_load = others_load || !is_recycling(fork_slot_of(*other));
  }
  return others_load;
}

std::optional<Obstacle> fork_obstacle(const Worker& fork, Pressure pressure, Instant now) {
  if (!fork.pool->service_facts.may_signal) return Obstacle{"Coppice may not signal it"};
  const Worker& master = *owner_of(*fork.pool, fork_slot_of(fork));
  // A replacement may take long to come up, and may fail.
  const bool stays = is_in<Serving, AwaitingReplacement>(master) && !is_on_trial(master);
  if (is_leaving(master) || (!stays && pressure == Pressure::none)) {
    return Obstacle{"its master is starting or stopping"};
  }
  // A new fork may still have its master's signal handlers.
  const Instant settled = fork.born + fork.pool->spec->recycle.settle;
  if (fork.loading && now < settled) return Obstacle{"it was forked only a moment ago", settled};
  if (pressure != Pressure::none || nears_hard_limit(fork)) return std::nullopt;
  if (fork.loading) return Obstacle{"it has not begun to serve"};
  if (is_only_fork_to_serve(fork)) return Obstacle{"the pool's other workers are still starting"};
  return std::nullopt;
}

// One at a time, since there is no telling which extra fork answers which signal.
int fork_surge_limit(const Worker& fork) {
  const Pool& pool = *fork.pool;
  const bool can = fork.launched_as->profile->surge && has_serving_worker(pool.slots.front());
  return can ? std::min(pool.spec->recycle.surge, 1) : 0;
}

void open_fork_recycle(const Transaction& tx, Worker& fork) {
  ForkSlot& slot = tx.edit(*fork.pool, fork_slot_of(fork));
  // The last recycle may still be settling, and then its surge is still to be given back.
  if (slot.recycle && std::holds_alternative<ForkRecycle::Vacating>(slot.recycle->step)) return;
  slot.recycle = ForkRecycle{.newest_before = tx.state.newest_worker,
                             .surge = slot.recycle ? slot.recycle->surge : std::nullopt,
                             .master = fork.master};
}

AskToStop fork_stop_signal(const Worker& fork) {
  return {fork.id, fork.launched_as->recycle.signal, AskToStop::Whom::first_process};
}

// Some masters' workers have no graceful signal, and are signalled only while they have no work.
void stop_fork_gently(const Transaction& tx, Worker& fork, const Cause& cause) {
  if (begin_drain(tx, fork)) return;
  if (fork.launched_as->profile->idle == Profile::Idle::any_time) {
    return stop_worker(tx, fork, fork_stop_signal(fork));
  }
  tx.edit(fork).phase = AwaitingIdle{cause, tx.now + fork.pool->spec->recycle.idle_timeout};
  tx.emit(stop_signal_when_idle(fork));
}

void ask_for_extra_fork(const Transaction& tx, Worker& fork, const Cause& cause) {
  const auto surges = [](const ForkSlot& slot) { return slot.recycle && slot.recycle->surge; };
  if (std::ranges::any_of(fork.pool->forks, surges)) return stop_fork_gently(tx, fork, cause);
  const Profile& profile = *fork.launched_as->profile;
  tx.edit(fork).phase = AwaitingExtraFork{cause, tx.now + profile.successor_timeout};
  tx.edit(*fork.pool, fork_slot_of(fork)).recycle->surge = ForkRecycle::Surge{};
  tx.emit(SignalMaster{fork.master, profile.surge->grow});
}

void on_fork_oom(const Transaction& tx, Worker& fork, const std::string& why) {
  open_fork_recycle(tx, fork);
  Worker& master = tx.state.workers.at(fork.master);
  if (is_on_trial(master)) return fail_to_start(tx, master, "has a worker that " + why);
  if (&master != master_of(*fork.pool)) return;
  // A master replaces its forks whatever Coppice wants, so only the whole pool can be held.
  Pool& pool = *fork.pool;
  if (pool.spec->memory.on_oom == MemorySpec::OnOom::hold && is_wanted(pool, pool.slots.front())) {
    hold(tx, fork, pool.slots.front(), why);
  }
}

// A master may end its forks as it likes, and their descendants are its own concern.
void on_fork_exit(const Transaction& tx, Worker& fork) {
  // From behind a queue, the tracer signals it, and the exit is the first news of that.
  if (awaits_idle(fork)) {
    tx.edit(fork).phase =
        Stopping{begin_departure(tx, fork), tx.now + fork.launched_as->stop.timeout};
  }
  report_exit(tx, fork, true);
  note_fork_exit(tx, fork);
}

}  // namespace

const Machine fork_machine{.obstacle = fork_obstacle,
                           .surge_limit = fork_surge_limit,
                           .open_recycle = open_fork_recycle,
                           .start_replacement = ask_for_extra_fork,
                           .stop_gently = stop_fork_gently,
                           .stop_signal = fork_stop_signal,
                           .on_oom = on_fork_oom,
                           .on_exit = on_fork_exit,
                           .on_gone = on_fork_gone};

AskToStop stop_signal_when_idle(const Worker& fork) {
  return {fork.id, fork_stop_signal(fork).signal, AskToStop::Whom::first_process_when_idle};
}

void handle(const Transaction& tx, Worker& worker, const Disowned& /*event*/) {
  if (worker.role != Role::forked || worker.exit || is_being_killed(worker)) return;
  tx.report(worker, {.event = EventKind::exit,
                     .message = "no longer looks like a worker, and is left to its master",
                     .figures = {{"exit_code", std::nullopt}, {"signal", std::nullopt}}});
  on_fork_gone(tx, worker);
  remove_worker(tx, worker);
}

}  // namespace coppice::core
