#include "supervisor/core/workers/transitions.h"

#include "policy/values.h"
#include "supervisor/core/model/limits.h"

namespace coppice::core {

Worker& add_worker(const Transaction& tx, Pool& pool, int slot, Role role, PolicySerial policy) {
  const WorkerId id = ++tx.edit_supervisor().newest_worker;
  Worker& worker = tx.state.workers[id];
  worker.id = id;
  worker.pool_name = pool.name;
  worker.pool = &pool;
  worker.role = role;
  worker.slot = slot;
  worker.policy = policy;
  worker.launched_as =
      policy == pool.policy ? pool.spec : find_spec(*tx.state.policies.at(policy), pool.name);
  worker.born = tx.now;
  worker.memory_max = hard_limit(*pool.spec, role);
  return tx.edit(worker);
}

void remove_worker(const Transaction& tx, Worker& worker) {
  const WorkerId id = tx.edit(worker).id;
  for (const Verdict& verdict : worker.verdicts) worker.pool->growth -= verdict.growth;
  worker.pool->threads -= worker.readings.counts.threads.value_or(0);
  if (worker.place) worker.pool->queue.erase(*worker.place);
  if (recycle_cause(worker)) worker.pool->last_change = tx.now;
  with_slot(worker, [&](Occupancy& slot) { std::erase(slot.workers, &worker); });
  tx.emit(Forget{id});
  tx.state.workers.erase(id);
}

// The daemon ends a hook at its timeout. The margin is for an answer that never comes.
Instant hook_deadline(const Transaction& tx, const Worker& worker) {
  constexpr Duration hook_margin = 1s;
  return tx.now + worker.pool->spec->hooks.timeout + hook_margin;
}

bool begin_dump(const Transaction& tx, Worker& worker) {
  const Cause* cause = recycle_cause(worker);
  if (!cause || cause->reason == Reason::policy || worker.pool->spec->hooks.dump.empty()) {
    return false;
  }
  const std::optional<Bytes> room = room_for_dump(tx.state, worker);
  if (!room) {
    tx.warn(worker, "is stopped without its dump, as there is no memory to spare for one");
    return false;
  }
  tx.edit(worker).phase = Dumping{*cause, hook_deadline(tx, worker)};
  if (worker.memory_max) {
    worker.memory_max = std::max(*worker.memory_max, worker.readings.memory.value_or(0) + *room);
    tx.emit(Configure{worker.pool_name});
  }
  tx.emit(RunDumpHook{worker.id});
  return true;
}

Departure begin_departure(const Transaction& tx, const Worker& worker) {
  if (const Departure* under_way = departure_of(worker)) return *under_way;
  const Cause* cause = recycle_cause(worker);
  if (!cause) return {.cancelled = is_in<Spawning>(worker)};
  ++tx.edit(*worker.pool).recycles;
  return {.recycle = *cause};
}

void signal_to_stop(const Transaction& tx, Worker& worker, AskToStop how, Instant deadline) {
  tx.edit(worker).phase = Signalling{begin_departure(tx, worker), deadline};
  tx.emit(how);
}

void stop_worker(const Transaction& tx, Worker& worker, AskToStop how) {
  if (is_leaving(worker)) return;
  // With a process it gets the signal even while Spawning: the news of its exec may just be late.
  if (!worker.process) return kill_tree(tx, worker);
  signal_to_stop(tx, worker, how, tx.now + worker.launched_as->stop.timeout);
}

void warn_of_early_stop(const Transaction& tx, const Worker& worker, const std::string& why) {
  if (!awaits_idle(worker)) return tx.warn(worker, why);
  ++tx.edit(*worker.pool).forced_recycles;
  tx.report(worker, {.event = EventKind::warning,
                     .message = why + "; the recycle is forced, and may lose work",
                     .figures = {{"forced", 1}},
                     .is_warning = true});
}

void kill_tree(const Transaction& tx, Worker& worker) {
  constexpr Duration time_to_die = 10s;
  tx.edit(worker).phase = Killing{begin_departure(tx, worker), tx.now + time_to_die};
  tx.emit(Kill{worker.id});
}

std::string describe_exit(const Worker& worker) {
  const Exit& exit = *worker.exit;
  if (ran_out_of_memory(worker)) return "was killed for lack of memory";
  if (exit.kind == Exit::Kind::unknown) return "has ended";
  if (exit.kind == Exit::Kind::exited) return fmt::format("exited with status {}", exit.code);
  if (exit.code == SIGSYS && worker.launched_as->launch.sandbox.filters()) {
    return "was killed by its seccomp filter (SIGSYS); set sandbox.on_deny = \"audit\" to learn "
           "the call, and add it to sandbox.allow";
  }
  return "was killed by " + format_signal(exit.code);
}

void report_exit(const Transaction& tx, const Worker& worker, bool expected) {
  const auto code_if = [&](Exit::Kind kind) {
    return worker.exit->kind == kind ? std::optional<double>{worker.exit->code} : std::nullopt;
  };
  tx.report(worker, {.event = EventKind::exit,
                     .message = describe_exit(worker),
                     .figures = {{"exit_code", code_if(Exit::Kind::exited)},
                                 {"signal", code_if(Exit::Kind::killed)}},
                     .is_warning = !expected && worker.exit->status() != 0});
}

}  // namespace coppice::core
