// Gives back memory after a burst of work, which would otherwise set the daemon's size for good.
#pragma once

#include "supervisor/daemon/loop.h"

namespace coppice::daemon {

class Trimmer {
 public:
  explicit Trimmer(Loop& loop);
  void note_activity();

 private:
  Timer heap_;
  Timer code_;
  bool code_released_ = false;
};

}  // namespace coppice::daemon
