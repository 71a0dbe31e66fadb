#include "supervisor/daemon/masters/survey.h"

#include "supervisor/daemon/masters/match.h"
#include "supervisor/daemon/masters/needs.h"
#include "supervisor/os/proc.h"

namespace coppice::daemon {
namespace {

constexpr Duration brisk_pace = 50ms;
constexpr Duration calm_pace = 200ms;
// A new process takes a while to set its title and to open its sockets.
constexpr Duration maturing = 3s;
constexpr Duration routine_examination = 3s;

bool is_among(const std::vector<ProcessId>& found, const Worker& fork) {
  return std::ranges::find(found, fork.process) != found.end();
}

// One that has ended is reported as that, in good time.
void let_go(const Context& context, const Worker& fork) {
  const auto stat = os::read_stat(fork.process->pid);
  if (stat && !stat->dead()) context.inbox.post(core::Emptied{fork.id});
}

}  // namespace

Survey::Survey(const Context& context, Groups& groups, Departures& departures)
    : context_{context},
      groups_{groups},
      departures_{departures},
      timer_{context.loop, [this] { tick(); }} {}

void Survey::add_master(const Worker& master) {
  masters_.try_emplace(master.id);
  timer_.hasten(os::now() + brisk_pace);
  context_.loop.in_background([spec = master.launched_as] { return unmet_needs(*spec); },
                              [this, pool = master.pool_name](const auto& messages) {
                                if (!context_.pool(pool)) return;
                                context_.notes.set(pool, "needs", join(messages, ". Also, "));
                              });
}

void Survey::add_fork(const Worker& fork) {
  const int pid = fork.process->pid;
  const Result<> prepared = groups_.prepare(fork);
  context_.cgroups.set_leader(group_of(fork), pid);
  departures_.watch(fork.id, *fork.process);
  if (!prepared) return context_.notes.set(fork.pool_name, "forks", prepared);
  context_.loop.in_background(
      [&cgroups = context_.cgroups, group = group_of(fork), id = *fork.process]() -> Result<> {
        // The job may have waited, and the pid may be another's by now.
        return os::Process::open(id) ? cgroups.move_into(group, id.pid) : Result<>{};
      },
      [this, id = fork.id](const Result<>& moved) {
        const Worker* worker = context_.worker(id);
        if (!worker || (!moved && moved.error().os_code == ESRCH)) return;
        context_.notes.set(worker->pool_name, "forks", moved);
      });
}

bool Survey::confirm(const Worker& fork) {
  const Worker& master = *context_.worker(fork.master);
  const Brood brood = find_workers(master.process->pid, *master.launched_as->profile);
  if (!is_among(brood.workers, fork)) let_go(context_, fork);
  return is_among(brood.workers, fork);
}

void Survey::tick() {
  const Instant now = os::now();
  for (auto& [id, seen] : masters_) {
    const Worker& master = *context_.worker(id);
    if (leaves(master.phase)) continue;
    if (master.running) {
      auto candidates = list_candidates(master.process->pid, *master.launched_as->profile);
      if (std::exchange(seen.candidates, candidates) != candidates) seen.changed = now;
      if (now < seen.changed + maturing || now > seen.examined + routine_examination) {
        examine(master, seen);
      }
    }
    const bool expectant = !seen.newcomers.empty() || master.phase == core::Phase::starting ||
                           std::ranges::any_of(master.pool->forks, &core::Slot::recycling);
    timer_.hasten(now + (expectant ? brisk_pace : calm_pace));
  }
}

// A process counts once it has matched twice, which passes over one that forks only to exec.
void Survey::examine(const Worker& master, Master& seen) {
  seen.examined = os::now();
  const Profile& profile = *master.launched_as->profile;
  const Brood brood = find_workers(master.process->pid, profile);
  std::set<ProcessId> known;
  for (const Worker* fork : workers_in(*master.pool)) {
    if (fork->role != Role::forked) continue;
    known.insert(*fork->process);
    if (serves(fork->phase) && !is_among(brood.workers, *fork)) let_go(context_, *fork);
  }
  const std::set<ProcessId> earlier = std::exchange(seen.newcomers, {});
  for (const ProcessId& process : brood.workers) {
    if (known.contains(process)) continue;
    if (earlier.contains(process)) context_.inbox.post(core::ForkFound{master.id, process});
    if (!earlier.contains(process)) seen.newcomers.insert(process);
  }

  const Duration patience = profile.settle + maturing;
  const bool barren = brood.workers.empty() && serves(master.phase) &&
                      seen.examined > std::max(master.ready, seen.changed) + patience;
  if (!barren && brood.workers.empty()) return;
  context_.notes.set(master.pool_name, "workers",
                     !barren ? std::string{}
                             : fmt::format("no worker is found, so none is recycled: {}. See "
                                           "`coppice profiles {}`",
                                           brood.doubt, profile.name));
}

}  // namespace coppice::daemon
