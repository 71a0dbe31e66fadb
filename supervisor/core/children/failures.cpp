#include "supervisor/core/children/failures.h"

#include "supervisor/core/model/masters.h"
#include "supervisor/core/replies/pending.h"

namespace coppice::core {
namespace {

constexpr Duration shortest_backoff = 100ms;
constexpr Duration longest_backoff = 30s;

void back_off(const Transaction& tx, const Worker& worker, Slot& slot, bool is_retried) {
  const bool was_ready = worker.ready != never;
  if (was_ready && tx.now - worker.ready >= good_run) {
    slot.next_backoff = 0s;
    slot.failures = 0;
  }
  const Duration delay =
      was_ready ? slot.next_backoff : std::max(slot.next_backoff, shortest_backoff);
  ++slot.failures;
  slot.next_backoff = std::clamp(2 * delay, shortest_backoff, longest_backoff);
  slot.state = delay > 0s ? Slot::State::backoff : Slot::State::open;
  slot.until = tx.now + delay;
  if (delay == 0s || !is_retried) return;
  tx.report(worker, {.event = EventKind::backoff,
                     .message = "will be tried again in " + format_duration(delay),
                     .figures = {{"delay_seconds", to_seconds(delay)}}});
}

// Broken code and a second master that is refused look the same, so only an operator can tell.
std::string advice_on_overlap(const Worker& child) {
  if (!is_on_trial(child) || child.fork_history.early_exits > 0 || !forks_of(child).empty()) {
    return "";
  }
  const std::string& exclusive = predecessor_of(child)->exclusive;
  return fmt::format(" (if two masters cannot run at once{}, set master.overlap = false)",
                     exclusive.empty() ? "" : ", as the old one " + exclusive);
}

// Its replacement has failed, so it stays.
void abandon_recycle(const Transaction& tx, Worker& worker, const std::string& why) {
  tx.report(worker, {.event = EventKind::recycle_failed,
                     .message = "stays, because its replacement " + why,
                     .reason = recycle_cause(worker)->reason,
                     .is_warning = true});
  tx.edit(worker).phase = Serving{};
  worker.blame.clear();
  if (worker.requested && worker.requested->reason == Reason::by_operator) worker.requested.reset();
}

}  // namespace

void halt_roll(const Transaction& tx, Pool& pool, const std::string& why) {
  tx.edit(pool).roll_halted = true;
  pool.canary.reset();
  tx.unsettle_slots(pool);  // their workers leave the queue
  tx.report(pool, {.event = EventKind::warning,
                   .message = fmt::format("{}. The roll has stopped, and {} keeps to its earlier "
                                          "command until the next reload",
                                          why, pool.name),
                   .reason = Reason::policy,
                   .is_warning = true});
}

bool is_new_in_a_roll(const Worker& child) {
  const Pool& pool = *child.pool;
  return pool.fallback != 0 && !pool.roll_halted && !is_stale(child);
}

Slot& slot_of(const Worker& child) {
  return child.pool->slots.at(static_cast<std::size_t>(child.slot));
}

Worker* other_in_slot(const Worker& child) {
  for (Worker* other : slot_of(child).workers) {
    if (other != &child && !is_leaving(*other)) return other;
  }
  return nullptr;
}

void on_failure(const Transaction& tx, Worker& child, const std::string& why) {
  Pool& pool = *child.pool;
  Slot& slot = tx.edit(pool, slot_of(child));
  if (!is_wanted(pool, slot)) return;
  const bool succeeded = child.exit && has_succeeded(pool, slot);
  if (!succeeded) ++pool.crashes;

  Worker* other = other_in_slot(child);
  if (other && other->id > child.id) return;  // it has a replacement already

  const std::string advice = advice_on_overlap(child);
  slot.reason = name_of(child) + " " + why + advice;
  const PoolSpec::Restart restart = pool.spec->restart;
  const bool ends = !other && (restart == PoolSpec::Restart::never ||
                               (restart == PoolSpec::Restart::on_failure && succeeded));
  if (!(ends && succeeded)) {
    const bool halts = is_new_in_a_roll(child);
    if (halts) halt_roll(tx, pool, slot.reason);
    const bool undoes_recycle = other && recycle_cause(*other);
    if (halts || ends || undoes_recycle || !has_come_up(child)) {
      fail_requests(tx, pool, slot.index, slot.recycling || undoes_recycle, slot.reason);
    }
    if (halts && !other) return;  // the old command takes the slot back at once
  }
  if (ends) {
    slot.state = Slot::State::finished;
    slot.last_exit = child.exit;
    return;
  }
  const Cause* cause = other ? recycle_cause(*other) : nullptr;
  const bool is_retried =
      !cause || (cause->reason != Reason::by_operator && cause->reason != Reason::policy);
  if (cause) abandon_recycle(tx, *other, why + advice);
  back_off(tx, child, slot, is_retried);
}

void on_child_oom(const Transaction& tx, Worker& child, const std::string& why) {
  Pool& pool = *child.pool;
  Slot& slot = slot_of(child);
  const Worker* other = other_in_slot(child);
  const bool covered = other && is_serving(*other);
  if (pool.spec->memory.on_oom == MemorySpec::OnOom::hold && !covered && is_wanted(pool, slot)) {
    hold(tx, child, slot, why);
    if (is_new_in_a_roll(child)) halt_roll(tx, pool, name_of(child) + " " + why);
  } else if (!is_leaving(child)) {
    on_failure(tx, child, why);
  }
}

void hold(const Transaction& tx, const Worker& worker, Slot& slot, const std::string& why) {
  Pool& pool = *worker.pool;
  const std::optional<int> index =
      worker.role == Role::own ? std::optional{slot.index} : std::nullopt;
  const std::string message = fmt::format("{}; it is held until `coppice start {}`", why,
                                          name_of(Target{pool.name, index}));
  tx.edit(pool, slot).state = Slot::State::held;
  slot.reason = name_of(worker) + " " + message;
  tx.report(worker, {.event = EventKind::hold, .message = message, .is_warning = true});
  fail_requests(tx, pool, slot.index, slot.recycling, slot.reason);
}

}  // namespace coppice::core
