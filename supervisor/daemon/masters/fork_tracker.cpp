#include "supervisor/daemon/masters/fork_tracker.h"

#include <algorithm>

#include "supervisor/core/model/masters.h"
#include "supervisor/daemon/masters/exclusive.h"
#include "supervisor/daemon/masters/needs.h"
#include "supervisor/os/host/variables.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

constexpr Duration fast_poll = 50ms;
constexpr Duration slow_poll = 200ms;
// A new process takes a while to set its title and to open its sockets.
constexpr Duration startup_time = 3s;
constexpr Duration rescan_interval = 3s;
// An exiting fork drops its title, sockets or handlers first, so a brief mismatch is ignored.
constexpr Duration mismatch_grace = 1s;

bool is_among(const std::vector<ProcessId>& found, const Worker& fork) {
  return std::ranges::find(found, fork.process) != found.end();
}

// While this job was queued, the process may have ended and its pid been reused.
Result<> move_process(const os::Cgroups& cgroups, const os::Group& group, ProcessId id) {
  if (!os::Process::open(id)) return {};
  TRY(cgroups.move_into(group, id.pid));
  // What it started before it was found is its own too.
  for (const int child : os::descendants_of(id.pid)) std::ignore = cgroups.move_into(group, child);
  return {};
}

}  // namespace

void ForkTracker::add_master(const Worker& master) {
  masters_.try_emplace(master.id);
  timer_.set_no_later_than(os::now() + fast_poll);
  check_needs(master);
}

void ForkTracker::check_needs(const Worker& master) {
  const Environment inherited = deps_.is_wrap ? os::own_environment() : Environment{};
  settings_reader_.attempt(
      [spec = master.launched_as, inherited, process = master.process]() -> Result<std::string> {
        return join(spec->is_attached() ? unmet_needs_of_process(*spec, process->pid)
                                        : unmet_needs(*spec, inherited),
                    ". Also, ");
      },
      [this, pool = master.pool_name](const Result<std::string>& message) {
        if (message && find_pool(deps_.state, pool))
          deps_.warnings.set(pool, Topic::needs, *message);
      });
}

void ForkTracker::check_exclusive(const Worker& master) {
  const Environment inherited = deps_.is_wrap ? os::own_environment() : Environment{};
  const ExaminedMaster examined{master.process->pid,
                                std::chrono::system_clock::now() - (os::now() - master.born)};
  settings_reader_.attempt(
      [spec = master.launched_as, inherited, examined]() -> Result<std::string> {
        return find_exclusive_use(examined, *spec, settings_of_master(*spec, inherited));
      },
      [this, id = master.id](const Result<std::string>& what) {
        if (what && !what->empty()) deps_.inbox.post(core::FoundExclusive{id, *what});
      });
}

void ForkTracker::add_fork(const Worker& fork) {
  if (is_attached(fork)) return deps_.exits.watch(fork.id, *fork.process);
  const int pid = fork.process->pid;
  const Result<> prepared = deps_.groups.prepare(fork);
  deps_.cgroups.set_leader(group_of(fork), pid);
  deps_.exits.watch(fork.id, *fork.process);
  if (!prepared) return deps_.warnings.set(fork.pool_name, Topic::forks, prepared);
  deps_.loop.in_background([&cgroups = deps_.cgroups, group = group_of(fork),
                            id = *fork.process] { return move_process(cgroups, group, id); },
                           [this, id = fork.id](const Result<>& moved) {
                             const Worker* worker = find_worker(deps_.state, id);
                             if (!worker || (!moved && moved.error().os_code == ESRCH)) return;
                             deps_.warnings.set(worker->pool_name, Topic::forks, moved);
                           });
}

bool ForkTracker::confirm(const Worker& fork) {
  const Worker& master = *find_worker(deps_.state, fork.master);
  ListenCheck fresh;
  const Matches matches = find_workers(*master.process, *master.launched_as->profile, fresh);
  if (!is_among(matches.workers, fork)) disown(fork);
  return is_among(matches.workers, fork);
}

// It is a helper from now on, so it goes back to the master's group, whose limits count it.
void ForkTracker::disown(const Worker& fork) {
  if (!os::read_title(fork.process->pid)) return;  // it is exiting, which will be reported
  if (is_attached(fork)) return deps_.inbox.post(core::Disowned{fork.id});
  const os::Group helpers = leaf_group_of(*find_worker(deps_.state, fork.master));
  deps_.loop.in_background([&cgroups = deps_.cgroups, helpers,
                            id = *fork.process] { return move_process(cgroups, helpers, id); },
                           [this, id = fork.id, group = group_of(fork)](const Result<>& /*moved*/) {
                             deps_.cgroups.set_leader(group, 0);
                             deps_.inbox.post(core::Disowned{id});
                           });
}

void ForkTracker::tick() {
  const Instant now = os::now();
  if (now > listens_expires_) {
    listens_ = {};
    listens_expires_ = now + 1s;
  }
  for (auto& [id, seen] : masters_) {
    const Worker& master = *find_worker(deps_.state, id);
    if (is_leaving(master)) continue;
    if (has_started(master) && os::read_title(master.process->pid)) {
      auto candidates = list_candidates(master.process->pid, *master.launched_as->profile);
      if (std::exchange(seen.candidates, candidates) != candidates) seen.changed = now;
      if (now < seen.changed + startup_time || now > seen.scanned + rescan_interval) {
        scan(master, seen);
      }
    }
    // By the time that it has come up, it has taken its locks and written its pid.
    if (has_come_up(master) && is_meant_to_overlap(master) && !std::exchange(seen.examined, true)) {
      check_exclusive(master);
    }
    const bool expects_forks =
        !seen.seen_once.empty() || is_starting(master) || is_replacing_a_fork(*master.pool);
    timer_.set_no_later_than(now + (expects_forks ? fast_poll : slow_poll));
  }
}

// A process counts as a worker once it has matched twice. That skips one that forks only to exec.
void ForkTracker::scan(const Worker& master, Master& seen) {
  seen.scanned = os::now();
  const Profile& profile = *master.launched_as->profile;
  // An attached service may have a network namespace of its own.
  ListenCheck its_own;
  const Matches matches =
      find_workers(*master.process, profile, is_attached(master) ? its_own : listens_);
  std::set<ProcessId> known;
  auto mismatched = std::exchange(seen.mismatched, {});
  for (const Worker* fork : forks_of(master)) {
    known.insert(*fork->process);
    if (!is_serving(*fork) || is_among(matches.workers, *fork)) continue;
    const Instant since = seen.mismatched[fork->id] =
        mismatched.try_emplace(fork->id, seen.scanned).first->second;
    if (seen.scanned > since + mismatch_grace) disown(*fork);
  }
  const std::set<ProcessId> earlier = std::exchange(seen.seen_once, {});
  for (const ProcessId& process : matches.workers) {
    if (known.contains(process)) continue;
    if (earlier.contains(process)) {
      deps_.inbox.post(
          core::ForkFound{master.id, process, is_attached(master) ? os::birth_of(process) : never});
    }
    if (!earlier.contains(process)) seen.seen_once.insert(process);
  }

  // Once every worker is new, the master may have reloaded with other settings.
  const auto remains = [&](const ProcessId& process) { return known.contains(process); };
  if (!known.empty() && std::ranges::none_of(seen.configured, remains)) {
    seen.configured.assign(known.begin(), known.end());
    check_needs(master);
    if (is_meant_to_overlap(master)) check_exclusive(master);
  }

  if (!known.empty()) {
    seen.had_workers = seen.scanned;
    deps_.warnings.set(master.pool_name, Topic::workers, std::string{});
  } else if (matches.workers.empty() && should_have_workers(master, seen)) {
    deps_.warnings.set(
        master.pool_name, Topic::workers,
        fmt::format("no worker is found, so none is recycled: {}. See `coppice profiles {}`{}",
                    matches.why_none, profile.name,
                    is_attached(master) ? ", and check that this process is the master" : ""));
  }
}

bool ForkTracker::should_have_workers(const Worker& master, const Master& seen) {
  const Profile& profile = *master.launched_as->profile;
  if (!is_serving(master) || (profile.forks_on_demand && seen.candidates.empty())) return false;
  if (seen.had_workers) return seen.scanned > *seen.had_workers + profile.successor_timeout;
  return seen.scanned > std::max(forking_until(master), master.ready + startup_time);
}

}  // namespace coppice::daemon
