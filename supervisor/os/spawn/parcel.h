// A plan on its way to the spawner. Both ends are the same binary, so the layout is no promise.
#pragma once

#include "supervisor/os/spawn/fork.h"

namespace coppice::os {

// A plan, and all that it points to.
struct Parcel {
  SpawnPlan plan;
  Gate gate;  // only the child's end
  Account account;
  Entrance entrance;
  Sandbox sandbox;
  std::vector<Fd> descriptors;
};

// One packet, without waiting. It fails if the plan is too large for that.
Result<> send_parcel(int socket, const SpawnPlan& plan, const Gate& gate);
// Blocks. It fails once the other end has closed.
Result<> receive_parcel(int socket, Parcel& into);

}  // namespace coppice::os
