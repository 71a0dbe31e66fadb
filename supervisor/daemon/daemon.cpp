#include "supervisor/daemon/daemon.h"

#include <sys/signalfd.h>

#include "supervisor/base/overloaded.h"
#include "supervisor/daemon/control/upgrade.h"
#include "supervisor/daemon/launch/adoption.h"
#include "supervisor/daemon/processes/signals.h"
#include "supervisor/daemon/state/files.h"
#include "supervisor/os/host/shell.h"
#include "supervisor/wire/event.h"

namespace coppice::daemon {
namespace {

constexpr Duration time_for_last_writes = 5s;

// Of several workers, the first that failed.
Exit wrap_exit(const core::State& state, const keeper::InitSettings& wrapping) {
  for (const core::Slot& slot : state.pools.begin()->second.slots) {
    const bool began = slot.last_exit || slot.state == core::Slot::State::finished;
    const Exit exit = began ? slot.last_exit.value_or(Exit{}) : Exit{Exit::Kind::killed, SIGTERM};
    if (exit.kind == Exit::Kind::unknown) return {Exit::Kind::exited, os::own_failure};
    if (const Exit own = wrapping.own_exit(exit); own.status() != 0) return own;
  }
  return {Exit::Kind::exited, 0};
}

}  // namespace

Result<> Daemon::run() {
  const SupervisorSpec& settings = startup_.settings;
  const bool first = startup_.policy.has_value();
  TRY(control_.listen(settings.socket));
  const auto apply = [&](const Access& access) { return apply_settings(settings, access, {}); };
  const Result<> applied =
      first ? Access::resolve(settings).and_then(apply) : metrics_.listen(settings.metrics);
  if (!applied && first) {
    control_.close();
    return applied;
  }
  warnings_.set("", Topic::settings, applied);
  for (const std::string& warning : startup_.warnings) inbox_.warn("", warning);
  if (!invocation_.is_init()) take_own_signals();
  if (!first) control_.look_up_access(settings);
  accounts_.load_own();
  socket_files_.drain(os::now() + 1s);
  state_folder_.check();

  take_over();
  // A wrap reports missing cgroups only where its own limits need them.
  warnings_.set_quiet(!first || is_wrap_);
  if (!invocation_.is_watch()) warnings_.set("", Topic::cgroups, cgroups_.shortfall());
  warnings_.set_quiet(!first);
  turn();
  warnings_.set_quiet(false);
  loop_.run([this] { turn(); });
}

void Daemon::take_over() {
  wire::Snapshot& snapshot = startup_.snapshot;
  const std::set<WorkerId> running = find_running(snapshot.state, link_);
  core_.reconcile(std::move(snapshot.state), running, os::now());
  startup_.settings = {};
  const bool new_supervisor = startup_.policy.has_value();
  if (auto fresh = std::exchange(startup_.policy, std::nullopt)) {
    snapshot.daemon_record.policies[state_.policy + 1] = std::move(fresh->sources);
    core_.step(core::PolicyApplied{fresh->policy}, os::now());
    for (auto& [pool, experience] : std::exchange(startup_.experience, {})) {
      core_.step(core::Remembered{pool, std::move(experience)}, os::now());
    }
  } else if (!link_.upgraded) {
    inbox_.warn("", "the daemon was started again, and carries on with the same workers");
  }
  if (state_.shutting_down) inbox_.post(core::ShutdownAsked{});
  resume_workers(new_supervisor);
  reloader_.resume();
  incidents_.resume();
  if (!new_supervisor) experience_file_.write_soon();
  answer_upgrade(link_, inbox_, descriptors_);
}

// Watches the workers that the snapshot names.
void Daemon::resume_workers(bool new_supervisor) {
  groups_.resume();
  clear_strays(state_, cgroups_, inbox_, new_supervisor && !is_wrap_);
  notify_.sweep();
  output_.sweep();
  if (const Descriptors::Table lost = std::exchange(startup_.lost, {}); !lost.empty()) {
    for (const auto& [name, pool] : state_.pools)
      adopt_pool({inbox_, descriptors_, cgroups_, lost}, pool);
  }
  listeners_.resume();
  for (const auto& [id, worker] : state_.workers) {
    output_.route(worker);
    oom_.resume(worker);
    if (worker.exit) exits_.await_empty(id);
    if (worker.exit || !worker.process) continue;
    exits_.watch(id, *worker.process);
    if (pid_was_reused(worker)) continue;
    if (worker.role == Role::forked) forks_.add_fork(worker);
    observe(worker);
    accounts_.find(worker.launched_as->launch, [this, key = id](const Accounts::Found& account) {
      const Worker* found = find_worker(state_, key);
      if (!found || !account) return;
      notify_.resume(*found, **account, [this, pool = found->pool_name](const Result<>& bound) {
        if (find_pool(state_, pool)) warnings_.set(pool, Topic::notify, bound);
      });
    });
  }
}

Result<> Daemon::apply_settings(const SupervisorSpec& settings, const Access& access,
                                os::Fd metrics_socket) {
  TRY(metrics_.listen(settings.metrics, std::move(metrics_socket)));
  control_.set_access(access);
  return {};
}

void Daemon::turn() {
  bool active = false;
  do {
    const Instant now = os::now();
    const bool was_closing = state_.shutting_down;
    for (const core::Event& event : std::exchange(inbox_.events, {})) {
      core_.step(event, now);
      if (const auto* about = std::get_if<core::WorkerEvent>(&event)) after_step(*about);
    }
    if (!was_closing && state_.shutting_down) {
      announce({.event = core::EventKind::shutdown,
                .message = only_watches(state_) ? "the watch ends, and the service runs on"
                                                : "stopping every worker"});
    }
    core::Effects effects = core_.settle(now);
    store_.save();
    if (state_.unsaved.experience) experience_file_.write_soon();
    core_.mark_saved();
    for (const Callback& next : std::exchange(inbox_.after_saving, {})) next();
    for (core::Report& report : std::exchange(inbox_.reports, {})) announce(std::move(report));
    for (const core::Report& report : std::exchange(inbox_.log_only, {})) {
      logger_.write(report, wire::event_line(report, std::chrono::system_clock::now()));
    }
    if (!effects.empty()) {
      // Connections must go elsewhere before a worker is dumped, drained or signalled.
      steering_.update();
      handover_.update();
    }
    for (core::Effect& effect : effects) {
      std::visit(Overloaded{[&](core::Report& report) { announce(std::move(report)); },
                            [&](core::Reply& reply) {
                              listeners_.prune();  // its client may go on to bind the port
                              control_.reply(reply);
                            },
                            [&](core::Finish& finish) { exit_status_ = finish.status; },
                            [&](auto& other) { perform(other); }},
                 effect);
    }
    if (!effects.empty()) looks_.check();
    active = active || !effects.empty();
    listeners_.prune();
  } while (!inbox_.empty() || descriptors_.unsaved());

  journal_.flush();
  incidents_.flush();
  service_manager_.update();
  finish_if_done();
  deadline_.set(std::min(core_.next_deadline(), leave_by_));
  if (active || queries_.take_activity()) trim_heap_.set_no_later_than(os::now() + 1s);
}

void Daemon::announce(core::Report report) {
  on_report(report);
  const std::string line = wire::event_line(report, std::chrono::system_clock::now());
  logger_.write(report, line);
  journal_.add(line);
  control_.publish(report, line);
  hooks_.run_after_exit(report, line);
  alerts_.on_report(report, line);
  incidents_.on_report(report);
  unasked_.on_report(report);
}

// The core must hear why a worker ended before it hears that it has.
void Daemon::before_exit(const Worker& worker, Exit exit) {
  if (is_attached(worker)) return services_.before_exit(worker);
  launcher_.on_exit(worker.id);
  oom_.before_exit(worker, exit);
  if (is_wrap_) pass_interrupt_on(worker, exit, invocation_.wrap->wrapping);
  leftovers_.look_soon(worker.pool_name);
  if (worker.role == Role::forked) orphans_.on_exit(worker);
}

void Daemon::on_orphan_exit(int pid) {
  if (is_wrap_ && invocation_.wrap->wrapping.warn_on_reap)
    inbox_.warn("", fmt::format("reaped the orphan {}", pid));
  exits_.check_soon();
}

void Daemon::on_signal(int signal) {
  if (invocation_.is_init())
    return pass_signal_on(state_, inbox_, invocation_.wrap->wrapping, signal);
  if (signal == SIGHUP && invocation_.is_watch()) signal = SIGTERM;  // its terminal has gone
  if (signal == SIGHUP) reloader_.reload_on_signal();
  if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT)
    inbox_.post(core::ShutdownAsked{});
}

// Status gives our pid, so signals come to us as well as to the keeper.
void Daemon::take_own_signals() {
  sigset_t taken;
  ::sigemptyset(&taken);
  for (const int signal : {SIGTERM, SIGINT, SIGQUIT, SIGHUP}) ::sigaddset(&taken, signal);
  own_signals_ = os::Fd{::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)};
  own_signals_watch_ = {loop_, own_signals_.get(), [this] {
                          signalfd_siginfo info{};
                          if (::read(own_signals_.get(), &info, sizeof info) <= 0) return;
                          on_signal(static_cast<int>(info.ssi_signo));
                        }};
}

void Daemon::upgrade(ClientId client) {
  const auto checked = [this, client](const Result<>& fit) {
    if (!fit) return control_.reply({client, Failure{fit.error()}});
    loop_.in_background(&check_no_thread_hangs, [this, client](const Result<>& free) {
      if (!free) return control_.reply({client, Failure{free.error()}});
      hand_over(client);
    });
  };
  check_installed_binary(link_.program, helpers_, store_.whole(), checked);
}

void Daemon::hand_over(ClientId client) {
  turn();
  store_.rewrite();  // with every history, up to this moment
  pump_.pause();
  pump_.flush(2s);
  state_folder_.drain(os::now() + 2s);
  // A disk that has frozen since the last write is found only now.
  if (const Result<> free = check_no_thread_hangs(); !free) {
    pump_.resume();
    return control_.reply({client, Failure{free.error()}});
  }
  if (os::Fd socket = control_.detach(client)) descriptors_.keep(upgrade_client, std::move(socket));
  turn();
  looks_.kill_reader();
  state_folder_.drain(os::now() + time_for_last_writes);
  socket_files_.drain(os::now() + time_for_last_writes);
  leave(keeper::upgrade_order);
}

// The last after_exit hooks get as long as one hook may take.
void Daemon::finish_if_done() {
  if (!exit_status_) return;
  if (leave_by_ == never) {
    Duration longest_timeout{};
    for (const auto& [name, pool] : state_.pools)
      longest_timeout = std::max(longest_timeout, pool.spec->hooks.timeout);
    leave_by_ = os::now() + longest_timeout;
  }
  alerts_.send_pending();
  if ((!alerts_.is_idle() || !hooks_.is_idle() || looks_.has_reader()) && os::now() < leave_by_)
    return;
  if (const Result<> removed = groups_.dismantle(); !removed) {
    announce({.event = core::EventKind::warning,
              .message = removed.error().message,
              .is_warning = true});
  }
  listeners_.close_all_but({});
  std::ignore = metrics_.listen(std::nullopt);
  state_folder_.stop_checking();
  store_.discard();
  experience_file_.flush();
  journal_.flush();
  state_folder_.drain(os::now() + time_for_last_writes);
  socket_files_.drain(os::now() + time_for_last_writes);
  pump_.flush(2s);
  descriptors_.take(lock_file);
  descriptors_.take(claim_name);
  control_.close();
  leave(keeper::order_to_end(invocation_.is_init() ? wrap_exit(state_, invocation_.wrap->wrapping)
                                                   : Exit{Exit::Kind::exited, *exit_status_}));
}

void Daemon::leave(std::string_view order) {
  pump_.flush(500ms);
  keeper::send_order(link_, order);
  ::_exit(0);
}

}  // namespace coppice::daemon
