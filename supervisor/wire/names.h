// The words for enumerations, in their order. The protocol and the snapshot promise them.
#pragma once

#include <array>
#include <string_view>

#include "supervisor/core/model/report.h"
#include "supervisor/wire/snapshot_records.h"

namespace coppice::wire {

template <std::size_t Count>
using Names = std::array<std::string_view, Count>;

constexpr Names<4> names_of(Fault /*any*/) { return {"failed", "invalid", "not_found", "denied"}; }
constexpr Names<3> names_of(Role /*any*/) { return {"own", "master", "forked"}; }
constexpr Names<3> names_of(Exit::Kind /*any*/) { return {"unknown", "exited", "killed"}; }
constexpr Names<4> names_of(Measure /*any*/) { return {"memory", "cpu", "files", "threads"}; }
constexpr Names<3> names_of(Experience::Growth /*any*/) {
  return {"unseen", "suspected", "proven"};
}
constexpr Names<5> names_of(Finding /*any*/) {
  return {"off", "undecided", "healthy", "warn", "recycle"};
}
constexpr Names<8> names_of(StoredPhase::Name /*any*/) {
  return {"starting",  "serving",  "dumping", "outgoing",
          "lingering", "draining", "killing", "stuck"};
}
constexpr Names<26> names_of(core::EventKind /*any*/) {
  return {"start",  "ready",   "start_failed", "exit",        "kill",           "stuck",
          "oom",    "backoff", "hold",         "recycle",     "recycle_failed", "would_recycle",
          "futile", "finding", "capture",      "hook_failed", "warning",        "reload",
          "adopt",  "upgrade", "shutdown",     "drain",       "diagnosis",      "attach",
          "alert",  "resolved"};
}
constexpr Names<5> names_of(core::Slot::State /*any*/) {
  return {"open", "backoff", "held", "stopped", "finished"};
}

template <class Enum>
constexpr std::string_view word_for(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace coppice::wire
