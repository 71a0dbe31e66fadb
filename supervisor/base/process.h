// A process's identity and exit status, as plain values.
#pragma once

#include <cstdint>
#include <optional>

namespace coppice {

// Pids are reused. A pid with its start time names one process, within one boot.
struct ProcessId {
  int pid = 0;
  std::uint64_t started = 0;  // clock ticks after boot
  auto operator<=>(const ProcessId&) const = default;
};

struct Exit {
  enum class Kind { unknown, exited, killed };  // unknown: it was not our child
  Kind kind = Kind::unknown;
  int code = 0;  // the status if it exited, the signal if it was killed

  // As a shell reports it.
  int status() const {
    if (kind == Kind::unknown) return 1;
    return kind == Kind::killed ? 128 + code : code;
  }
  bool operator==(const Exit&) const = default;
};

// Of a worker's processes. What is missing is unknown, or has no limit.
struct Counts {
  // The limit on descriptors is for each process, so these are of the one that is nearest to it.
  std::optional<int> files;
  std::optional<int> files_limit;
  std::optional<int> threads;  // of them all
  std::optional<int> threads_limit;
  // The share of a core that its busiest thread would use, if it never had to wait for one.
  std::optional<double> thread_demand;
};

}  // namespace coppice
