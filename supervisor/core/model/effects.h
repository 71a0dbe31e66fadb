// What the core wants done, as values. They are carried out only after the state has been saved.
#pragma once

#include <variant>

#include "supervisor/core/model/report.h"
#include "supervisor/core/model/state.h"

namespace coppice::core {

// Make its process, held before exec. Answered by Spawned or LaunchFailed.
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
// Begin to watch an attached service's main process.
struct Attach {
  WorkerId worker;
};
// Run the pool's recycle.command. Answered by CommandEnded.
struct RunCommand {
  std::string pool;
};
// Send its stop signal. Answered by Signalled.
struct AskToStop {
  enum class Whom { first_process, first_process_when_idle, whole_tree };
  WorkerId worker;
  int signal;
  Whom whom;
};
// Ask a master for one worker more, or one fewer.
struct SignalMaster {
  WorkerId worker;
  int signal;
};
// Signal one of a master's helpers, if it surely still is one that may be replaced alone.
struct SignalHelper {
  WorkerId worker;  // the master
  ProcessId helper;
  int signal;
};
// Kill its whole tree, again and again until it is Emptied.
struct Kill {
  WorkerId worker;
};
// Run its before_recycle hook. Answered by HookEnded.
struct RunRecycleHook {
  WorkerId worker;
};
// Run its dump hook. Answered by DumpEnded.
struct RunDumpHook {
  WorkerId worker;
};
// Diagnose it, or one of its helpers. The recycle waits for LookEnded, or until then.
struct TakeLastLook {
  WorkerId worker;
  std::optional<ProcessId> helper;
  Reason reason;
  Instant until;
};
// Let its connections end. Answered by Drained.
struct Drain {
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

using Effect = std::variant<Spawn, Release, Track, Attach, RunCommand, AskToStop, SignalMaster,
                            SignalHelper, Kill, RunRecycleHook, RunDumpHook, TakeLastLook, Drain,
                            Forget, Configure, DropPool, Reply, Finish, Report>;
using Effects = std::vector<Effect>;

}  // namespace coppice::core
