#include "supervisor/core/children/service.h"

#include "supervisor/core/children/child.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/core/replies/pending.h"
#include "supervisor/core/workers/transitions.h"

namespace coppice::core {
namespace {

Worker* service_of(const Pool& pool) {
  if (pool.slots.empty() || pool.slots.front().workers.empty()) return nullptr;
  Worker* worker = pool.slots.front().workers.front();
  return is_service(*worker) ? worker : nullptr;
}

std::optional<Obstacle> service_obstacle(const Worker& service, Pressure /*any*/, Instant now) {
  const Pool& pool = *service.pool;
  if (pool.service_facts.runs_command) return Obstacle{"recycle.command is running"};
  const bool is_asked = service.requested && service.requested->reason == Reason::by_operator;
  if (is_asked || now >= pool.service.next_command) return std::nullopt;
  return Obstacle{"recycle.command ran only a short while ago", pool.service.next_command};
}

// Each pause is twice the last, in case the command does not help or the limit is too low.
void run_recycle_command(const Transaction& tx, Worker& service, const Cause& /*cause*/) {
  Pool& pool = tx.edit(*service.pool);
  tx.edit(service).phase = Serving{};
  service.requested.reset();
  service.blame.clear();
  if (pool.spec->recycle.command.empty()) return;  // a reload has taken it out
  ServiceRecord& record = pool.service;
  if (tx.now > record.next_command + record.pause) record.pause = 0s;
  record.pause = std::clamp<Duration>(2 * record.pause, 1min, 1h);
  record.next_command = tx.now + record.pause;
  pool.service_facts.runs_command = true;
  tx.emit(RunCommand{pool.name});
}

void on_service_exit(const Transaction& tx, Worker& service) {
  tx.report(service, {.event = EventKind::exit,
                      .message = "has ended",
                      .figures = {{"exit_code", std::nullopt}, {"signal", std::nullopt}},
                      .is_warning = !service.pool->service_facts.runs_command});
}

void on_service_gone(const Transaction& tx, Worker& service) {
  child_machine.on_gone(tx, service);
  Pool& pool = tx.edit(*service.pool);
  pool.successor_missed = false;
  pool.last_change = tx.now;
  pool.over_since = never;
}

void take_in(const Transaction& tx, Pool& pool, const ServiceFound& found) {
  if (const Worker* known = service_of(pool); known && known->process == found.process) return;
  detach(tx, pool);
  Slot& slot = pool.slots.front();
  // The workers that the pool had before it was attached may still be leaving.
  if (!is_vacant(pool) || !is_wanted(pool, slot)) return;
  tx.edit(pool, slot).reason.clear();
  pool.service.last = found.process;
  Worker& service =
      add_worker(tx, pool, slot.index, pool.spec->profile ? Role::master : Role::own, pool.policy);
  service.process = found.process;
  service.born = service.ready = std::min(found.born, tx.now);
  service.phase = Serving{};
  slot.workers.push_back(&service);
  tx.emit(Attach{service.id});
  tx.report(service, {.event = EventKind::attach,
                      .message = fmt::format("is attached by {}, and has run for {}",
                                             pool.spec->launch.attach->text(),
                                             format_duration(tx.now - service.born))});
}

void take_in(const Transaction& tx, Pool& pool, const ServiceAbsent& absent) {
  Slot& slot = pool.slots.front();
  if (service_of(pool) || slot.reason == absent.why) return;
  tx.edit(pool, slot).reason = absent.why;
  tx.report(pool, {.event = EventKind::warning,
                   .message = fmt::format("{} waits: {}", pool.name, absent.why),
                   .is_warning = !pool.service_facts.runs_command});
}

void take_in(const Transaction& tx, Pool& pool, const ServiceSampled& sampled) {
  pool.service_facts.limit = sampled.limit;
  if (std::exchange(pool.service_facts.may_signal, sampled.may_signal) != sampled.may_signal) {
    tx.unsettle(pool);
  }
  const std::optional<Bytes> own = sampled.is_its_own ? sampled.limit : std::nullopt;
  if (own == pool.memory_max) return;
  tx.edit(pool).memory_max = own;
}

void take_in(const Transaction& tx, Pool& pool, const ServiceOomKilled& killed) {
  ++tx.edit(pool).ooms;
  const std::optional<Bytes> limit = pool.memory_max;
  std::string message =
      killed.is_sure
          ? fmt::format("the kernel has killed a process in the cgroup of {} for lack of memory",
                        pool.name)
          : fmt::format(
                "{} has probably run out of memory: it ended just as the kernel killed a process "
                "for that",
                pool.name);
  if (limit) message += "; the service's limit is " + format_bytes(*limit);
  tx.report(pool, {.event = EventKind::oom,
                   .message = std::move(message),
                   .figures = {{"limit_bytes", as_number(limit)}, {"peak_bytes", std::nullopt}},
                   .is_warning = true});
}

void take_in(const Transaction& tx, Pool& pool, const CommandEnded& ended) {
  tx.edit(pool).service_facts.runs_command = false;
  tx.unsettle_slots(pool);
  if (ended.failure.empty()) {
    ++pool.recycles;
    return;
  }
  const std::string why =
      fmt::format("the recycle.command of {} failed: {}", pool.name, ended.failure);
  tx.report(pool, {.event = EventKind::recycle_failed, .message = why, .is_warning = true});
  fail_requests(tx, pool, 0, true, why);
}

}  // namespace

// It has no replacement and no stop signal, and Coppice holds it to no hard limit.
const Machine service_machine{.obstacle = service_obstacle,
                              .surge_limit = [](const Worker&) { return 0; },
                              .open_recycle = [](const Transaction&, Worker&) {},
                              .stop_gently = run_recycle_command,
                              .on_exit = on_service_exit,
                              .on_gone = on_service_gone};

void handle(const Transaction& tx, const ServiceEvent& event) {
  const auto found = tx.state.pools.find(event.pool);
  if (found == tx.state.pools.end() || tx.state.shutting_down) return;
  Pool& pool = found->second;
  if (pool.spec->launch.attach != event.attach || pool.slots.empty()) return;
  std::visit([&](const auto& news) { take_in(tx, pool, news); }, event.news);
}

void detach(const Transaction& tx, Pool& pool) {
  Worker* service = service_of(pool);
  if (!service) return;
  on_service_gone(tx, *service);
  remove_worker(tx, *service);
}

bool lacks_remedy(const Worker& worker) {
  return is_service(worker) && worker.pool->spec->recycle.command.empty();
}

void warn_of_no_remedy(const Transaction& tx, Worker& worker, const Cause& cause) {
  worker.postponed = "it is attached, and there is no recycle.command";
  if (tx.now < std::exchange(worker.quiet_until, tx.now + 10min)) return;
  tx.report(
      worker,
      {.event = EventKind::warning,
       .message =
           cause.message +
           ". Coppice does not restart it; do so, or name a command for that in recycle.command",
       .reason = cause.reason,
       .figures = {{"memory_bytes", as_number(worker.readings.memory)}},
       .is_warning = true});
}

Result<> check_attached_request(const Pool& pool, Verb verb, const Target& target) {
  if (verb == Verb::wait || verb == Verb::reload) return {};
  const std::string service = pool.spec->launch.attach->text();
  if (verb != Verb::recycle) {
    return fail(Fault::invalid, "{} is attached to {}; ask whatever runs that", pool.name, service);
  }
  if (!pool.spec->enforce) {
    return fail(Fault::invalid, "{} is only watched; pass --enforce, or set enforce = true",
                pool.name);
  }
  const bool is_whole = names_master(target) || !pool.spec->profile;
  if (is_whole && pool.spec->recycle.command.empty()) {
    return fail(Fault::invalid,
                "Coppice does not restart {}; name a command for that in recycle.command", service);
  }
  if (!service_of(pool))
    return fail("{} is not running; see `coppice status {}`", service, pool.name);
  if (is_whole || pool.service_facts.may_signal) return {};
  return fail(Fault::denied,
              "Coppice may not signal the workers of {}; run it as root, or as their user",
              pool.name);
}

}  // namespace coppice::core
