// One measure over time, in a fixed kilobyte: recent detail and days of outline.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "supervisor/base/error.h"
#include "supervisor/evidence/readings.h"

namespace coppice {

class History {
 public:
  struct Point {
    Instant at;  // the middle of the span that it stands for
    Amount low = 0;
    Amount high = 0;
    Amount usual = 0;  // the mean low of the spans that were merged into this one
    Instant from;
    Instant until;  // where the next one begins: a gap in the samples belongs to the earlier span
  };

  // `window` is how much recent time is kept in full detail. It may change between calls.
  // Samples come at any pace, from 50 a second to one a minute, and with gaps. True if this one
  // completed a span, so that there is something new to judge and to save.
  bool add(Instant at, Amount amount, Duration window);

  // Oldest first: the outline, then the detail, then the span still open.
  std::vector<Point> points() const;
  // A level history is not worth saving: after a crash it merely has a gap, or starts later.
  bool has_moved() const;

  // The stored form, which is part of the snapshot's format. It is empty for an empty history.
  // Otherwise it is the time of the last sample, then the length, low, usual and high of each
  // span, oldest first. Times are microseconds.
  std::vector<std::int64_t> pack() const;
  static Result<History> unpack(std::span<const std::int64_t> packed);

 private:
  static constexpr std::size_t capacity = 63;
  static constexpr int spans_per_window = 24;

  // A float holds any whole number of pages up to 64 GiB exactly, in half the room.
  struct Span {
    float length = 0;  // microseconds
    float low = 0;
    float usual = 0;
    float high = 0;
  };

  void make_room();

  std::array<Span, capacity> spans_{};  // oldest first; the last in use is open, with no length yet
  std::size_t count_ = 0;
  Instant opened_;
  Instant sampled_;
};

using Histories = std::map<Measure, History>;

constexpr bool is_count(Measure measure) {
  return measure == Measure::files || measure == Measure::threads;
}

// Most workers never have more than a few files or threads, and are spared a kilobyte for each.
inline bool is_worth_a_history(const Histories& histories, Measure measure, Amount amount) {
  return !is_count(measure) || amount >= 16 || histories.contains(measure);
}

// An empty history, if none is kept of that measure.
const History& history_of(const Histories& histories, Measure measure);

}  // namespace coppice
