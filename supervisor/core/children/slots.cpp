#include "supervisor/core/children/slots.h"

#include "supervisor/core/children/failures.h"
#include "supervisor/core/children/service.h"
#include "supervisor/core/children/stop.h"

namespace coppice::core {
namespace {

bool must_outlast_others(const State& state, const Pool& pool) {
  return std::ranges::any_of(
      pool.dependents, [&](const std::string& name) { return !has_stopped(state.pools.at(name)); });
}

int count_starting(const Pool& pool) {
  return static_cast<int>(std::ranges::count_if(active_slots(pool), [](const Slot& slot) {
    return !slot.workers.empty() && is_starting(*slot.workers.back());
  }));
}

bool needs_worker(const Slot& slot) {
  if (slot.state != Slot::State::open) return false;
  const Worker* staying = sole_staying_worker(slot);
  return slot.workers.empty() || (staying && is_in<AwaitingReplacement>(*staying));
}

// A recycle ends when the old worker has gone, or has had the time that most need for that.
void end_recycle_if_done(const Transaction& tx, Pool& pool, Slot& slot) {
  constexpr Duration usual_drain = 2s;
  const Worker* staying = sole_staying_worker(slot);
  if (!slot.recycling || !staying || !is_steady(*staying)) return;
  if (slot.workers.size() > 1 && tx.now < staying->ready + usual_drain) {
    return tx.wake_at(pool, staying->ready + usual_drain);
  }
  tx.edit(pool, slot).recycling = false;
  pool.last_change = tx.now;
}

void launch_worker(const Transaction& tx, Pool& pool, Slot& slot) {
  const PolicySerial policy = pool.roll_halted ? pool.fallback : pool.policy;
  const Role role = pool.spec->profile ? Role::master : Role::own;
  Worker& worker = add_worker(tx, pool, slot.index, role, policy);
  worker.phase = Spawning{tx.now + worker.launched_as->start.timeout};
  slot.workers.push_back(&worker);
  tx.emit(Spawn{worker.id});
}

// Left from before the pool gained or lost a master.
bool holds_other_kind(const Pool& pool, const Slot& slot) {
  return !slot.workers.empty() &&
         (slot.workers.front()->role == Role::master) != (pool.spec->profile != nullptr);
}

// next_backoff is kept, since the serving worker may be an old one whose replacements keep failing.
void clear_failures(const Transaction& tx, Pool& pool, Slot& slot) {
  if (slot.failures == 0 || slot.state != Slot::State::open || !has_serving_worker(slot)) return;
  const Instant proven = occupant(slot)->ready + good_run;
  tx.wake_at(pool, proven);
  if (tx.now >= proven) tx.edit(pool, slot).failures = 0;
}

void end_if_essential(const Transaction& tx, const Pool& pool) {
  if (!pool.spec->essential || pool.slots.empty() || tx.state.shutting_down) return;
  if (!is_vacant(pool)) return;
  int status = 0;
  for (const Slot& slot : pool.slots) {
    if (slot.state != Slot::State::finished) return;
    if (status == 0) status = slot.last_exit.value_or(Exit{}).status();
  }
  tx.edit_supervisor().exit_status = status;
  tx.report(pool, {.event = EventKind::shutdown,
                   .message = fmt::format("{} is essential, and has ended with status {}",
                                          pool.name, status)});
  begin_shutdown(tx);
}

}  // namespace

void resize(const Transaction& tx, Pool& pool, int size, Slot::State new_slots) {
  for (int index = pool.size; index < size; ++index) {
    if (index == std::ssize(pool.slots)) pool.slots.emplace_back().index = index;
    Slot& slot = pool.slots.at(static_cast<std::size_t>(index));
    reopen(tx, pool, slot);
    slot.state = new_slots;
  }
  tx.edit(pool).size = size;
  tx.unsettle_slots(pool);
}

void reopen(const Transaction& tx, Pool& pool, Slot& slot) {
  tx.edit(pool, slot).state = Slot::State::open;
  slot.next_backoff = 0s;
  slot.failures = 0;
  slot.reason.clear();
}

void empty_slot(const Transaction& tx, Pool& pool, Slot& slot) {
  if (slot.index == 0) detach(tx, pool);
  for (Worker* worker : slot.workers) stop_child(tx, *worker);
  if (slot.recycling) tx.edit(pool, slot).recycling = false;
}

void settle_slots(const Transaction& tx, Pool& pool) {
  const bool closing = tx.state.shutting_down;
  if (closing && must_outlast_others(tx.state, pool)) return;

  const bool any_wanted =
      std::ranges::any_of(pool.slots, [&](const Slot& slot) { return is_wanted(pool, slot); });
  const bool may_run =
      any_wanted && (pool.dependencies_met || awaited_pool(tx.state, pool) == nullptr);
  if (may_run != pool.dependencies_met) tx.edit(pool).dependencies_met = may_run;

  int may_start = pool.spec->start.parallel.value_or(max_workers) - count_starting(pool);
  const auto other_kind = [&](const Slot& slot) { return holds_other_kind(pool, slot); };
  if (pool.spec->is_attached() || std::ranges::any_of(active_slots(pool), other_kind))
    may_start = 0;
  for (Slot& slot : active_slots(pool)) {
    if (closing || !is_wanted(pool, slot)) {
      empty_slot(tx, pool, slot);
      continue;
    }
    if (slot.state == Slot::State::backoff) {
      tx.wake_at(pool, slot.until);
      if (tx.now >= slot.until) tx.edit(pool, slot).state = Slot::State::open;
    }
    end_recycle_if_done(tx, pool, slot);
    clear_failures(tx, pool, slot);
    if (may_run && needs_worker(slot) && may_start-- > 0) launch_worker(tx, pool, slot);
  }
  while (std::ssize(pool.slots) > pool.size && pool.slots.back().workers.empty()) {
    pool.active.erase(pool.slots.back().index);
    tx.edit(pool).slots.pop_back();
  }
  end_if_essential(tx, pool);
}

void begin_shutdown(const Transaction& tx) {
  tx.edit_supervisor().shutting_down = true;
  for (auto& [name, pool] : tx.state.pools) tx.unsettle_slots(pool);
  tx.unsettle_supervisor();
}

}  // namespace coppice::core
