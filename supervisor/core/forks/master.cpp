#include "supervisor/core/forks/master.h"

#include "supervisor/core/children/failures.h"
#include "supervisor/core/children/start.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/replies/pending.h"

namespace coppice::core {
namespace {

bool is_last_fork(const Worker& fork) {
  return std::ranges::none_of(occupants(*fork.pool, {}), [&](const Worker* other) {
    return other != &fork && other->master == fork.master && is_steady(*other) && !other->exit;
  });
}

void request_restart(const Transaction& tx, Worker& master, std::string message) {
  if (master.requested) return;
  tx.edit(master).requested = Cause{Reason::no_successor, std::move(message)};
}

// Later forks do not count, or a master that keeps replacing them would never come up.
bool first_forks_are_loading(Worker& master) {
  const Profile& profile = *master.launched_as->profile;
  const std::vector<Worker*> forks = forks_of(master);
  if (!profile.ready || forks.empty()) return false;
  Instant& first = master.fork_history.first_forked;
  for (const Worker* fork : forks) first = std::min(first, fork->born);
  Instant last = first + profile.successor_timeout;
  for (const Worker* fork : forks) {
    if (!fork->loading) last = std::min(last, fork->ready + time_to_last(master));
  }
  return std::ranges::any_of(
      forks, [&](const Worker* fork) { return fork->loading && fork->born <= last; });
}

void give_up_on_forks(const Transaction& tx, Worker& master, const std::string& what) {
  const std::string why = fmt::format("{}; see `coppice logs {}`", what, master.pool_name);
  // One that is already being replaced stays until that is done.
  if (recycle_cause(master)) {
    master.fork_history.lasted = true;
    return tx.warn(master, why);
  }
  if (is_new_in_a_roll(master) || is_on_trial(master)) return fail_to_start(tx, master, why);
  // With no earlier policy to go back to, a restart would not help.
  tx.warn(master, why);
  fail_requests(tx, *master.pool, master.slot, false, name_of(master) + " " + why);
  master.fork_history.lasted = true;
}

// Forks that serve are not given up for a master that has merely not been seen to fail.
bool must_show_a_fork(const Worker& master) {
  return is_on_trial(master) && !master.launched_as->profile->forks_on_demand &&
         !forks_of(*predecessor_of(master)).empty();
}

void await_proof(const Transaction& tx, Worker& master) {
  const Duration timeout = master.launched_as->start.timeout;
  const std::vector<Worker*> forks = forks_of(master);
  if (forks.empty() && tx.now >= master.ready + timeout) {
    return give_up_on_forks(tx, master, "has forked no worker within " + format_duration(timeout));
  }
  tx.wake_at(*master.pool, master.ready + timeout);
  for (const Worker* fork : forks) tx.wake_at(*master.pool, fork->born + time_to_last(master));
}

}  // namespace

void await_first_forks(const Transaction& tx, Worker& master) {
  Pool& pool = *master.pool;
  ForkHistory& history = master.fork_history;
  if (history.lasted || !is_serving(master)) return;
  const bool loading = first_forks_are_loading(master);
  const Instant until = forking_until(master);
  if (loading || tx.now < until) return tx.wake_at(pool, until);

  const bool has_sign = master.launched_as->profile->ready.has_value();
  const Duration enough = time_to_last(master);
  const bool any_lasted = std::ranges::any_of(forks_of(master), [&](const Worker* fork) {
    return tx.now >= fork->born + enough && !(has_sign && fork->loading);
  });
  if (history.early_exits > 0 && !any_lasted) {
    return give_up_on_forks(tx, master,
                            has_sign
                                ? "has forked no worker that went on to serve"
                                : "has forked no worker that lasted " + format_duration(enough));
  }
  if (!any_lasted && must_show_a_fork(master)) return await_proof(tx, master);
  history.lasted = true;
}

void end_trial_if_decided(const Transaction& tx, Worker& master) {
  if (!is_on_trial(master)) return;
  if (master.requested && master.requested->reason == Reason::health) {
    return fail_to_start(tx, master, std::string{master.requested->message});
  }
  if (has_come_up(master)) take_over_slot(tx, master);
}

void handle(const Transaction& tx, Worker& master, const FoundExclusive& event) {
  if (master.exclusive != event.what) tx.edit(master).exclusive = event.what;
}

void on_fork_never_served(const Transaction& tx, const Worker& fork) {
  Worker& master = tx.state.workers.at(fork.master);
  if (master.fork_history.lasted || !is_serving(master)) return;
  if (std::ranges::all_of(forks_of(master),
                          [](const Worker* each) { return each->loading.has_value(); })) {
    give_up_on_forks(tx, master, "has forked no worker that serves");
  }
}

void handle(const Transaction& tx, Worker& master, const NoForksExpected& /*event*/) {
  master.fork_history.expects_forks = false;
  tx.unsettle(master);
}

void note_fork_exit(const Transaction& tx, const Worker& fork) {
  Worker& master = tx.state.workers.at(fork.master);
  if (master.launched_as->profile->forks_on_demand) return;
  if (!master.fork_history.lasted && !recycle_cause(fork)) ++master.fork_history.early_exits;
  if (is_last_fork(fork)) master.fork_history.none_since = tx.now;
}

void on_missed_successor(const Transaction& tx, Worker& master) {
  tx.edit(*master.pool).successor_missed = true;
  request_restart(tx, master,
                  is_attached(master)
                      ? "does not replace its workers"
                      : "does not replace its workers, and is restarted to get them back");
}

bool restart_master_instead(const Transaction& tx, const Worker& fork, const Cause& cause) {
  if (!fork.pool->successor_missed || !is_last_fork(fork)) return false;
  request_restart(tx, tx.state.workers.at(fork.master),
                  fmt::format("does not replace its workers, and is restarted because {} {}",
                              name_of(fork), cause.message));
  return true;
}

bool has_lost_its_forks(const Pool& pool, Instant now) {
  const Worker* master = master_of(pool);
  if (!master || master->fork_history.none_since == never) return false;
  return std::ranges::none_of(pool.forks, has_serving_worker) &&
         now > master->fork_history.none_since + master->launched_as->profile->successor_timeout;
}

}  // namespace coppice::core
