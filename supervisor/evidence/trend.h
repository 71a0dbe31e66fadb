// Whether a history shows a leak, and how fast it grows. docs/leaks.md gives the reasoning.
#pragma once

#include "supervisor/base/units.h"
#include "supervisor/evidence/history.h"

namespace coppice {

struct Leak {
  double growth = 0;     // bytes a second
  Bytes peak = 0;        // where the peaks that recur now reach
  Bytes worst_peak = 0;  // and where the highest would
  Bytes swing = 0;       // from lowest to highest, with the growth taken out
  std::size_t spans = 0;
};

// How the floor of a worker's memory, its lowest recent value, has moved. Peaks are ignored: memory
// that is garbage, a spike or a busy hour is given back, and leaked memory is not.
struct Trend {
  enum class Shape {
    unknown,   // too little history
    level,     // it has not risen enough to matter
    uneven,    // it rose in a step or two, or fell as well
    familiar,  // it is rising to where it has been before, and came down from
    slowing,   // it rose, but is levelling off or has stopped
    leaking,
  };

  Shape shape = Shape::unknown;
  Instant since = never;  // when the leak began, or else the stretch that was judged
  Bytes first_floor = 0;
  Bytes last_floor = 0;
  Leak leak;               // if leaking
  bool is_paused = false;  // it is leaking only because the query holds it so
};

struct TrendQuery {
  Instant from;                // growth before this is warm-up
  Duration window;             // the shortest stretch that can show a leak
  bool was_leaking = false;    // lowers the thresholds, so that the verdict does not flap
  Instant held_since = never;  // the start of a leak that is to count, though it may have paused
};

// Judges the last window, and stretches that double from there to the whole history.
Trend find_trend(const History& history, const TrendQuery& query);

}  // namespace coppice
