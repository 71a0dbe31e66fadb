// What the core wants done, as values. They are carried out only after the state has been saved.
#pragma once

#include <utility>
#include <variant>

#include "supervisor/core/state.h"

namespace coppice::core {

// Make its process, held at a gate. Answered by Spawned or LaunchFailed.
struct Spawn {
  WorkerId worker;
};
// Its pid is saved, so let it run. Answered by Launched or LaunchFailed.
struct Release {
  WorkerId worker;
};
// Begin to watch a master's fork.
struct Track {
  WorkerId worker;
};
// Ask it to leave. Answered by Signalled.
struct Drain {
  enum class Whom { first_process, first_process_when_idle, whole_tree };
  WorkerId worker;
  int signal;
  Whom whom;
};
// A signal to its first process that does not ask it to leave.
struct Nudge {
  WorkerId worker;
  int signal;
};
// Kill its whole tree, again and again until it is Emptied.
struct Kill {
  WorkerId worker;
};
// Run its before_recycle hook. Answered by HookEnded.
struct Dump {
  WorkerId worker;
};
// Its record is gone: release what it held.
struct Forget {
  WorkerId worker;
};
// Bring the limits and log files of a pool and its workers into line with the state.
struct Configure {
  std::string pool;
};
struct DropPool {
  std::string pool;
};
struct Reply {
  RequestId id;
  Result<std::string> outcome;
};
// Everything has stopped, or has outlived SIGKILL. Comes once, and last.
struct Finish {
  int status;
};

// One entry for the log, the journal and the hooks. docs/protocol.md lists the kinds.
struct Report {
  std::string_view event;
  std::string message;
  std::string pool;
  std::optional<int> slot;
  std::optional<int> pid;
  std::optional<Reason> reason;
  std::vector<std::pair<std::string_view, std::optional<double>>> figures;
  bool troubling = false;
};

using Effect = std::variant<Spawn, Release, Track, Drain, Nudge, Kill, Dump, Forget, Configure,
                            DropPool, Reply, Finish, Report>;
using Effects = std::vector<Effect>;

}  // namespace coppice::core
