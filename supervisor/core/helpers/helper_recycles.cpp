#include "supervisor/core/helpers/helper_recycles.h"

#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/core/workers/last_look.h"

namespace coppice::core {
namespace {

// What a fresh one would be smaller by. Zero if that is too little to be worth a recycle.
Bytes growth_of(const Worker& master, const Helper& helper) {
  const std::optional<Bytes> size = evidence_of(master, helper).readings.memory;
  if (!size || !helper.fresh_size || *size <= *helper.fresh_size * 11 / 10 + mib) return 0;
  return *size - *helper.fresh_size;
}

std::string how_to_replace_master(const Worker& master) {
  return fmt::format("`coppice recycle {}:master` replaces the master with all its processes",
                     master.pool_name);
}

bool is_replacing_a_helper(const Worker& master) {
  return std::ranges::any_of(master.helpers,
                             [](const Helper& helper) { return helper.recycle.has_value(); });
}

// One that is soon due again is left for twice as long each time, so there is never a storm.
Duration next_least_life(const Helper& helper, Instant now) {
  constexpr Duration brief_life = 30s;
  if (now - helper.born > helper.least_life + brief_life) return 0s;
  return std::clamp<Duration>(2 * helper.least_life, 2s, 10min);
}

void begin_helper_recycle(const Transaction& tx, Worker& master, Helper& helper, Cause cause) {
  const std::optional<Bytes> size = evidence_of(master, helper).readings.memory;
  report_helper(tx, master, helper,
                {.event = EventKind::recycle,
                 .message = cause.message,
                 .reason = cause.reason,
                 .figures = {{"memory_bytes", as_number(size)}}});
  tx.edit(master);
  if (!std::exchange(helper.requested, false)) helper.least_life = next_least_life(helper, tx.now);
  helper.failure.clear();
  helper.recycle = HelperRecycle{std::move(cause), tx.now + master.launched_as->stop.timeout};
}

void fail_helper_recycle(const Transaction& tx, Worker& master, Helper& helper,
                         const std::string& why) {
  tx.edit(master);
  helper.recycle.reset();
  helper.requested = false;
  helper.failure = fmt::format("{}; {}", why, how_to_replace_master(master));
  report_helper(
      tx, master, helper,
      {.event = EventKind::recycle_failed, .message = helper.failure, .is_warning = true});
}

void on_helper_deadline(const Transaction& tx, Worker& master, Helper& helper) {
  constexpr Duration time_to_die = 10s;
  if (!helper.process) {
    const Duration waited = master.launched_as->profile->successor_timeout;
    return fail_helper_recycle(tx, master, helper,
                               "was not started again within " + format_duration(waited));
  }
  if (helper.recycle->killed) return fail_helper_recycle(tx, master, helper, "has not left");
  report_helper(tx, master, helper,
                {.event = EventKind::kill,
                 .message = "did not stop within stop.timeout, and is killed",
                 .is_warning = true});
  tx.edit(master).helper_evidence[helper.name].signalled = false;
  helper.recycle->killed = true;
  helper.recycle->deadline = tx.now + time_to_die;
}

// `signalled` is not saved, so the next daemon sends the signal again.
void advance_helper_recycle(const Transaction& tx, Worker& master, Helper& helper) {
  tx.wake_at(*master.pool, helper.recycle->deadline);
  if (tx.now >= helper.recycle->deadline) return on_helper_deadline(tx, master, helper);
  if (!helper.process || !helper.signal) return;
  if (std::exchange(master.helper_evidence[helper.name].signalled, true)) return;
  tx.emit(
      SignalHelper{master.id, *helper.process, helper.recycle->killed ? SIGKILL : *helper.signal});
}

// Why it stays though it is due, where waiting will not change that. Empty if nothing keeps it.
std::string why_helper_stays(const Worker& master, const Helper& helper, const Cause& cause) {
  const bool for_size = cause.reason == Reason::memory_limit;
  if (!helper.signal) {
    return fmt::format("it may not be replaced alone; {}{}", how_to_replace_master(master),
                       for_size ? ", and master.helper_recycle_at sets this limit" : "");
  }
  if (helper.requested) return "";
  if (!helper.failure.empty()) return "it " + helper.failure;
  if (!for_size || growth_of(master, helper) > 0) return "";
  return "it has not grown since it was fresh, so a recycle would not help; raise "
         "master.helper_recycle_at";
}

void report_once(const Transaction& tx, Worker& master, const Helper& helper, Report report) {
  std::vector<Reason>& warned_of = master.helper_evidence[helper.name].warned_of;
  if (std::ranges::find(warned_of, report.reason) != warned_of.end()) return;
  warned_of.push_back(*report.reason);
  report.figures = {{"memory_bytes", as_number(evidence_of(master, helper).readings.memory)}};
  report_helper(tx, master, helper, std::move(report));
}

bool helper_awaits_look(const Transaction& tx, Worker& master, const Helper& helper,
                        const Cause& cause) {
  const Rule* rule = tx.rules.find(cause.reason.name);
  if (!rule) return false;
  const auto index = static_cast<std::size_t>(rule - tx.rules.all().data());
  return awaits_last_look(tx, master, &helper, *rule,
                          evidence_of(master, helper).verdicts.at(index));
}

// Begins its recycle, or says why not.
std::string consider_helper(const Transaction& tx, Worker& master, Helper& helper, Cause cause) {
  const Instant settled = helper.born + time_to_settle(master);
  if (tx.now < settled) {
    tx.wake_at(*master.pool, settled);
    return "it was started only a moment ago";
  }
  if (std::string why = why_helper_stays(master, helper, cause); !why.empty()) {
    if (helper.requested) fail_helper_recycle(tx, master, helper, "may not be replaced alone");
    report_once(tx, master, helper,
                {.message = fmt::format("{}, but {}", cause.message, why),
                 .reason = cause.reason,
                 .is_warning = true});
    return why;
  }
  if (!helper.requested && !master.pool->spec->enforce) {
    report_once(tx, master, helper,
                {.event = EventKind::would_recycle,
                 .message = cause.message + ", and would be recycled but for enforce = false",
                 .reason = cause.reason});
    return "the pool has enforce = false";
  }
  if (!helper.requested && tx.now < helper.born + helper.least_life) {
    tx.wake_at(*master.pool, helper.born + helper.least_life);
    return "its predecessors were due as soon, so it is left for longer";
  }
  if (!is_steady(master)) return "its master is starting or stopping";
  if (is_replacing_a_helper(master)) return "another helper is being replaced";
  if (helper_awaits_look(tx, master, helper, cause)) return std::string{waits_for_look};
  begin_helper_recycle(tx, master, helper, std::move(cause));
  return "";
}

// A master is read more often than its helpers. And a reading of it that was under way as a helper
// left still has that helper in it.
Instant readings_agree_by(const Worker& master) {
  constexpr Duration longest_lag = 2s;
  const auto may_go = [](const Helper& helper) { return helper.signal.has_value(); };
  const bool lags =
      master.helpers_read_at <= master.due_since && std::ranges::any_of(master.helpers, may_go);
  return (lags ? master.due_since : master.helper_left_at) + longest_lag;
}

bool accounts_for(const Transaction& tx, const Worker& master, const Helper& helper,
                  const Rule& rule, const Verdict& verdict) {
  const auto growth = static_cast<double>(growth_of(master, helper));
  if (rule.enforces_soft_limit) return growth > 0 && verdict.measured - growth <= verdict.limit;
  // The helper's own verdict on a leak may come a sample after its master's.
  if (verdict.growth > 0) return growth > verdict.growth * to_seconds(tx.now - verdict.since) / 2;
  const std::vector<Verdict>& own = evidence_of(master, helper).verdicts;
  return !own.empty() &&
         own.at(static_cast<std::size_t>(&rule - tx.rules.all().data())).due != never;
}

bool replace_blamed_helper(const Transaction& tx, Worker& master, const Cause& cause,
                           const auto& is_to_blame) {
  Helper* blamed = nullptr;
  for (Helper& helper : master.helpers) {
    if (helper.recycle && helper.process) return true;
    const bool may_go = helper.process && helper.signal && helper.failure.empty() &&
                        tx.now >= helper.born + time_to_settle(master);
    if (!may_go || !is_to_blame(helper)) continue;
    if (!blamed || growth_of(master, helper) > growth_of(master, *blamed)) blamed = &helper;
  }
  if (!blamed) return false;
  begin_helper_recycle(tx, master, *blamed,
                       {cause.reason, fmt::format("is why {} {}", name_of(master), cause.message)});
  return true;
}

}  // namespace

void report_helper(const Transaction& tx, const Worker& master, const Helper& helper,
                   Report details) {
  details.message = name_of(master, helper) + " " + details.message;
  details.helper = helper.name;
  if (helper.process) details.pid = helper.process->pid;
  tx.report(*master.pool, std::move(details));
}

Duration time_to_settle(const Worker& master) { return master.pool->spec->recycle.settle; }

Result<> request_helper_recycle(const Transaction& tx, const Pool& pool, const Target& target) {
  const Helper* found = TRY(running_helper(pool, target));
  Worker& master = *master_of(pool);
  if (!found->signal) {
    return fail("{} may not be replaced alone; {}", name_of(target), how_to_replace_master(master));
  }
  Helper& helper = *std::ranges::find(tx.edit(master).helpers, target.part, &Helper::name);
  helper.requested = !helper.recycle;
  return {};
}

// The master's verdicts and history were of a total that had this helper in it.
void on_helper_gone(const Transaction& tx, Worker& master, Helper& helper) {
  helper.recycle->deadline = tx.now + master.launched_as->profile->successor_timeout;
  ++tx.edit(*master.pool).recycles;
  master.pool->last_change = master.helper_left_at = tx.now;
  for (const Verdict& verdict : std::exchange(master.verdicts, {})) {
    master.pool->growth -= verdict.growth;
  }
  master.histories.clear();
  master.settled_size.reset();
  tx.state.unsaved.histories.insert(master.id);
}

void settle_helpers(const Transaction& tx, Pool& pool) {
  for (Worker* master : masters_in(pool)) {
    if (is_leaving(*master)) continue;
    for (Helper& helper : master->helpers) {
      if (helper.recycle) advance_helper_recycle(tx, *master, helper);
      if (helper.recycle || !helper.process) continue;
      const std::optional<Cause> cause = pending_cause(*master, helper, tx.rules, tx.now);
      std::string why = cause ? consider_helper(tx, *master, helper, *cause) : "";
      master->helper_evidence[helper.name].postponed = std::move(why);
    }
  }
}

bool replace_helper_instead(const Transaction& tx, Worker& master, const Rule& rule,
                            const Verdict& verdict, const Cause& cause) {
  if (master.helpers.empty()) return false;
  const Instant read_again = readings_agree_by(master);
  tx.wake_at(*master.pool, read_again);
  if (tx.now < read_again) return true;
  return replace_blamed_helper(tx, master, cause, [&](const Helper& helper) {
    return accounts_for(tx, master, helper, rule, verdict);
  });
}

bool replace_grown_helper(const Transaction& tx, Worker& master, Bytes grown, const Cause& cause) {
  return replace_blamed_helper(tx, master, cause, [&](const Helper& helper) {
    return growth_of(master, helper) > grown / 2;
  });
}

}  // namespace coppice::core
