// How soon to measure again. Pure.
#pragma once

#include <optional>

#include "policy/spec.h"

namespace coppice::daemon {

struct Bounds {
  std::optional<Bytes> soft;
  std::optional<Bytes> hard;

  bool passed_by(Bytes size) const {
    return size > soft.value_or(size) || size > hard.value_or(size);
  }
  // What is left under the nearest one that has not been passed.
  std::optional<Bytes> headroom(Bytes size) const;
};

// For history, CPU and status. It lengthens with the number measured, so that their cost is
// bounded.
Duration routine_interval(const PoolSpec& spec, std::size_t measured);
// The time in which a sudden fast leak, or twice the present one, would use up the headroom.
Duration safe_interval(Bytes headroom, double growth);

// Wakes on a coarse grid when there is time to spare, so that one wake serves many.
Instant on_grid(Instant now, Duration interval);

}  // namespace coppice::daemon
