#include "tests/simulation/machine.h"

#include <algorithm>

#include "supervisor/base/overloaded.h"

namespace coppice::simulation {

using namespace core;
using Stage = Process::Stage;

void Machine::perform(const Effect& effect, const State& state) {
  const auto if_alive = [&](WorkerId worker, const std::function<void(Process&)>& action) {
    if (Process* process = process_of(worker)) action(*process);
  };
  std::visit(Overloaded{
                 [&](const Spawn& it) { spawn(state.workers.at(it.worker)); },
                 [&](const Release& it) {
                   const Worker& worker = state.workers.at(it.worker);
                   if_alive(it.worker, [&](Process& process) { release(process, worker); });
                 },
                 [&](const Track& it) {
                   const auto found = processes.find(state.workers.at(it.worker).process->pid);
                   if (found == processes.end()) return tell(Emptied{it.worker});
                   found->second.worker = it.worker;
                   tell(reading(found->second));
                   const Worker& fork = state.workers.at(it.worker);
                   if (fork.launched_as->profile->ready) watch_for_sign(fork);
                 },
                 [&](const AskToStop& it) {
                   if_alive(it.worker, [&](Process& process) { ask_to_stop(process, it); });
                 },
                 [&](const Drain& it) {
                   if_alive(it.worker, [&](Process& process) { end_connections(process); });
                 },
                 [&](const SignalMaster& it) {
                   if_alive(it.worker, [&](Process& master) { resize_master(master, it.signal); });
                 },
                 [&](const SignalHelper& it) {
                   if_alive(it.worker, [&](Process& master) { signal_helper(master, it); });
                 },
                 [&](const Kill& it) { kill(it.worker); },
                 [&](const RunRecycleHook& it) {
                   if (!random_.fault(5)) inbox_.emplace(now_ + 200ms, HookEnded{it.worker});
                 },
                 [&](const RunDumpHook& it) {
                   if (!random_.fault(5)) inbox_.emplace(now_ + 700ms, DumpEnded{it.worker});
                 },
                 [&](const TakeLastLook& it) {
                   if (random_.fault(4)) return;
                   inbox_.emplace(now_ + look_takes, LookEnded{it.worker, it.helper});
                 },
                 [](const auto& /*of no concern to a process*/) {},
             },
             effect);
}

void Machine::sample(const State& state) {
  std::map<std::string, Bytes> totals;
  for (const auto& [pid, process] : processes) {
    if (process.stage != Stage::running) continue;
    Sampled sampled = reading(process);
    totals[process.pool] += *sampled.readings.memory;
    if (process.worker == 0) {
      const auto master = processes.find(process.master);
      if (master != processes.end()) tell(ForkFound{master->second.worker, {pid}});
      continue;
    }
    sample_helpers(process);
    if (random_.fault(20)) sampled.readings = {.at = now_};
    if (!random_.fault(20)) inbox_.emplace(now_, sampled);
  }
  if (memory) {
    Bytes spare = *memory;
    for (const auto& [name, total] : totals) spare -= total;
    inbox_.emplace(now_, HostSampled{spare});
  }
  for (const auto& [name, pool] : state.pools) {
    if (!random_.fault(20)) inbox_.emplace(now_, PoolSampled{name, {now_, totals[name]}});
  }
}

std::vector<Event> Machine::catch_up() {
  while (!scheduled_.empty() && scheduled_.begin()->first <= now_) {
    scheduled_.extract(scheduled_.begin()).mapped()();
  }
  std::vector<Event> events;
  while (!inbox_.empty() && inbox_.begin()->first <= now_) {
    events.push_back(std::move(inbox_.extract(inbox_.begin()).mapped()));
  }
  return events;
}

Instant Machine::next_change() const {
  return std::min(scheduled_.empty() ? never : scheduled_.begin()->first,
                  inbox_.empty() ? never : inbox_.begin()->first);
}

std::set<WorkerId> Machine::adopt(const State& snapshot) {
  inbox_.clear();
  std::erase_if(processes, [](const auto& entry) { return entry.second.stage == Stage::gated; });
  for (auto& [pid, process] : processes) process.worker = 0;

  std::set<WorkerId> running;
  for (const auto& [id, worker] : snapshot.workers) {
    const auto found = worker.process ? processes.find(worker.process->pid) : processes.end();
    if (found == processes.end()) {
      inbox_.emplace(now_, Emptied{id});
      continue;
    }
    Process& process = found->second;
    process.worker = id;
    running.insert(id);
    if (process.ready) tell(BecameReady{id});
    if (worker.loading && worker.loading->by_sign) watch_for_sign(worker);
    if (process.stage == Stage::outlived) tell(Exited{id, process.exit});
  }
  return running;
}

Process* Machine::process_of(WorkerId worker) {
  for (auto& [pid, process] : processes) {
    if (process.worker == worker) return &process;
  }
  return nullptr;
}

void Machine::end(Process& process, Exit exit) {
  if (process.stage == Stage::outlived) return;
  const bool ran = std::exchange(process.stage, Stage::outlived) == Stage::running;
  process.stopping = false;
  process.exit = exit;
  tell(Exited{process.worker, exit});
  const bool has_leftovers = process.role == Role::master
                                 ? !forks_of(process).empty()
                                 : ran && process.role == Role::own && random_.fault(5);
  if (!has_leftovers) vanish(process);
}

void Machine::kill_for_memory(Process& process) {
  tell(OomKilled{process.worker, std::nullopt, {LimitHit::Kind::worker}});
  end(process, {Exit::Kind::killed, SIGKILL});
}

void Machine::tell(Event event) {
  if (random_.fault(10)) inbox_.emplace(now_ + random_.up_to(3s), event);
  inbox_.emplace(random_.fault(8) ? now_ + random_.up_to(700ms) : now_, std::move(event));
}

Process& Machine::create(Process process) {
  process.pid = ++last_pid_;
  process.born = now_;
  return processes[last_pid_] = std::move(process);
}

void Machine::later(const Process& process, Duration delay, std::function<void(Process&)> action) {
  scheduled_.emplace(now_ + delay, [this, pid = process.pid, act = std::move(action)] {
    if (const auto found = processes.find(pid); found != processes.end()) act(found->second);
  });
}

void Machine::spawn(const Worker& worker) {
  if (random_.fault(25)) return tell(LaunchFailed{worker.id, "fork failed"});
  const Process& process = create({.pool = worker.pool_name,
                                   .slot = worker.slot,
                                   .role = worker.role,
                                   .program = programs.at(worker.launched_as->launch.command[0]),
                                   .worker = worker.id});
  tell(Spawned{worker.id, {process.pid}});
}

void Machine::release(Process& process, const Worker& worker) {
  const PoolSpec& spec = *worker.launched_as;
  const bool hands_over = worker.pool->spec->recycle.handover && predecessor_of(worker);
  if (hands_over && (!process.program.can_hand_over || random_.fault(8))) {
    return tell(HandoverRefused{worker.id, "tracing is refused"});
  }
  if (random_.fault(25)) {
    tell(LaunchFailed{process.worker, "exec failed"});
    return end(process, {Exit::Kind::exited, 127});
  }
  process.stage = Stage::running;
  tell(Launched{process.worker});
  if (process.program.runs_alone && predecessor_of(worker)) {
    return end(process, {Exit::Kind::exited, 1});
  }
  if (process.role == Role::master) keep_forks(process);
  for (const HelperMatch& helper :
       spec.profile ? spec.profile->helpers : std::vector<HelperMatch>{}) {
    process.helpers[helper.name] = {++last_pid_, now_, helper.signal};
  }
  if (process.program.exits_after) {
    later(process, *process.program.exits_after,
          [this](Process& it) { end(it, {Exit::Kind::exited, it.program.status}); });
  }
  if (!std::holds_alternative<Notifies>(spec.start.ready) || random_.fault(25)) return;
  later(process, process.program.starts_in, [this](Process& it) {
    it.ready = true;
    tell(BecameReady{it.worker});
    inbox_.emplace(now_, reading(it));
  });
}

void Machine::end_connections(Process& process) {
  tell(ConnectionsCounted{process.worker, 2});
  if (random_.fault(4)) return;
  later(process, process.program.drains_in, [this](Process& it) {
    tell(ConnectionsCounted{it.worker, 0});
    tell(Drained{it.worker});
  });
}

void Machine::ask_to_stop(Process& process, const AskToStop& how) {
  if (how.whom == AskToStop::Whom::first_process_when_idle) {
    if (random_.fault(4)) return;
    // From behind a queue, the exit is the first news of the signal.
    if (random_.fault(4)) return later(process, 300ms, [this](Process& it) { end(it, {}); });
    return later(process, 300ms, [this](Process& it) { ask_to_stop(it, {it.worker}); });
  }
  tell(Signalled{how.worker});
  if (random_.fault(8) || std::exchange(process.stopping, true)) return;
  later(process, process.program.stops_in, [this, whom = how.whom](Process& it) {
    if (it.stage == Stage::outlived && whom != AskToStop::Whom::whole_tree) return;
    for (Process* fork : forks_of(it)) end(*fork, {});
    if (it.stage == Stage::outlived) return vanish(it);
    end(it, {Exit::Kind::exited, it.program.status_when_asked});
  });
}

void Machine::kill(WorkerId worker) {
  const Process* process = process_of(worker);
  if (!process) return tell(Emptied{worker});
  if (process->program.unkillable) return;
  later(*process, random_.fault(30) ? 12s : 1ms, [this](Process& it) {
    for (Process* fork : forks_of(it)) end(*fork, {});
    tell(Exited{it.worker, {Exit::Kind::killed, SIGKILL}});
    vanish(it);
  });
}

// As gunicorn does, it gives up its oldest worker.
void Machine::resize_master(Process& master, int signal) {
  master.program.forks += signal == surge_signals.grow ? 1 : -1;
  const std::vector<Process*> forks = forks_of(master);
  if (std::ssize(forks) > master.program.forks) end(*forks.front(), {});
  keep_forks(master);
}

void Machine::keep_forks(Process& master) {
  later(master, random_.fault(10) ? 5s : 20ms, [this](Process& it) {
    if (it.stage != Stage::running || it.stopping) return;
    if (std::exchange(it.has_forked, true) && !it.program.respawns) return;
    for (auto count = std::ssize(forks_of(it)); count < it.program.forks; ++count) {
      const Process& fork = create({.pool = it.pool,
                                    .master = it.pid,
                                    .role = Role::forked,
                                    .program = it.program,
                                    .stage = Stage::running});
      if (!random_.fault(5)) tell(ForkFound{it.worker, {fork.pid}});
      if (const auto life = it.program.forks_exit_after) {
        later(fork, *life, [this](Process& brief) { end(brief, {}); });
      }
    }
  });
}

void Machine::watch_for_sign(const Worker& fork) {
  const Process& process = processes.at(fork.process->pid);
  if (process.program.hides_sign || random_.fault(10)) return tell(SignHidden{fork.id});
  if (!process.program.forks_load_in || random_.fault(10)) return;
  later(process, std::max<Duration>(process.born + *process.program.forks_load_in - now_, 1ms),
        [this](Process& it) { tell(SignShown{it.worker}); });
}

void Machine::sample_helpers(const Process& master) {
  if (master.helpers.empty()) return;
  HelpersSampled sampled{master.worker, now_};
  for (const auto& [name, helper] : master.helpers) {
    if (helper.born > now_) continue;
    sampled.helpers.push_back({name, helper.signal, {helper.pid}, never, reading(master, helper)});
  }
  tell(sampled);
}

void Machine::signal_helper(Process& master, const SignalHelper& signal) {
  for (auto& [name, helper] : master.helpers) {
    if (helper.pid != signal.helper.pid) continue;
    if (signal.signal != SIGKILL && (master.program.unkillable || random_.fault(8))) return;
    helper = {++last_pid_, master.program.respawns ? now_ + 700ms : never, helper.signal};
  }
}

Readings Machine::reading(const Process& master, const HelperProcess& helper) const {
  if (helper.born > now_) return {now_, 0, std::nullopt, 0};
  const Program& program = master.program;
  const Bytes leaked = program.helper_leak * ((now_ - helper.born) / 1ms) / 1000;
  return {now_, program.helper_size + leaked, std::nullopt, program.helper_cpu};
}

void Machine::vanish(Process& process) {
  tell(Emptied{process.worker});
  const auto master = processes.find(process.master);
  if (master != processes.end()) keep_forks(master->second);
  processes.erase(processes.find(process.pid));
}

std::vector<Process*> Machine::forks_of(const Process& master) {
  std::vector<Process*> forks;
  for (auto& [pid, process] : processes) {
    if (process.master == master.pid) forks.push_back(&process);
  }
  return forks;
}

Sampled Machine::reading(const Process& process) const {
  if (process.role == Role::master) {
    Readings total{now_, 10 * mib};
    for (const auto& [name, helper] : process.helpers) {
      const Readings own = reading(process, helper);
      total.memory = *total.memory + *own.memory;
      total.cpu = total.cpu.value_or(0) + *own.cpu;
    }
    return {process.worker, total};
  }
  const Program& program = process.program;
  const Bytes size = std::min(program.size + program.leak * ((now_ - process.born) / 1ms) / 1000,
                              program.leak_ends_at);
  return {process.worker, {now_, size, std::nullopt, program.cpu, program.throttled}};
}

}  // namespace coppice::simulation
