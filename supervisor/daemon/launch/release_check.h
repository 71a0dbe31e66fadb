// Notices a new release behind a command, so that its pool begins to learn afresh.
#pragma once

#include <set>

#include "supervisor/daemon/base/inbox.h"
#include "supervisor/daemon/base/lane.h"

namespace coppice::daemon {

// A digest of the command, its environment, where its folder leads, and the size and time of its
// program and of the scripts that it names. It waits for the disk.
std::string release_of(const LaunchSpec& launch);

class ReleaseCheck {
 public:
  ReleaseCheck(Loop& loop, Inbox& inbox) : inbox_{inbox}, lane_{loop, "a program's disk"} {}

  void on_ready(const Worker& worker);

 private:
  Inbox& inbox_;
  Lane lane_;
  std::set<std::string> pending_;  // pools. Workers that start together need one look.
};

}  // namespace coppice::daemon
