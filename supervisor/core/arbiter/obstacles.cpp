#include "supervisor/core/arbiter/obstacles.h"

#include "supervisor/core/arbiter/futility.h"
#include "supervisor/core/arbiter/learning.h"
#include "supervisor/core/arbiter/pacing.h"
#include "supervisor/core/lifecycle/machines.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/pressure.h"

namespace coppice::core {
namespace {

std::optional<Obstacle> futility_obstacle(const Candidate& candidate, bool checking, Instant now) {
  const Worker& worker = *candidate.worker;
  const bool may_wait = !nears_hard_limit(worker) && candidate.pressure == Pressure::none;
  if (is_under_growth_check(worker, candidate.due) ||
      (checking && started_over_limit(worker, candidate.due) && may_wait)) {
    return Obstacle{"fresh workers are being watched, to tell a leak from a limit that is too low"};
  }
  if (!is_futile(worker, candidate.pressure, now)) return std::nullopt;
  return Obstacle{"fresh workers are over the limit too: it is too low",
                  worker.pool->futility.until};
}

// At most a quarter of the time until the worker is due is spent on waiting.
std::optional<Obstacle> busy_obstacle(const Candidate& candidate, Instant now) {
  const Worker& worker = *candidate.worker;
  const Cores cpu = worker.readings.cpu.value_or(0);
  if (!candidate.verdict || cpu < 0.05 || cpu <= worker.usual_cpu) return std::nullopt;
  const Duration wait =
      std::min(candidate.verdict->may_wait, (candidate.due - worker.due_since) / 4);
  if (now >= worker.due_since + wait) return std::nullopt;
  return Obstacle{"it is busier than usual, and there is time to wait for calm",
                  worker.due_since + wait};
}

bool has_turn(const Worker& worker, const Turns& turns, bool surges) {
  const RecycleSpec& recycle = worker.pool->spec->recycle;
  const int parallel = recycle.gap > 0s ? 1 : recycle.parallel;
  const int surge = machine_of(worker).surge_limit(worker);
  const int allowed = surge > 0 ? std::min(parallel, surge) : parallel;
  // Without room for a surge, it waits for the memory that those still draining will free.
  int under_way = turns.taken + (surges ? 0 : turns.draining);
  // A failing slot may never recover, and with no hard limit nothing else would end this wait.
  const std::optional<Bytes> limit = soft_limit(worker);
  if (limit && worker.readings.memory > 2 * *limit) under_way -= turns.failing;
  // A master takes its forks with it, so it does not wait for their recycles.
  return worker.role == Role::master || under_way < allowed;
}

}  // namespace

Turns count_turns(const Pool& pool) {
  Turns turns;
  if (master_of(pool)) {
    // The forks of a master that is leaving have no successors to wait for.
    for (const ForkSlot& slot : pool.forks) {
      turns.taken += is_recycling(slot) && !is_leaving(*owner_of(pool, slot)) ? 1 : 0;
    }
    turns.replacing_master = is_recycling(pool.slots.front());
    return turns;
  }
  for (const Slot& slot : active_slots(pool)) {
    turns.taken += slot.recycling ? 1 : 0;
    turns.failing += slot.recycling && is_failing(slot) && !has_serving_worker(slot) ? 1 : 0;
    turns.draining += !slot.recycling && is_recycling(slot) ? 1 : 0;
  }
  return turns;
}

std::optional<Obstacle> find_obstacle(const Transaction& tx, const Candidate& candidate,
                                      const Turns& turns, bool checking) {
  const Worker& worker = *candidate.worker;
  const Machine& machine = machine_of(worker);
  if (auto own = machine.obstacle(worker, candidate.pressure, tx.now)) return own;
  if (candidate.is_over_soft_limit()) {
    if (auto doubt = futility_obstacle(candidate, checking, tx.now)) return doubt;
  }
  const bool surges = machine.surge_limit(worker) > 0 && has_room_for_surge(tx.state, worker);
  // One that is unhealthy does not serve, and an operator may know better.
  if (!surges && !worker.requested && is_last_sound_worker(worker) && !may_run_out(worker)) {
    return Obstacle{"it is the last that serves, and the pool's other workers keep failing"};
  }
  if (candidate.pressure != Pressure::none) return std::nullopt;

  if (auto trial = trial_obstacle(tx.state, candidate)) return trial;
  if (auto wait = pacing_obstacle(tx, worker, turns.taken > 0)) return wait;
  if (auto busy = busy_obstacle(candidate, tx.now)) return busy;
  if (!has_turn(worker, turns, surges)) return Obstacle{waits_its_turn};
  if (with_slot(worker, [](const auto& slot) { return is_recycling(slot); })) {
    return Obstacle{"its slot's last recycle has not ended"};
  }
  // The last recycle may have freed the room for a surge, which the next readings will show.
  const Instant read_again = worker.pool->last_change + 2s;
  if (!surges && machine.surge_limit(worker) > 0 && tx.now < read_again) {
    return Obstacle{"there may soon be memory for a surge", read_again};
  }
  return std::nullopt;
}

}  // namespace coppice::core
