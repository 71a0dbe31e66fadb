// The phases of a worker. Each holds what only it needs, and one with a `deadline` ends then at the
// latest. docs/design.md has the table of what follows each.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "supervisor/base/units.h"

namespace coppice::core {

// Why a worker is recycled: the name of a rule, or one of the core's own.
struct Reason {
  std::string name;

  static const Reason memory_limit;
  static const Reason host;
  static const Reason health;
  static const Reason by_operator;
  static const Reason policy;
  static const Reason no_successor;
  bool operator==(const Reason&) const = default;
};
inline const Reason Reason::memory_limit{"memory"};
inline const Reason Reason::host{"host"};
inline const Reason Reason::health{"health"};
inline const Reason Reason::by_operator{"operator"};
inline const Reason Reason::policy{"policy"};
inline const Reason Reason::no_successor{"no_successor"};

struct Cause {
  Reason reason;
  std::string message;  // continues a sentence that starts with the worker's name
  bool operator==(const Cause&) const = default;
};

// Starting. Only a worker that Coppice starts has these two.

// Its process is being made, or has not yet been seen to get past exec.
struct Spawning {
  Instant deadline = never;
  bool operator==(const Spawning&) const = default;
};
// Its command runs, but is not ready.
struct Starting {
  Instant deadline = never;
  bool operator==(const Starting&) const = default;
};

// Serving. In all but the first of these, it is being recycled.

struct Serving {
  bool operator==(const Serving&) const = default;
};
// Its before_recycle hook is running.
struct RunningHook {
  Cause cause;
  Instant deadline = never;
  bool operator==(const RunningHook&) const = default;
};
// Coppice is starting its replacement. That start's deadline ends the wait.
struct AwaitingReplacement {
  Cause cause;
  bool operator==(const AwaitingReplacement&) const = default;
};
// A fork whose master has been asked for one more worker.
struct AwaitingExtraFork {
  Cause cause;
  Instant deadline = never;
  bool operator==(const AwaitingExtraFork&) const = default;
};
// Its dump hook is running, and its hard limit has been raised for that.
struct Dumping {
  Cause cause;
  Instant deadline = never;
  bool operator==(const Dumping&) const = default;
};
// It gets no new connections, and those that it has are ending.
struct Draining {
  Cause cause;
  Instant deadline = never;
  bool operator==(const Draining&) const = default;
};
// A fork that is to be signalled once it has no work.
struct AwaitingIdle {
  Cause cause;
  Instant deadline = never;
  bool operator==(const AwaitingIdle&) const = default;
};

// Leaving. No worker returns from these.

// Why it leaves, which decides how its exit is reported.
struct Departure {
  std::optional<Cause> recycle;
  bool cancelled = false;  // it was stopped while Spawning
  bool out_of_memory = false;
  bool operator==(const Departure&) const = default;
};
// Its stop signal has been asked for. A daemon that finds this phase sends the signal again.
struct Signalling {
  Departure departure;
  Instant deadline = never;
  bool operator==(const Signalling&) const = default;
};
// The signal has been sent. Its first process may have ended, but not yet all the others.
struct Stopping {
  Departure departure;
  Instant deadline = never;
  bool operator==(const Stopping&) const = default;
};
struct Killing {
  Departure departure;
  Instant deadline = never;
  bool operator==(const Killing&) const = default;
};
// It has outlived SIGKILL, and keeps its slot until it is gone.
struct Stuck {
  Departure departure;
  bool operator==(const Stuck&) const = default;
};

using Phase =
    std::variant<Spawning, Starting, Serving, RunningHook, AwaitingReplacement, AwaitingExtraFork,
                 Dumping, Draining, AwaitingIdle, Signalling, Stopping, Killing, Stuck>;

}  // namespace coppice::core
