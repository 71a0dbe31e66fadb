#include "supervisor/daemon/hooks/hooks.h"

#include "supervisor/wire/event.h"

namespace coppice::daemon {
namespace {

constexpr std::size_t most_waiting_hooks = 1024;

HelperCommand hook_command(bool is_wrap, const Pool& pool, const Argv& command,
                           const core::Report& report, std::string line) {
  HelperCommand helper{.spec = pool.spec,
                       .command = command,
                       .slot = report.slot.value_or(0),
                       .env = {{"COPPICE_EVENT", std::string{wire::event_name(report)}}},
                       .input = std::move(line),
                       .logged = !is_wrap || pool.spec->log.file,
                       .output = STDERR_FILENO,
                       .timeout = pool.spec->hooks.timeout};
  if (report.pid) helper.env["COPPICE_PID"] = std::to_string(*report.pid);
  return helper;
}

}  // namespace

void Hooks::run_after_exit(const core::Report& report, const std::string& line) {
  const Pool* pool = find_pool(state_, report.pool);
  if (!pool || report.event != core::EventKind::exit || pool->spec->hooks.after_exit.empty())
    return;
  enqueue(pool->name, "after_exit",
          hook_command(is_wrap_, *pool, pool->spec->hooks.after_exit, report, line));
}

void Hooks::run_on_event(const Pool& pool, const core::Report& report, const std::string& line,
                         Environment env) {
  if (pool.spec->hooks.on_event.empty()) return;
  HelperCommand helper = hook_command(is_wrap_, pool, pool.spec->hooks.on_event, report, line);
  helper.env.merge(env);
  enqueue(pool.name, "on_event", std::move(helper));
}

void Hooks::enqueue(const std::string& pool, std::string_view name, HelperCommand helper) {
  Queue& queue = queues_[pool];
  if (queue.waiting.size() < most_waiting_hooks) {
    queue.waiting.emplace_back(name, std::move(helper));
    if (queue.waiting.size() == 1) run_first(pool);
  } else if (!std::exchange(queue.overflowed, true)) {
    report_failure(
        pool, name,
        fail("{} are waiting, so more are left out; make it quicker", most_waiting_hooks));
  }
}

void Hooks::run_first(const std::string& pool) {
  auto& [name, helper] = queues_.at(pool).waiting.front();
  helper.done = [this, pool, hook = name](const Result<>& outcome) {
    report_failure(pool, hook, outcome);
    queues_.at(pool).waiting.pop_front();
    if (!queues_.at(pool).waiting.empty()) return run_first(pool);
    queues_.erase(pool);
  };
  helpers_.run(std::move(helper));
}

void Hooks::run_before_recycle(const Worker& worker, core::EventKind event,
                               std::function<void(Result<>)> done) {
  run_on(worker, "before_recycle", worker.pool->spec->hooks.before_recycle, event, std::move(done));
}

void Hooks::run_dump(const Worker& worker, std::function<void(Result<>)> done) {
  run_on(worker, "dump", worker.pool->spec->hooks.dump, core::EventKind::recycle, std::move(done));
}

void Hooks::run_on(const Worker& worker, std::string_view name, const Argv& command,
                   core::EventKind event, std::function<void(Result<>)> done) {
  if (command.empty() || !worker.process) return done({});
  const core::Cause* cause = recycle_cause(worker);
  const core::Report report{
      .event = event,
      .message = name_of(worker) + " " + (cause ? cause->message : "is captured on request"),
      .pool = worker.pool_name,
      .slot = slot_number(worker),
      .pid = worker.process->pid,
      .reason = cause ? cause->reason : core::Reason::by_operator,
      .figures = {{"memory_bytes", worker.readings.memory}}};
  HelperCommand helper = hook_command(is_wrap_, *worker.pool, command, report,
                                      wire::event_line(report, std::chrono::system_clock::now()));
  helper.done = [this, pool = worker.pool_name, name,
                 done = std::move(done)](const Result<>& outcome) {
    report_failure(pool, name, outcome);
    done(outcome);
  };
  helpers_.run(std::move(helper));
}

void Hooks::report_failure(const std::string& pool, std::string_view name,
                           const Result<>& outcome) {
  if (outcome) return;
  inbox_.reports.push_back(
      {.event = core::EventKind::hook_failed,
       .message = fmt::format("the {} hook of {} failed: {}", name, pool, outcome.error().message),
       .pool = pool,
       .is_warning = true});
}

}  // namespace coppice::daemon
