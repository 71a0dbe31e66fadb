#include "supervisor/core/arbiter/futility.h"

#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/pressure.h"

namespace coppice::core {
namespace {

constexpr Duration shortest_pause = 10s;
constexpr Duration longest_pause = 10min;
constexpr Duration check_length = 1s;
constexpr int short_lives_before_long_check = 10;

std::string limit_too_low(const Pool& pool) {
  const MemorySpec& memory = pool.spec->memory;
  const Bytes fresh = pool.futility.fresh_size;
  if (memory.recycle_at && fresh > *memory.recycle_at) {
    return fmt::format(
        "fresh workers of {} use {}, above memory.recycle_at of {}: the limit is "
        "too low; raise it",
        pool.name, format_bytes(fresh), format_bytes(*memory.recycle_at));
  }
  if (memory.recycle_multiple && pool.over_since == never && !pool.spec->master.recycle_at) {
    return fmt::format(
        "fresh workers of {} use {}, above {:g} times its usual size; raise memory.recycle_at",
        pool.name, format_bytes(fresh), *memory.recycle_multiple);
  }
  if (pool.over_since != never && pool.spec->is_attached() && !memory.pool_recycle_at) {
    return fmt::format("{} is near the service's limit even with fresh workers; raise that",
                       pool.name);
  }
  if (pool.over_since != never && pool.left_behind) {
    return fmt::format("{} is above its limit for shared memory that was left behind", pool.name);
  }
  return fmt::format(
      "{} is above its limit even when freshly started: the limit is too low; "
      "raise {}",
      pool.name, pool.over_since != never ? "memory.pool_recycle_at" : "master.recycle_at");
}

// A master that is restarted for its forks takes their slots with it, and their counts.
int short_lives_in_slot(const Worker& worker) {
  return std::max(with_slot(worker, [](const auto& slot) { return slot.short_lives; }),
                  worker.pool->successor_missed ? 1 : 0);
}

// A program that is still loading when it counts as ready crosses the limit just as a leak does.
// After many short lives in a row, one worker may grow to twice the limit, to show which it is.
bool needs_long_check(const Worker& worker, Instant crossed) {
  return short_lives_in_slot(worker) >= short_lives_before_long_check &&
         !worker.pool->futility.leak_proven && crossed - worker.born < short_life;
}

}  // namespace

bool started_over_limit(const Worker& worker, Instant crossed) {
  const Duration loading = worker.role == Role::forked ? worker.pool->spec->recycle.settle : 0s;
  return crossed <= worker.ready + loading + 50ms;
}

bool is_under_growth_check(const Worker& worker, Instant crossed) {
  if (worker.growth_check.finished || !worker.readings.memory || !soft_limit(worker)) return false;
  const bool over_again = short_lives_in_slot(worker) > 0 && started_over_limit(worker, crossed);
  return over_again || needs_long_check(worker, crossed);
}

void advance_growth_check(const Transaction& tx, Worker& worker, Instant crossed) {
  if (!is_under_growth_check(worker, crossed)) return;
  GrowthCheck& check = worker.growth_check;
  const Bytes size = *worker.readings.memory;
  const Bytes limit = *soft_limit(worker);
  if (check.since == never) check = {tx.now, size};
  const Bytes growth = size - check.size;
  const Pressure pressure = pressure_on(tx.state, worker);
  const bool elapsed = worker.readings.at >= check.since + check_length;

  if (growth <= std::max(128 * kib, limit / 200)) {
    if (elapsed) pause_recycling(tx, *worker.pool, size);
    check.finished = elapsed;
  } else if (needs_long_check(worker, crossed)) {
    check.finished =
        size >= 2 * limit || nears_hard_limit(worker) || pressure == Pressure::critical;
    if (check.finished) tx.edit(*worker.pool).futility.leak_proven = true;
    if (elapsed && !check.finished) check = {tx.now, size};
  } else {
    check.finished =
        elapsed || growth > limit / 10 || nears_hard_limit(worker) || pressure != Pressure::none;
  }
}

void count_short_life(const Transaction& tx, const Worker& worker, Instant crossed) {
  const bool young = crossed - worker.born < short_life || started_over_limit(worker, crossed);
  with_slot(worker, [&](auto& slot) {
    tx.edit(*worker.pool, slot).short_lives = young ? slot.short_lives + 1 : 0;
  });
}

bool is_futile(const Worker& worker, Pressure pressure, Instant now) {
  const Futility& futility = worker.pool->futility;
  const Bytes size = worker.readings.memory.value_or(0);
  const Bytes fresh = futility.fresh_size;
  const bool in_danger = nears_hard_limit(worker) || pressure != Pressure::none;
  const bool outgrown = size > fresh * 5 / 4 || (size > fresh * 51 / 50 && in_danger);
  return !outgrown && now < futility.until;
}

bool is_no_larger_than_fresh(const Worker& worker) {
  const std::optional<Bytes> fresh = worker.pool->fresh_size;
  return !fresh || would_free(worker) <= *fresh * 11 / 10 + mib;
}

void pause_recycling(const Transaction& tx, Pool& pool, Bytes fresh_size) {
  Futility& futility = tx.edit(pool).futility;
  futility.fresh_size = fresh_size;
  if (tx.now < futility.until) return;
  if (tx.now > futility.until + longest_pause) futility.backoff = 0s;
  futility.backoff = std::clamp(2 * futility.backoff, shortest_pause, longest_pause);
  futility.until = tx.now + futility.backoff;
  tx.report(pool, {.event = EventKind::futile,
                   .message = fmt::format("{}. Recycling pauses for {}", limit_too_low(pool),
                                          format_duration(futility.backoff)),
                   .reason = Reason::memory_limit,
                   .figures = {{"delay_seconds", to_seconds(futility.backoff)}},
                   .is_warning = true});
}

std::optional<std::string> futility_note(const Pool& pool) {
  if (pool.futility.fresh_size == 0) return std::nullopt;
  const auto is_over = [](const Occupancy& slot) {
    const Worker* worker = occupant(slot);
    return worker && soft_limit(*worker) && worker->readings.memory > soft_limit(*worker);
  };
  const bool over = pool.over_since != never || std::ranges::any_of(pool.slots, is_over) ||
                    std::ranges::any_of(pool.forks, is_over);
  const bool recent = pool.readings.at < pool.futility.until + longest_pause;
  return over && recent ? std::optional{limit_too_low(pool)} : std::nullopt;
}

}  // namespace coppice::core
