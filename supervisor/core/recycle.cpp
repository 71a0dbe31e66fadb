#include "supervisor/core/recycle.h"

#include "supervisor/core/lifecycle.h"

namespace coppice::core {
namespace {

// The hook's own timer ends it. This one covers an answer that never comes.
constexpr Duration hook_margin = 1s;

bool has_room_for_surge(const State& state, const Worker& worker) {
  const Pool& pool = *worker.pool;
  const Bytes needed = pool.fresh_size.value_or(would_free(worker) / 2) * 5 / 4;
  if (state.spare_memory && needed > *state.spare_memory) return false;
  return !pool.memory_max || pool.vitals.memory.value_or(0) + needed <= *pool.memory_max;
}

}  // namespace

bool may_surge(const Worker& worker) {
  const PoolSpec& spec = *worker.pool->spec;
  if (spec.recycle.surge == 0) return false;
  if (worker.role != Role::forked) return worker.role == Role::own && !spec.profile;
  return worker.launched_as->profile->surge && is_serving(worker.pool->slots.front());
}

void begin_recycle(const Turn& turn, Worker& worker, Cause cause) {
  Slot& slot = turn.edit(*worker.pool, slot_of(worker));
  slot.recycling = true;
  slot.newest_at_recycle = turn.state.newest_worker;
  turn.report(worker, {.event = "recycle",
                       .message = cause.message,
                       .reason = cause.reason,
                       .figures = {{"memory_bytes", figure(worker.vitals.memory)}}});
  turn.edit(worker).recycle = std::move(cause);

  const HooksSpec& hooks = worker.pool->spec->hooks;
  if (hooks.before_recycle.empty()) return replace(turn, worker);
  enter(turn, worker, Phase::dumping, turn.now + hooks.timeout + hook_margin);
  turn.emit(Dump{worker.id});
}

void replace(const Turn& turn, Worker& worker) {
  if (!may_surge(worker)) return retire_gently(turn, worker);
  if (!has_room_for_surge(turn.state, worker)) {
    turn.report(worker,
                {.event = "warning",
                 .message = "is stopped first, as there is no memory to spare for a surge"});
    return retire_gently(turn, worker);
  }
  // Our own replacement has a deadline of its own. A master's has none.
  if (worker.role == Role::own) return enter(turn, worker, Phase::outgoing, never);
  const Profile& profile = *worker.launched_as->profile;
  enter(turn, worker, Phase::outgoing, turn.now + profile.successor_timeout);
  turn.edit(*worker.pool, slot_of(worker)).surged = true;
  turn.emit(Nudge{worker.master, profile.surge->grow});
}

void abandon_recycle(const Turn& turn, Worker& worker, const std::string& why) {
  turn.report(worker, {.event = "recycle_failed",
                       .message = "stays, because its replacement " + why,
                       .reason = worker.recycle->reason,
                       .troubling = true});
  enter(turn, worker, Phase::serving, never);
  worker.recycle.reset();
  if (worker.order && worker.order->reason == Reason::by_operator) worker.order.reset();
}

void end_recycle(const Turn& turn, Pool& pool, Slot& slot) {
  turn.edit(pool, slot).recycling = false;
  pool.last_recycle_ended = turn.now;
}

void handle(const Turn& turn, Worker& worker, const HookEnded& /*event*/) {
  if (worker.phase == Phase::dumping) replace(turn, worker);
}

void handle(const Turn& turn, Worker& worker, const Unhealthy& event) {
  if (worker.phase != Phase::serving || worker.order) return;
  turn.edit(worker).order = Cause{Reason::health, event.message};
}

// An outage of what they all depend on fails every worker's checks. Those that are still waiting
// their turn when it ends need not be replaced.
void handle(const Turn& turn, Worker& worker, const Recovered& /*event*/) {
  if (worker.order && worker.order->reason == Reason::health) turn.edit(worker).order.reset();
}

}  // namespace coppice::core
