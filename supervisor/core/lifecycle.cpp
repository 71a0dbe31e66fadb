#include "supervisor/core/lifecycle.h"

#include "supervisor/core/recycle.h"
#include "supervisor/core/slots.h"

namespace coppice::core {
namespace {

constexpr Duration kill_grace = 10s;
// A worker may ask for any time at all, and the clock must not overflow.
constexpr Duration longest_extension = 24h * 365;

Drain drain_of(const Worker& worker) {
  const PoolSpec& spec = *worker.launched_as;
  if (worker.role == Role::forked) {
    const bool waits = worker.phase == Phase::lingering;
    return {worker.id, spec.recycle.signal,
            waits ? Drain::Whom::first_process_when_idle : Drain::Whom::first_process};
  }
  // A master's own stop signal, such as Apache's WINCH, may mean nothing to what it leaves behind.
  if (worker.exit && worker.role == Role::master) {
    return {worker.id, SIGTERM, Drain::Whom::whole_tree};
  }
  const bool all = worker.exit || spec.stop.scope == StopSpec::Scope::tree;
  return {worker.id, spec.stop.signal, all ? Drain::Whom::whole_tree : Drain::Whom::first_process};
}

void fail_to_start(const Turn& turn, Worker& worker, const std::string& why) {
  turn.report(worker, {.event = "start_failed", .message = why, .troubling = true});
  on_loss(turn, worker, why);
  if (!worker.running) return kill_tree(turn, worker);
  retire(turn, worker);
}

}  // namespace

Worker& add_worker(const Turn& turn, Pool& pool, Slot& slot, Role role, PolicySerial policy) {
  const WorkerId id = ++turn.edit_supervisor().newest_worker;
  Worker& worker = turn.state.workers[id];
  worker.id = id;
  worker.pool_name = pool.name;
  worker.pool = &pool;
  worker.role = role;
  worker.slot = slot.index;
  worker.policy = policy;
  worker.launched_as =
      policy == pool.policy ? pool.spec : find_spec(*turn.state.policies.at(policy), pool.name);
  worker.born = turn.now;
  worker.memory_max = hard_limit(*pool.spec, role);
  slot.workers.push_back(&worker);
  return turn.edit(worker);
}

void enter(const Turn& turn, Worker& worker, Phase phase, Instant deadline) {
  if (worker.recycle && leaves(phase) && !leaves(worker.phase)) ++turn.edit(*worker.pool).recycles;
  turn.edit(worker).phase = phase;
  worker.deadline = deadline;
}

void kill_tree(const Turn& turn, Worker& worker) {
  enter(turn, worker, Phase::killing, turn.now + kill_grace);
  turn.emit(Kill{worker.id});
}

void drain(const Turn& turn, Worker& worker, Phase phase, Instant deadline) {
  enter(turn, worker, phase, deadline);
  worker.signalled = false;
  turn.emit(drain_of(worker));
}

void retire(const Turn& turn, Worker& worker) {
  if (leaves(worker.phase)) return;
  // One that has been released may be serving already, before the news of its exec has come.
  if (!worker.process) return kill_tree(turn, worker);
  drain(turn, worker, Phase::draining, turn.now + worker.launched_as->stop.timeout);
}

void retire_gently(const Turn& turn, Worker& worker) {
  const bool waits =
      worker.role == Role::forked && worker.launched_as->profile->idle != Profile::Idle::any_time;
  if (!waits) return retire(turn, worker);
  drain(turn, worker, Phase::lingering, turn.now + worker.pool->spec->recycle.idle_timeout);
}

// There is no default arm: a new phase does not compile until it has an answer here.
void on_deadline(const Turn& turn, Worker& worker) {
  const PoolSpec& spec = *worker.launched_as;
  switch (worker.phase) {
    case Phase::starting:
      if (worker.running && std::holds_alternative<AliveFor>(spec.start.ready)) {
        return handle(turn, worker, BecameReady{});
      }
      return fail_to_start(
          turn, worker,
          fmt::format("was not ready after {}; check start.ready, or raise start.timeout",
                      format_duration(turn.now - worker.born)));
    case Phase::dumping: return replace(turn, worker);
    case Phase::outgoing: return retire_gently(turn, worker);  // its master forked no extra
    case Phase::lingering:
      turn.report(worker, {.event = "warning",
                           .message = "had no idle moment within recycle.idle_timeout, and is "
                                      "signalled while busy",
                           .troubling = true});
      return retire(turn, worker);
    case Phase::draining:
      turn.report(worker,
                  {.event = "kill",
                   .message = worker.exit ? "left processes behind, which are now killed"
                                          : "did not stop within stop.timeout, and is killed",
                   .troubling = true});
      return kill_tree(turn, worker);
    case Phase::killing: {
      const std::string why = "has outlived SIGKILL; look for a hung disk or network mount";
      enter(turn, worker, Phase::stuck, never);
      turn.report(worker, {.event = "stuck", .message = why, .troubling = true});
      return;
    }
    case Phase::serving:
    case Phase::stuck: return;
  }
}

void resume(const Turn& turn, Worker& worker, bool seen_running) {
  switch (worker.phase) {
    case Phase::starting:
      // One that never got through its gate has done nothing, and its slot is not to blame.
      if (worker.running || seen_running) return handle(turn, worker, Launched{});
      return kill_tree(turn, worker);
    case Phase::dumping: return replace(turn, worker);
    case Phase::lingering:
    case Phase::draining:
      if (!worker.signalled) turn.emit(drain_of(worker));
      return;
    case Phase::killing:
    case Phase::stuck: return turn.emit(Kill{worker.id});
    case Phase::serving:
    case Phase::outgoing: return;
  }
}

void handle(const Turn& turn, Worker& worker, const Spawned& event) {
  if (worker.process) return;
  turn.edit(worker).process = event.process;
  if (worker.phase == Phase::starting) turn.emit(Release{worker.id});
}

void handle(const Turn& turn, Worker& worker, const Launched& /*event*/) {
  if (worker.running || worker.phase != Phase::starting) return;
  turn.edit(worker).running = true;
  if (const auto* alive = std::get_if<AliveFor>(&worker.launched_as->start.ready)) {
    worker.deadline = turn.now + alive->time;
  }
  turn.report(worker, {.event = "start", .message = "started"});
}

void handle(const Turn& turn, Worker& worker, const LaunchFailed& event) {
  if (worker.phase != Phase::starting) return;
  fail_to_start(turn, worker, "could not be started: " + event.message);
}

void handle(const Turn& turn, Worker& worker, const BecameReady& /*event*/) {
  if (worker.phase != Phase::starting || !worker.process) return;
  handle(turn, worker, Launched{});  // its first message can overtake the news of its exec
  enter(turn, worker, Phase::serving, never);
  worker.ready = turn.now;
  const Duration took = turn.now - worker.born;
  turn.report(worker, {.event = "ready",
                       .message = "is ready after " + format_duration(took),
                       .figures = {{"start_seconds", to_seconds(took)}}});
  on_ready(turn, worker);
}

void handle(const Turn& turn, Worker& worker, const AskedForTime& event) {
  // With AliveFor, the deadline of a start is the moment of its success.
  const bool awaited = worker.phase == Phase::starting &&
                       !std::holds_alternative<AliveFor>(worker.launched_as->start.ready);
  if (!awaited && worker.phase != Phase::draining) return;
  const Instant asked = turn.now + std::min(event.time, longest_extension);
  if (asked > worker.deadline) turn.edit(worker).deadline = asked;
}

void handle(const Turn& turn, Worker& worker, const SetStatus& event) {
  if (worker.status_text != event.text) turn.edit(worker).status_text = event.text;
}

void handle(const Turn& turn, Worker& worker, const Succeeded& event) {
  if (worker.exit || worker.process == event.heir) return;
  turn.edit(worker).process = event.heir;
  turn.report(worker, {.event = "start",
                       .message = fmt::format("has handed over to process {}", event.heir.pid)});
}

void handle(const Turn& turn, Worker& worker, const Signalled& /*event*/) {
  if (worker.phase == Phase::lingering) {
    enter(turn, worker, Phase::draining, turn.now + worker.launched_as->stop.timeout);
  }
  if (worker.phase == Phase::draining) turn.edit(worker).signalled = true;
}

}  // namespace coppice::core
