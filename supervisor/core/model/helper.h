// A process of a master that is no worker, and that its profile names. It stays in the master's
// cgroup and counts with the master, so it has no slot and no hard limit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/rules/verdict.h"
#include "supervisor/base/process.h"
#include "supervisor/core/model/phase.h"

namespace coppice::core {

// The replacement of a helper alone, from its signal until its successor is found.
struct HelperRecycle {
  Cause cause;
  Instant deadline = never;  // for its exit, and then for its successor
  bool killed = false;
  bool operator==(const HelperRecycle&) const = default;
};

// It is saved with its master. It outlasts its process while a successor is owed.
struct Helper {
  std::string name;           // "mule", and for a second of that kind "mule-2"
  std::string kind;           // the name in the profile
  std::optional<int> signal;  // missing if it may not be replaced alone
  std::optional<ProcessId> process;
  Instant born;
  std::optional<Bytes> fresh_size;
  std::vector<std::int64_t> packed_history;  // of its memory
  bool requested = false;                    // by an operator
  std::optional<HelperRecycle> recycle;
  Duration least_life{};  // before a rule replaces it. It grows while lives are short.
  std::string failure;    // of its last recycle; continues a sentence that starts with its name
  bool operator==(const Helper&) const = default;
};

// What is not saved of a helper.
struct HelperEvidence {
  Readings readings;
  Histories histories;
  std::vector<Verdict> verdicts;
  std::vector<Reason> warned_of;
  std::string postponed;       // why a recycle that is due has not begun
  Instant look_until = never;  // as a worker's
  bool signalled = false;
};

struct HelperSample {
  std::string kind;
  std::optional<int> signal;
  ProcessId process;
  Instant born = never;  // known only in an attached service
  Readings readings;
};

}  // namespace coppice::core
