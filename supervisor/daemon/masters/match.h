// Telling a master's workers from its helpers, as its profile says.
#pragma once

#include "policy/process.h"
#include "policy/profile.h"

namespace coppice::daemon {

struct Brood {
  std::vector<ProcessId> workers;
  std::string doubt;  // if there is none: why
};

Brood find_workers(int master, const Profile& profile);
// The descendants that a profile could take for workers. It is quick, and changes when they do.
std::vector<int> list_candidates(int master, const Profile& profile);

}  // namespace coppice::daemon
