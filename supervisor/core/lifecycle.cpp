#include "supervisor/core/lifecycle.h"

#include "supervisor/core/forks.h"
#include "supervisor/core/recycle.h"
#include "supervisor/core/slots.h"

namespace coppice::core {
namespace {

constexpr Duration kill_grace = 10s;
// What a crashed worker's descendants get, since its slot waits for them.
constexpr Duration leftover_grace = 1s;
// A worker may ask for any time at all, and the clock must not overflow.
constexpr Duration longest_extension = 24h * 365;

void kill_tree(const Turn& turn, Worker& worker) {
  enter(turn, worker, Phase::killing, turn.now + kill_grace);
  turn.emit(Kill{worker.id});
}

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

void drain(const Turn& turn, Worker& worker, Phase phase, Instant deadline) {
  enter(turn, worker, phase, deadline);
  worker.signalled = false;
  turn.emit(drain_of(worker));
}

void fail_to_start(const Turn& turn, Worker& worker, const std::string& why) {
  turn.report(worker, {.event = "start_failed", .message = why, .troubling = true});
  on_loss(turn, worker, why);
  if (!worker.running) return kill_tree(turn, worker);
  retire(turn, worker);
}

std::string describe_exit(const Worker& worker) {
  const Exit& exit = *worker.exit;
  if (worker.oom) return "was killed for lack of memory";
  if (exit.kind == Exit::Kind::unknown) return "has ended";
  if (exit.kind == Exit::Kind::exited) return fmt::format("exited with status {}", exit.code);
  if (exit.code == SIGSYS && worker.launched_as->launch.sandbox.filters()) {
    return "was killed by its seccomp filter (SIGSYS); set sandbox.on_deny = \"audit\" to learn "
           "the call, and add it to sandbox.allow";
  }
  return "was killed by " + format_signal(exit.code);
}

void report_exit(const Turn& turn, const Worker& worker) {
  const auto code_if = [&](Exit::Kind kind) {
    return worker.exit->kind == kind ? std::optional<double>{worker.exit->code} : std::nullopt;
  };
  const bool expected = leaves(worker.phase) || worker.role == Role::forked;
  turn.report(worker, {.event = "exit",
                       .message = describe_exit(worker),
                       .figures = {{"exit_code", code_if(Exit::Kind::exited)},
                                   {"signal", code_if(Exit::Kind::killed)}},
                       .troubling = !expected && worker.exit->status() != 0});
}

void remove_worker(const Turn& turn, Worker& worker) {
  const WorkerId id = turn.edit(worker).id;
  for (const Verdict& verdict : worker.verdicts) worker.pool->leak_growth -= verdict.growth;
  std::erase(slot_of(worker).workers, &worker);
  turn.emit(Forget{id});
  turn.state.workers.erase(id);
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

void out_of_memory(const Turn& turn, Worker& worker, std::optional<Bytes> peak) {
  if (std::exchange(turn.edit(worker).oom, true)) return;
  Pool& pool = turn.edit(*worker.pool);
  ++pool.ooms;
  worker.peak = std::max(worker.peak, peak.value_or(0));
  // The kernel does not say whose limit it was. A peak far below the worker's own rules that out.
  const bool own =
      worker.memory_max && (!pool.memory_max || worker.peak > *worker.memory_max * 9 / 10);
  const std::optional<Bytes> limit = own ? worker.memory_max : pool.memory_max;
  const std::string why =
      fmt::format("ran out of memory at a peak of {}, under {}", format_bytes(worker.peak),
                  limit ? fmt::format("its {} of {}", own ? "memory.max" : "memory.pool_max",
                                      format_bytes(*limit))
                        : "the host's own limit");
  turn.report(worker,
              {.event = "oom",
               .message = why,
               .figures = {{"limit_bytes", figure(limit)}, {"peak_bytes", figure(worker.peak)}},
               .troubling = true});
  if (worker.role == Role::forked) {
    on_fork_oom(turn, worker, why);
  } else {
    on_oom(turn, worker, why);
  }
  if (worker.phase < Phase::killing) kill_tree(turn, worker);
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

void handle(const Turn& turn, Worker& worker, const OomKilled& event) {
  out_of_memory(turn, worker, event.peak);
}

void handle(const Turn& turn, Worker& worker, const Exited& event) {
  if (worker.exit) return;
  turn.edit(worker).exit = event.exit;
  if (worker.running || worker.phase == Phase::starting) report_exit(turn, worker);
  if (worker.role == Role::forked) return;  // its descendants are its master's to see to

  // One that was called off before it ran has no status of its own.
  const bool called_off = !worker.running && worker.phase >= Phase::killing &&
                          slot_of(worker).state != Slot::State::finished;
  if (!called_off) record_exit(turn, worker);
  if (!leaves(worker.phase)) {
    on_loss(turn, worker, describe_exit(worker));
    const Duration timeout = worker.launched_as->stop.timeout;
    const bool awaited = is_wanted(*worker.pool, slot_of(worker));
    drain(turn, worker, Phase::draining,
          turn.now + (awaited ? std::min(timeout, leftover_grace) : timeout));
  } else if (worker.phase == Phase::draining &&
             worker.launched_as->stop.scope == StopSpec::Scope::main) {
    drain(turn, worker, Phase::draining, worker.deadline);
  }
}

void handle(const Turn& turn, Worker& worker, const Emptied& /*event*/) {
  handle(turn, worker, Exited{});
  if (worker.role == Role::forked) on_fork_gone(turn, worker);
  if (worker.role == Role::master) {
    for (Slot& slot : worker.pool->forks) {
      while (!slot.workers.empty()) remove_worker(turn, *slot.workers.back());
    }
    turn.edit(*worker.pool).forks.clear();
  }
  remove_worker(turn, worker);
}

void handle(const Turn& turn, Worker& worker, const Disowned& /*event*/) {
  if (worker.role != Role::forked || worker.exit || worker.phase >= Phase::killing) return;
  turn.report(worker, {.event = "exit",
                       .message = "no longer looks like a worker, and is left to its master",
                       .figures = {{"exit_code", std::nullopt}, {"signal", std::nullopt}}});
  on_fork_gone(turn, worker);
  remove_worker(turn, worker);
}

}  // namespace coppice::core
