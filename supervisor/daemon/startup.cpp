#include "supervisor/daemon/startup.h"

#include <sys/stat.h>

#include <algorithm>

#include "supervisor/base/digest.h"
#include "supervisor/daemon/state/files.h"
#include "supervisor/daemon/state/snapshot_store.h"
#include "supervisor/os/cgroups/open.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/process.h"

namespace coppice::daemon {
namespace {

// Names the cgroup tree. It is the same for every supervisor, of any release, on this state folder.
std::string instance_name(const StartupState& startup) {
  const ProcessId keeper = startup.snapshot.daemon_record.keeper;
  if (!startup.state_folder) return fmt::format("wrap-{}-{}", keeper.pid, keeper.started);
  struct stat folder{};
  ::fstat(startup.state_folder.get(), &folder);
  const std::string place = fmt::format("{} {}", folder.st_dev, startup.settings.state_dir);
  return fmt::format("{:012x}", digest(place) >> 16);
}

bool has_survivors(const core::State& state) {
  return std::ranges::any_of(state.workers, [](const auto& entry) {
    const std::optional<ProcessId>& process = entry.second.process;
    return process && os::Process::open(*process).map(&os::Process::alive) == true;
  });
}

// The snapshot that a killed supervisor left. Of a useless one, only the cgroups' location is kept.
Result<wire::Snapshot> read_disk_snapshot(StartupState& startup) {
  const int folder = startup.state_folder.get();
  const std::string text = TRY(read_state_file(folder, snapshot_file));
  if (text.empty() && ::faccessat(folder, snapshot_file.c_str(), F_OK, 0) != 0) return {};
  Result<wire::Snapshot> snapshot = wire::decode_snapshot(text);
  if (!snapshot) {
    return fail("{}/{}: {}, or remove the file once no worker is running",
                startup.settings.state_dir, snapshot_file, snapshot.error().message);
  }
  bool usable = snapshot->generation != 0 && snapshot->daemon_record.boot_id == os::boot_id();
  if (const Result<> restored = usable ? restore_policies(*snapshot) : Result<>{}; !restored) {
    snapshot->damage = restored.error().message;
    usable = false;
  }
  if (!snapshot->damage.empty()) {
    startup.warnings.push_back(set_aside(folder, snapshot_file, snapshot->damage));
  }
  // With no worker left, as when a container starts again, this is a fresh start.
  if (usable && has_survivors(snapshot->state)) return snapshot;
  return wire::Snapshot{.daemon_record = {.cgroups = snapshot->daemon_record.cgroups}};
}

Result<> start_fresh(const Invocation& invocation, const keeper::Link& link,
                     StartupState& startup) {
  startup.policy = TRY(load_recorded(invocation));
  startup.settings = startup.policy->policy->supervisor;
  startup.warnings = startup.policy->policy->warnings;
  wire::Snapshot& snapshot = startup.snapshot;
  if (!invocation.wrap) {
    const std::string& path = startup.settings.state_dir;
    os::Fd claim = TRY(claim_state_path(path));
    startup.state_folder = TRY(open_state_folder(path));
    os::Fd lock = TRY(lock_state_folder(startup.state_folder.get(), path));
    snapshot = TRY(read_disk_snapshot(startup));
    if (snapshot.generation == 0 && snapshot.daemon_record.cgroups.empty()) {
      snapshot.daemon_record.cgroups = os::read_all(lock.get(), mib).value_or("");
    }
    Result<wire::Experiences> experience = load_experience(startup.state_folder.get());
    if (!experience) startup.warnings.push_back(experience.error().message);
    startup.experience = std::move(experience).value_or(wire::Experiences{});
    snapshot.state.shutting_down = false;
    snapshot.state.exit_status = 0;
    startup.lost = std::exchange(snapshot.daemon_record.descriptors, {});
    Descriptors held{snapshot.daemon_record.descriptors};
    held.keep(lock_file, std::move(lock));
    if (claim) held.keep(claim_name, std::move(claim));
  }
  snapshot.daemon_record.boot_id = os::boot_id();
  snapshot.daemon_record.keeper = os::Process::from_new_pid(link.keeper_pid).id();
  // Adopted workers keep their name, even if the folder is now reached by another path.
  if (snapshot.generation == 0) snapshot.daemon_record.instance = instance_name(startup);
  snapshot.daemon_record.reload_tries_left = 0;
  return {};
}

Result<> continue_from_snapshot(const Invocation& invocation, StartupState& startup) {
  TRY(restore_policies(startup.snapshot));
  const core::State& state = startup.snapshot.state;
  startup.settings = state.policies.at(state.policy)->supervisor;
  if (invocation.wrap) return {};
  // An earlier release took no claim.
  Descriptors held{startup.snapshot.daemon_record.descriptors};
  if (held.find(claim_name) >= 0) return {};
  Result<os::Fd> claim = claim_state_path(startup.settings.state_dir);
  if (claim && *claim) held.keep(claim_name, std::move(*claim));
  return {};
}

}  // namespace

Result<StartupState> load_startup_state(const Invocation& invocation, const keeper::Link& link) {
  StartupState startup{.snapshot = TRY(read_keeper_snapshot(link))};
  Descriptors{startup.snapshot.daemon_record.descriptors}.sweep(link);
  const bool first = startup.snapshot.generation == 0;
  TRY(first ? start_fresh(invocation, link, startup) : continue_from_snapshot(invocation, startup));

  SupervisorSpec& settings = startup.settings;
  if (invocation.wrap) {
    settings.socket = invocation.wrap->socket.value_or("");
    settings.cgroups = invocation.wrap->cgroups;
  }
  std::string& location = startup.snapshot.daemon_record.cgroups;
  // Running workers can be found only in the cgroup mode in which they were started.
  const bool proc_only = startup.snapshot.state.workers.empty()
                             ? settings.cgroups == SupervisorSpec::Cgroups::off
                             : location.empty();
  const bool required = settings.cgroups == SupervisorSpec::Cgroups::required;
  startup.cgroups = os::open_cgroups({.instance = startup.snapshot.daemon_record.instance,
                                      .own_pids = {link.keeper_pid, ::getpid()},
                                      .previous = location,
                                      .proc_only = proc_only,
                                      .required = required});
  const bool moved =
      std::exchange(location, startup.cgroups->location()) != startup.cgroups->location();
  if (first || moved) {
    write_cgroups_to_lock(Descriptors{startup.snapshot.daemon_record.descriptors}.find(lock_file),
                          location);
  }
  startup.state_folder = {};
  if (first && required && location.empty()) {
    return fail("cgroups are required, and there are none to be had: {}",
                startup.cgroups->shortfall());
  }
  return startup;
}

}  // namespace coppice::daemon
