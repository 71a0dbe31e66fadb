// A worker's memory over time, in a fixed kilobyte: recent detail and days of outline.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "policy/error.h"
#include "policy/units.h"

namespace coppice {

class History {
 public:
  struct Point {
    Instant at;  // the middle of the span that it stands for
    Bytes low = 0;
    Bytes high = 0;
  };

  // `window` is the leak rule's, and sets how fine the detail is. It may change between calls.
  // Samples come at any pace, from 50 a second to one a minute, and with gaps. True if this one
  // completed a span, so that there is something new to judge and to save.
  bool add(Instant at, Bytes memory, Duration window);

  // Oldest first: the outline, then the detail, then the span still open.
  std::vector<Point> points() const;

  // The stored form, which is part of the snapshot's format.
  std::vector<std::int64_t> pack() const;
  static Result<History> unpack(std::span<const std::int64_t> packed);
};

}  // namespace coppice
