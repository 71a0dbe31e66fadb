// What a daemon starts from: its keeper's memory, a dead supervisor's files, or nothing.
#pragma once

#include "supervisor/daemon/state/descriptors.h"
#include "supervisor/daemon/state/experience_file.h"
#include "supervisor/daemon/state/policies.h"
#include "supervisor/os/cgroups/cgroups.h"

namespace coppice::daemon {

struct StartupState {
  wire::Snapshot snapshot;
  std::optional<LoadedPolicy> policy;  // from the files. Not after a crash or an upgrade.
  Descriptors::Table lost;             // what an earlier keeper held
  wire::Experiences experience;
  SupervisorSpec settings;
  os::Fd state_folder;  // only while it is loaded
  std::unique_ptr<os::Cgroups> cgroups;
  std::vector<std::string> warnings;
};

Result<StartupState> load_startup_state(const Invocation& invocation, const keeper::Link& link);

}  // namespace coppice::daemon
