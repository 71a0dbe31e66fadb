// The keeper's news: which of its children have ended, and which signals it got.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

class Notices {
 public:
  using OnExit = std::function<void(Exit)>;

  Notices(const Context& context, std::function<void(int signal)> on_signal,
          Callback on_orphan_exit);

  void expect(ProcessId child, OnExit on_exit);
  void forget(ProcessId child);

 private:
  struct Expected {
    std::uint64_t started;
    OnExit on_exit;
  };

  void read();
  void note_exit(int pid, Exit exit);

  const Context& context_;
  std::function<void(int)> on_signal_;
  Callback on_orphan_exit_;
  std::multimap<int, Expected> expected_;  // a pid can be in use again before its notice is read
  Watch watch_;
};

}  // namespace coppice::daemon
