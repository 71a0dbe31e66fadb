// Loading a policy so that the very same one can be loaded again, whatever the files say by then.
#pragma once

#include "supervisor/daemon/mission.h"
#include "supervisor/wire/snapshot.h"

namespace coppice::daemon {

struct LoadedPolicy {
  std::shared_ptr<const Policy> policy;
  wire::PolicySources sources;
};

// From the disk, so it may block.
Result<LoadedPolicy> load_recorded(const Mission& mission);
// Fills in snapshot.state.policies, and checks that the records fit them.
Result<> restore_policies(wire::Snapshot& snapshot);

}  // namespace coppice::daemon
