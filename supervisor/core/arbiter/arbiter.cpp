#include "supervisor/core/arbiter/arbiter.h"

#include "supervisor/core/arbiter/futility.h"
#include "supervisor/core/arbiter/host_memory.h"
#include "supervisor/core/arbiter/learning.h"
#include "supervisor/core/arbiter/obstacles.h"
#include "supervisor/core/arbiter/pacing.h"
#include "supervisor/core/children/service.h"
#include "supervisor/core/forks/fork_slots.h"
#include "supervisor/core/forks/master.h"
#include "supervisor/core/helpers/helper_recycles.h"
#include "supervisor/core/lifecycle/recycle.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/pressure.h"
#include "supervisor/core/workers/last_look.h"

namespace coppice::core {
namespace {

// The worker that a pool above pool_recycle_at would give up. The total is trusted only between
// recycles: a surge raises it for a while, and an exit is about to lower it. Under pressure it does
// not wait for recycles that will free less than this one would.
Worker* largest_in_full_pool(const Pool& pool) {
  if (pool.over_since == never || pool.readings.at <= pool.last_change) return nullptr;
  if (pool.readings.at < pool.over_since + pool.spec->memory.sustain) return nullptr;
  std::vector<Worker*> workers;
  Bytes on_its_way = 0;
  for (Worker* worker : visible_workers(pool)) {
    const bool stays = is_starting(*worker) || is_steady(*worker);
    if (stays) workers.push_back(worker);
    if (!stays) on_its_way += would_free(*worker);
  }
  Worker* largest = largest_of(workers);
  if (!largest || !is_steady(*largest)) return nullptr;
  const Turns turns = count_turns(pool);
  if (!turns.any() && turns.draining == 0) return largest;
  return pressure_on(pool) != Pressure::none && would_free(*largest) > on_its_way ? largest
                                                                                  : nullptr;
}

// Gives the worker to recycle for it, or pauses recycling if the last such recycle freed nothing.
Worker* review_pool_limit(const Transaction& tx, Pool& pool) {
  Worker* largest = largest_in_full_pool(pool);
  // What was running before it was attached says nothing of the size of a fresh one.
  if (pool.spec->is_attached() && (!pool.fresh_size || !pool.spec->profile)) return largest;
  if (!largest || !pool.spec->enforce || !is_no_larger_than_fresh(*largest)) return largest;
  if (std::exchange(pool.recycled_for_total, false))
    pause_recycling(tx, pool, would_free(*largest));
  tx.wake_at(pool, pool.futility.until);
  return tx.now < pool.futility.until ? nullptr : largest;
}

std::optional<Candidate> own_candidacy(const Transaction& tx, Worker& worker) {
  if (!is_steady(worker) || worker.exit) return std::nullopt;
  std::optional<Candidate> candidate = as_candidate(worker, tx.rules);
  if (!candidate) return std::nullopt;
  candidate->worker = &worker;
  candidate->pressure = pressure_on(tx.state, worker);
  if (!worker.blame.empty()) candidate->pressure = std::min(candidate->pressure, Pressure::high);
  return candidate;
}

// Notes when it became due. False if it is only to be reported, under `enforce = false`.
bool admit(const Transaction& tx, const Candidate& candidate) {
  Worker& worker = *candidate.worker;
  const bool newly_due = worker.due_since == never;
  if (newly_due) worker.due_since = tx.now;
  const bool admitted = worker.pool->spec->enforce || candidate.deliberate;
  worker.postponed = admitted ? waits_its_turn : "the pool has enforce = false";
  if (admitted || !newly_due) return admitted;
  const Cause cause = cause_of(candidate, worker, tx.now);
  if (lacks_remedy(worker)) {
    warn_of_no_remedy(tx, worker, cause);
    return false;
  }
  tx.report(worker, {.event = EventKind::would_recycle,
                     .message = cause.message + ", and would be recycled but for enforce = false",
                     .reason = cause.reason,
                     .figures = {{"memory_bytes", as_number(worker.readings.memory)}}});
  return false;
}

void update_queue(const Transaction& tx, Pool& pool) {
  for (Worker* worker : active_workers(pool)) {
    if (const auto place = std::exchange(worker->place, std::nullopt)) pool.queue.erase(*place);
    worker->postponed = {};
    const std::optional<Candidate> candidate = own_candidacy(tx, *worker);
    // While the pool is over its limit this is kept, or workers of equal size would be reported
    // again each time that another became the largest.
    if (!candidate && pool.over_since == never) worker->due_since = never;
    if (!candidate || !admit(tx, *candidate)) continue;
    worker->place = {candidate->pressure, candidate->urgency, candidate->due, worker->slot,
                     worker->id};
    pool.queue[*worker->place] = worker;
  }
}

// Each of these is looked at in every pass. The rest of the queue is only while there is a turn.
bool is_urgent(const QueuePlace& place) {
  return place.pressure != Pressure::none || place.urgency == Urgency::immediate;
}

// The most urgent first.
std::vector<Candidate> gather_urgent(const Transaction& tx, Pool& pool) {
  std::vector<Candidate> candidates;
  Worker* largest = review_pool_limit(tx, pool);
  for (const auto& [place, worker] : pool.queue) {
    if (!is_urgent(place)) break;
    if (const auto candidate = own_candidacy(tx, *worker)) candidates.push_back(*candidate);
  }
  if (largest && !largest->exit) {
    const auto own = own_candidacy(tx, *largest);
    Candidate candidate{.worker = largest,
                        .source = Candidate::Source::pool_limit,
                        .urgency = Urgency::immediate,
                        .due = pool.over_since};
    if (own && own->urgency <= Urgency::normal) candidate = *own;
    candidate.pressure = std::min(candidate.pressure, pressure_on(pool));
    if (admit(tx, candidate)) candidates.push_back(candidate);
  }
  std::ranges::stable_sort(candidates, goes_before);
  return candidates;
}

// True if any of the checks is still running.
bool advance_growth_checks(const Transaction& tx, const std::vector<Candidate>& candidates) {
  bool any = false;
  for (const Candidate& candidate : candidates) {
    Worker& worker = *candidate.worker;
    const bool settles = worker.role == Role::forked && is_recycling(fork_slot_of(worker)) &&
                         candidate.pressure == Pressure::none;
    if (!candidate.is_over_soft_limit() || settles) continue;
    advance_growth_check(tx, worker, candidate.due);
    any = any || is_under_growth_check(worker, candidate.due);
  }
  return any;
}

// Begins its recycle, or notes why that must wait.
void consider(const Transaction& tx, const Candidate& candidate, Turns& turns, bool checking) {
  Worker& worker = *candidate.worker;
  Pool& pool = *worker.pool;
  ++pool.arbitrated;
  if (!is_steady(worker)) return;  // it was a candidate twice over
  choose_for_trial(tx, candidate);
  if (const auto obstacle = find_obstacle(tx, candidate, turns, checking)) {
    worker.postponed = obstacle->why;
    return tx.wake_at(pool, obstacle->until);
  }
  if (candidate.rule && candidate.pressure == Pressure::none &&
      awaits_last_look(tx, worker, nullptr, *candidate.rule, *candidate.verdict)) {
    worker.postponed = waits_for_look;
    // It keeps its turn, so that those behind it are each looked at just before they go.
    if (worker.role != Role::master) ++turns.taken;
    return;
  }
  Cause cause = cause_of(candidate, worker, tx.now);
  if (worker.role == Role::forked && restart_master_instead(tx, worker, cause)) return;
  if (candidate.rule &&
      replace_helper_instead(tx, worker, *candidate.rule, *candidate.verdict, cause)) {
    worker.postponed = "a helper is being replaced, which may be enough";
    return;
  }
  if (candidate.source == Candidate::Source::host &&
      replace_grown_helper(tx, worker, grown_by(worker), cause)) {
    worker.blame.clear();
    worker.settled_size.reset();
    return tx.unsettle(worker);
  }
  if (lacks_remedy(worker)) return warn_of_no_remedy(tx, worker, cause);
  if (find_obstacle(tx, candidate.without_pressure(), turns, checking)) {
    cause.message += ", and grows too fast to wait any longer";
  }
  if (candidate.rule && candidate.urgency == Urgency::immediate) {
    count_short_life(tx, worker, candidate.due);
  }
  learn_from(tx, candidate);
  if (candidate.source == Candidate::Source::pool_limit) pool.recycled_for_total = true;
  open_gap(tx, pool);
  begin_recycle(tx, worker, cause);
  if (worker.role == Role::master) turns.replacing_master = true;
  if (worker.role != Role::master) ++turns.taken;
}

}  // namespace

void arbitrate(const Transaction& tx, Pool& pool) {
  pool.arbitrated = 0;
  if (tx.state.shutting_down) return;
  Turns turns = count_turns(pool);
  settle_pacing(tx, pool, turns.any());
  update_queue(tx, pool);
  const std::vector<Candidate> urgent = gather_urgent(tx, pool);
  const bool checking = advance_growth_checks(tx, urgent);
  for (const Candidate& candidate : urgent) consider(tx, candidate, turns, checking);

  for (const auto& [place, worker] : pool.queue) {
    const auto candidate = is_urgent(place) ? std::nullopt : own_candidacy(tx, *worker);
    if (!candidate) continue;
    consider(tx, *candidate, turns, checking);
    // A master needs no turn, so it may come after a fork that waits for one.
    if (is_steady(*worker) && worker->postponed == waits_its_turn && !pool.spec->profile) break;
  }
}

}  // namespace coppice::core
