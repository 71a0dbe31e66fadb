#include "supervisor/core/endings.h"

#include "supervisor/core/forks.h"
#include "supervisor/core/lifecycle.h"
#include "supervisor/core/slots.h"

namespace coppice::core {
namespace {

// What a crashed worker's descendants get, since its slot waits for them.
constexpr Duration leftover_grace = 1s;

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
