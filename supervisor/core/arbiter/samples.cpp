#include "supervisor/core/arbiter/samples.h"

#include "supervisor/core/arbiter/host_memory.h"
#include "supervisor/core/arbiter/learning.h"
#include "supervisor/core/arbiter/obstacles.h"
#include "supervisor/core/arbiter/verdicts.h"
#include "supervisor/core/lifecycle/endings.h"
#include "supervisor/core/lifecycle/machines.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/pressure.h"

namespace coppice::core {
namespace {

// True if one that is not of a count has completed a span.
bool extend_histories(const Transaction& tx, Worker& worker) {
  bool grew = false;
  for (const auto& [measure, window] : worker.pool->needs.histories) {
    const std::optional<Amount> amount = worker.readings.of(measure);
    if (!amount || !is_worth_a_history(worker.histories, measure, *amount)) continue;
    History& history = worker.histories[measure];
    if (!history.add(tx.now, *amount, window)) continue;
    grew = grew || !is_count(measure);
    if (history.has_moved()) tx.state.unsaved.histories.insert(worker.id);
  }
  return grew;
}

// To cut these waits short loses work, so it is left until the last moment.
bool waits_to_save_work(const Worker& worker) { return is_in<AwaitingIdle, Dumping>(worker); }

bool must_stop_now(const State& state, const Worker& worker) {
  if (waits_to_save_work(worker)) return nears_hard_limit(worker);
  return may_run_out(worker) ||
         (pressure_on(state, worker) == Pressure::critical && !is_last_sound_worker(worker));
}

// A signal at a bad moment is better than the kernel's kill.
void hurry_recycle(const Transaction& tx, Worker& worker) {
  if (!recycle_cause(worker) || is_leaving(worker) || !must_stop_now(tx.state, worker)) return;
  warn_of_early_stop(
      tx, worker,
      fmt::format("is close to {}, and is stopped without more waiting{}",
                  worker.memory_max ? "its memory.max" : "the end of the host's memory",
                  is_in<Dumping>(worker) ? "; its dump will be incomplete" : ""));
  stop_now(tx, worker);
}

void hurry_recycles(const Transaction& tx, const Pool& pool) {
  const bool critical = pressure_on(pool) == Pressure::critical;
  if (!critical && !nears_hard_limit(pool)) return;
  for (Worker* worker : active_workers(pool)) {
    if (!recycle_cause(*worker) || is_leaving(*worker)) continue;
    const bool waits_longer = waits_to_save_work(*worker) || is_last_sound_worker(*worker);
    const bool grows = critical || waits_to_save_work(*worker);
    if (!grows || (waits_longer && !nears_hard_limit(pool))) continue;
    warn_of_early_stop(
        tx, *worker,
        fmt::format("is stopped without more waiting, as its pool is close to {}",
                    pool.spec->is_attached() ? "the service's limit" : "memory.pool_max"));
    stop_now(tx, *worker);
  }
}

// A reading includes swap, which the kernel allows each worker on top of its limit. With no limit
// on swap, all of the host's may be in it.
bool is_beyond(const State& state, Bytes size, std::optional<Bytes> limit, const Pool& pool,
               int workers) {
  if (!limit || pool.spec->is_attached()) return false;
  const std::optional<Bytes> swap_max = pool.spec->memory.swap_max;
  if (!swap_max) return size - *limit > state.host_swap;
  return (size - *limit) / std::max(workers, 1) > *swap_max;
}

}  // namespace

void handle(const Transaction& tx, Worker& worker, const Sampled& event) {
  if (worker.exit) return;
  follow_growth(worker, event.readings);
  const Readings earlier = std::exchange(worker.readings, event.readings);
  worker.readings.counts = earlier.counts;
  const std::optional<Bytes> before = earlier.memory;
  const std::optional<Bytes> memory = worker.readings.memory;
  if (worker.readings.cpu) worker.usual_cpu += (*worker.readings.cpu - worker.usual_cpu) / 32;

  const bool history_grew = extend_histories(tx, worker);
  if (memory) {
    follow_size(worker, tx.now);
    // This happens only where the kernel does not hold the limit, or misses some of the pages.
    if (is_beyond(tx.state, *memory, worker.memory_max, *worker.pool, 1)) {
      return out_of_memory(tx, worker, memory, {LimitHit::Kind::worker});
    }
    if (before && *memory > *before) hurry_recycle(tx, worker);
  }
  if (!is_serving(worker)) return;
  const bool fresh = worker.verdicts.empty() && tx.now - worker.ready < 1s;
  if (fresh && worker.role == Role::own && memory) worker.pool->fresh_size = memory;
  learn_from(tx, worker, history_grew);
  consult_rules(tx, worker, history_grew);
}

void handle(const Transaction& tx, Worker& worker, const Counted& event) {
  if (worker.exit) return;
  const Counts earlier = std::exchange(worker.readings.counts, event.counts);
  worker.pool->threads += event.counts.threads.value_or(0) - earlier.threads.value_or(0);
  if (is_serving(worker) && !worker.verdicts.empty()) consult_rules(tx, worker, false);
}

void handle(const Transaction& tx, const PoolSampled& event) {
  const auto found = tx.state.pools.find(event.pool);
  if (found == tx.state.pools.end()) return;
  Pool& pool = found->second;
  pool.readings = event.readings;
  if (!pool.readings.memory) return;
  const Bytes total = *pool.readings.memory;

  if (is_beyond(tx.state, total, pool.memory_max, pool, count_visible_slots(pool))) {
    Worker* largest = largest_of(visible_workers(pool));
    if (largest && !is_being_killed(*largest)) {
      out_of_memory(tx, *largest, std::nullopt, {LimitHit::Kind::pool});
    }
  }
  hurry_recycles(tx, pool);
  const std::optional<Bytes> limit = pool_soft_limit(pool);
  const bool over = limit && total > *limit;
  if (over || lags_hard_limit(pool) || pool.over_since != never) tx.unsettle_slots(pool);
  pool.over_since = over ? std::min(pool.over_since, tx.now) : never;
  // The total dips while a slot is empty, which does not show that the recycle has helped.
  const bool settled = !count_turns(pool).any() && tx.now > pool.last_change + 2s;
  if (!over && settled) pool.recycled_for_total = false;
}

void handle(const Transaction& tx, const LeftBehindFound& event) {
  const auto found = tx.state.pools.find(event.pool);
  if (found == tx.state.pools.end()) return;
  Pool& pool = found->second;
  if (std::exchange(pool.left_behind, event.memory) || !event.memory) return;
  tx.report(pool,
            {.event = EventKind::warning, .message = *left_behind_note(pool), .is_warning = true});
}

void handle(const Transaction& tx, Worker& worker, const Unhealthy& event) {
  worker.fails_checks = true;
  tx.unsettle(worker);
  if (!is_steady(worker) || worker.requested) return;
  tx.edit(worker).requested = Cause{Reason::health, event.message};
}

// When a shared database is down, every worker fails its checks. Those whose recycle has not begun
// by the time that it is back are kept.
void handle(const Transaction& tx, Worker& worker, const Recovered& /*event*/) {
  worker.fails_checks = false;
  if (worker.requested && worker.requested->reason == Reason::health) {
    tx.edit(worker).requested.reset();
  }
}

}  // namespace coppice::core
