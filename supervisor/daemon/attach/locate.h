// Finds the main process of an attached service. It may wait for a disk.
#pragma once

#include <set>

#include "policy/spec.h"
#include "supervisor/base/process.h"
#include "supervisor/os/cgroups/foreign.h"

namespace coppice::daemon {

struct ServiceQuery {
  AttachSpec attach;
  bool has_master = false;
  std::optional<ProcessId> last;  // its main process, now or before
  std::set<ProcessId> forks;      // of that one, which may outlive it
  int keeper_pid = 0;
};

struct LocatedService {
  ProcessId main;
  std::optional<os::ForeignCgroup> cgroup;  // if it is a unit or a cgroup that is attached
};

// The error says why it is absent.
Result<LocatedService> locate_service(const ServiceQuery& query);

// Coppice may run inside the container that it watches.
std::vector<int> without_coppice(std::vector<int> pids, int keeper_pid);

}  // namespace coppice::daemon
