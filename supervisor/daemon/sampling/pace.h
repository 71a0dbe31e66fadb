// How soon to measure again. Pure.
#pragma once

#include <cstddef>
#include <optional>

#include "supervisor/base/units.h"

namespace coppice::daemon {

struct Bounds {
  std::optional<Bytes> soft;
  std::optional<Bytes> hard;

  bool passed_by(Bytes size) const {
    return size > soft.value_or(size) || size > hard.value_or(size);
  }
  // The bytes left under the nearest limit that has not been passed.
  std::optional<Bytes> headroom(Bytes size) const;
};

// The interval for history, CPU and status. It grows with the number of workers and pools measured,
// which bounds the cost, but not beyond the `longest` that the rules can work with.
Duration routine_interval(Duration longest, std::size_t measured);
// The time in which a sudden fast leak, or twice the present one, would use up the headroom.
Duration safe_interval(Bytes headroom, double growth);

// The same for the host, whose spare memory has `fallen` in the time `since` its last reading. One
// that merely stays full is not read as often as one that is filling.
Duration host_interval(Bytes spare, Bytes reserve, Bytes fallen, Duration since);

// Wakes on a coarse grid when there is time to spare, so that one wake serves many.
Instant on_grid(Instant now, Duration interval);

}  // namespace coppice::daemon
