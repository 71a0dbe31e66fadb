// What is measured of a worker or a pool.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "supervisor/base/process.h"
#include "supervisor/base/units.h"

namespace coppice {

// What a history can be kept of.
enum class Measure {
  memory,  // in bytes
  cpu,     // in thousandths of a core
  files,
  threads,
};

// A whole number of a measure's unit.
using Amount = std::int64_t;

// The latest readings. One that is missing is not zero.
struct Readings {
  Instant at;
  std::optional<Bytes> memory;
  std::optional<Bytes> unshared;  // what its exit would free, where that differs from `memory`
  std::optional<Cores> cpu;
  std::optional<double> throttled;  // the share of the time that its quota held it back
  Counts counts;

  std::optional<Amount> of(Measure measure) const {
    switch (measure) {
      case Measure::memory: return memory;
      case Measure::cpu:
        return cpu ? std::optional<Amount>{std::llround(*cpu * 1000)} : std::nullopt;
      case Measure::files: return counts.files;
      case Measure::threads: return counts.threads;
    }
    return std::nullopt;
  }
};

}  // namespace coppice
