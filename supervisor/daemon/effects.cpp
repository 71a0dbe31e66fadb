// Carries out the core's effects, by calling the parts that each one concerns.
#include "supervisor/daemon/daemon.h"
#include "supervisor/daemon/processes/signals.h"

namespace coppice::daemon {

void Daemon::observe(const Worker& worker) {
  sampler_.add(worker);
  prober_.add(worker);
  listen_wait_.add(worker);
  accept_watch_.add(worker);
  if (worker.role == Role::master) forks_.add_master(worker);
  ready_watch_.add(worker);
  helper_watch_.add(worker);
}

void Daemon::perform(const core::Spawn& effect) {
  launcher_.enqueue(*find_worker(state_, effect.worker));
}

void Daemon::perform(const core::Release& effect) {
  store_.after_writing([this, id = effect.worker] { handover_.prepare(id); });
  observe(*find_worker(state_, effect.worker));
}

void Daemon::perform(const core::Track& effect) {
  const Worker& fork = *find_worker(state_, effect.worker);
  forks_.add_fork(fork);
  observe(fork);
  sampler_.refresh(fork);
  tracing_check_.look_soon(*fork.pool);
}

void Daemon::perform(const core::Attach& effect) {
  const Worker& service = *find_worker(state_, effect.worker);
  exits_.watch(service.id, *service.process);
  observe(service);
  services_.on_attach(service);
  sampler_.refresh_soon(*service.pool);
}

void Daemon::perform(const core::RunCommand& effect) {
  commands_.run(find_pool(state_, effect.pool)->spec);
}

void Daemon::perform(const core::AskToStop& effect) {
  const Worker& worker = *find_worker(state_, effect.worker);
  using Whom = core::AskToStop::Whom;
  if (effect.whom == Whom::first_process_when_idle) {
    if (worker.launched_as->profile->queue) return queue_pauses_.begin(worker, effect.signal);
    return idle_.begin(worker, effect.signal);
  }
  if (worker.role == Role::forked && !forks_.confirm(worker)) return;
  if (effect.whom == Whom::first_process) return ask_to_stop(inbox_, worker, effect.signal);
  for (const int pid : cgroups_.members(group_of(worker))) {
    ::kill(pid, effect.signal);
    ::kill(pid, SIGCONT);
  }
  inbox_.post(core::Signalled{worker.id});
}

void Daemon::perform(const core::SignalMaster& effect) {
  std::ignore = signal_first_process(*find_worker(state_, effect.worker), effect.signal);
}

void Daemon::perform(const core::SignalHelper& effect) { helper_watch_.signal(effect); }

void Daemon::perform(const core::Kill& effect) { exits_.kill(*find_worker(state_, effect.worker)); }

void Daemon::perform(const core::RunRecycleHook& effect) {
  const auto done = [this, id = effect.worker](const auto& /*outcome*/) {
    inbox_.post(core::HookEnded{id});
  };
  hooks_.run_before_recycle(*find_worker(state_, effect.worker), core::EventKind::recycle, done);
}

void Daemon::perform(const core::RunDumpHook& effect) {
  const auto done = [this, id = effect.worker](const auto& /*outcome*/) {
    inbox_.post(core::DumpEnded{id});
  };
  hooks_.run_dump(*find_worker(state_, effect.worker), done);
}

void Daemon::perform(const core::TakeLastLook& effect) { unasked_.take_last(effect); }

void Daemon::perform(const core::Drain& effect) {
  const Worker& worker = *find_worker(state_, effect.worker);
  if (worker.role != Role::forked || forks_.confirm(worker)) drainer_.begin(worker);
}

void Daemon::perform(const core::Forget& effect) {
  const WorkerId worker = effect.worker;
  prober_.release(worker);
  exits_.release(worker);
  groups_.release(worker);
  launcher_.release(worker);
  listeners_.request_prune();
  notify_.release(worker);
  output_.release(worker);
  sampler_.release(worker);
  forks_.release(worker);
  idle_.release(worker);
  incidents_.close_gone(worker);
  unasked_.release_gone(worker);
  on_demand_.check();
}

void Daemon::perform(const core::Configure& effect) {
  const Pool& pool = *find_pool(state_, effect.pool);
  groups_.configure(pool);
  services_.configure(pool);
  sampler_.add(pool);
  if (!pool.spec->is_attached()) leftovers_.look_soon(pool.name);
  listeners_.request_prune();
  prober_.configure(pool);
  heap_check_.add(pool);
  tracing_check_.look_soon(pool);
  for (const Worker* worker : workers_in(pool)) output_.route(*worker);
}

void Daemon::perform(const core::DropPool& effect) {
  groups_.drop(effect.pool);
  services_.drop(effect.pool);
  sampler_.drop(effect.pool);
  prober_.drop(effect.pool);
  heap_check_.drop(effect.pool);
  port_notice_.drop(effect.pool);
  listeners_.request_prune();
  warnings_.forget(effect.pool);
  pump_.forget_pool(effect.pool);
}

void Daemon::after_step(const core::WorkerEvent& event) {
  const auto show = [this](const WorkerOrHelper::Id& id) {
    const auto sampled = WorkerOrHelper::find(state_, id);
    if (!sampled) return;
    incidents_.on_sample(*sampled);
    unasked_.on_sample(*sampled);
  };
  if (const auto* sampled = std::get_if<core::Sampled>(&event)) show({sampled->worker});
  if (const auto* sampled = std::get_if<core::HelpersSampled>(&event)) {
    if (!find_worker(state_, sampled->worker)) return;
    incidents_.close_gone(sampled->worker);
    unasked_.release_gone(sampled->worker);
    for (const core::HelperSample& each : sampled->helpers) show({sampled->worker, each.process});
  }
  if (const auto* killed = std::get_if<core::OomKilled>(&event)) {
    if (const Worker* worker = find_worker(state_, killed->worker)) incidents_.on_oom(*worker);
  }
}

void Daemon::on_report(core::Report& report) {
  const Pool* pool = find_pool(state_, report.pool);
  if (!pool || !report.pid || !report.helper.empty()) return;
  if (report.event == core::EventKind::ready || report.event == core::EventKind::exit)
    sampler_.refresh_soon(*pool);
  if (report.event == core::EventKind::exit && report.is_warning && !pool->spec->is_attached()) {
    failed_starts_.add(*pool, report.slot);
  }
  const auto index = static_cast<std::size_t>(report.slot.value_or(0));
  if (index >= pool->slots.size()) return;
  for (const Worker* worker : pool->slots[index].workers) {
    if (!worker->process || worker->process->pid != report.pid) continue;
    if (report.event == core::EventKind::ready) {
      sampler_.on_ready(*worker);
      release_check_.on_ready(*worker);
      accept_watch_.add(*worker);
      heap_check_.add(*pool);
      port_notice_.add(*pool);
      tracing_check_.look_soon(*pool);
    }
    if (report.event == core::EventKind::start_failed && has_started(*worker)) {
      failed_starts_.add(*pool, report.slot);
    }
    if (report.event == core::EventKind::start_failed &&
        !prober_.last_failure(worker->id).empty()) {
      report.message += ". Its last probe failed: " + prober_.last_failure(worker->id);
    }
  }
}

}  // namespace coppice::daemon
