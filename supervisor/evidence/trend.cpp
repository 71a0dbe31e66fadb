#include "supervisor/evidence/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "supervisor/evidence/statistics.h"

namespace coppice {
namespace {

using Point = History::Point;
using Stretch = std::span<const Point>;
using Shape = Trend::Shape;

// Five parts give four intervals, so growth in three of them is seen despite one pause.
constexpr std::size_t part_count = 5;
// Allocators take memory in chunks of up to 2 MiB, and a healthy heap creeps by a few percent.
constexpr Bytes least_growth = 2 * mib;
constexpr double least_share = 0.04;

struct Floor {
  Instant at;
  Bytes size = 0;
};
using Floors = std::array<Floor, part_count>;

Duration length_of(Stretch stretch) { return stretch.back().until - stretch.front().from; }
Bytes lowest_of(Stretch stretch) { return std::ranges::min(stretch, {}, &Point::low).low; }

// While memory rises, a span that was never merged has its low at its start.
Instant time_of_usual(const Point& point) {
  return point.usual == point.low ? point.from : point.at;
}

double rate_between(const Floor& earlier, const Floor& later) {
  return static_cast<double>(later.size - earlier.size) / to_seconds(later.at - earlier.at);
}

// The shortest end of a stretch that lasts this long, or else all of it.
Stretch last_of(Stretch stretch, Duration length) {
  const auto later =
      std::ranges::upper_bound(stretch, stretch.back().until - length, {}, &Point::from);
  return later == stretch.begin() ? stretch : Stretch{later - 1, stretch.end()};
}

// The lowest usual size in each part, with the parts as equal in time as the spans allow.
// None if there are too few spans, or if a gap takes up most of the stretch.
std::optional<Floors> floors_of(Stretch stretch) {
  if (stretch.size() < part_count) return std::nullopt;
  const Duration whole_length = length_of(stretch);
  Floors floors;
  for (std::size_t part = 0; part < part_count; ++part) {
    const auto parts_left = static_cast<int>(part_count - part);
    const Instant cut = stretch.front().from + length_of(stretch) / parts_left;
    const auto before_cut = std::ranges::upper_bound(stretch, cut, {}, &Point::at);
    const Stretch taken = stretch.first(
        std::clamp<std::size_t>(before_cut - stretch.begin(), 1, stretch.size() - parts_left + 1));
    if (length_of(taken) > whole_length / 2) return std::nullopt;
    floors[part] = {time_of_usual(taken.front()), std::ranges::min(taken, {}, &Point::usual).usual};
    stretch = stretch.subspan(taken.size());
  }
  return floors;
}

// The median amount that is later given back. It is zero for a line, a staircase or rare spikes.
double noise_of(Stretch stretch) {
  std::vector<Weighted> given_back;
  Bytes kept = stretch.back().low;
  for (const Point& point : stretch | std::views::reverse) {
    kept = std::min(kept, point.low);
    given_back.push_back(
        {static_cast<double>(point.low - kept), to_seconds(point.until - point.from)});
  }
  return weighted_median(std::move(given_back));
}

// It rose in three parts of four, and by much more than it ever fell. Noise does as much by
// chance, so growth that does not stand clear of it must be spread evenly over all four.
bool rises_throughout(const Floors& floors, Bytes material, double noise) {
  const Bytes growth = floors.back().size - floors.front().size;
  const bool clear = static_cast<double>(growth) > 4 * noise;
  const Bytes least_rise = clear ? material / 8 : growth / 10;
  int rises = 0;
  Bytes highest = floors.front().size;
  Bytes fall = 0;
  for (const Floor& floor : floors) {
    if (floor.size - highest > least_rise) ++rises;
    highest = std::max(highest, floor.size);
    fall = std::max(fall, highest - floor.size);
  }
  return rises >= (clear ? 3 : 4) && growth > 4 * fall;
}

// Recurring load returns to sizes that it has had before. A leak keeps reaching new ones.
bool has_been_there(Stretch earlier, Bytes size, Duration for_at_least) {
  double seconds_above = 0;
  for (const Point& point : earlier) {
    // The lows that a long span merged are taken to be spread evenly about their mean.
    const Bytes top = std::min(point.high, 2 * point.usual - point.low);
    if (top <= size) continue;
    const double share =
        static_cast<double>(top - size) / static_cast<double>(top - std::min(point.low, size));
    seconds_above += share * to_seconds(point.until - point.from);
  }
  return seconds_above >= to_seconds(for_at_least);
}

// A cache misses less as it fills, so each part rises more slowly than the one before.
bool decays(const Floors& floors) {
  std::array<double, part_count - 1> rates{};
  for (std::size_t i = 0; i < rates.size(); ++i) rates[i] = rate_between(floors[i], floors[i + 1]);
  return std::ranges::is_sorted(rates, std::greater{}) && rates.back() < 0.7 * rates.front();
}

bool ever_falls_by(Stretch stretch, Bytes amount) {
  const auto falls = [&](const Point& one, const Point& next) {
    return one.low - next.low > amount;
  };
  return std::ranges::adjacent_find(stretch, falls) != stretch.end();
}

// In noisy data the rates of single parts are unreliable, so the two halves are compared instead.
bool later_half_lags(const Floors& floors, double share) {
  const Floor& middle = floors[part_count / 2];
  return rate_between(middle, floors.back()) < share * rate_between(floors.front(), middle);
}

// Over every recent period it has grown at some `share` of its rate, give or take one step.
// A heap that grows in steps is flat between them, so a pause of one step's worth is allowed.
bool keeps_pace(Stretch stretch, double rate, double share, Duration shortest) {
  const Stretch recent = last_of(stretch, length_of(stretch) / 2);
  Bytes kept = recent.back().low;  // the least that it has held from a point until now
  double step = 0;
  double shortfall = 0;
  for (std::size_t i = recent.size() - 1; i-- > 0;) {
    const Point& point = recent[i];
    const auto rise = static_cast<double>(kept - point.low);
    step = std::max(step, rise - rate * to_seconds(point.until - point.from));
    kept = std::min(kept, point.low);
    const Duration period = recent.back().from - point.from;
    if (period < shortest) continue;
    const auto grown = static_cast<double>(recent.back().low - kept);
    shortfall = std::max(shortfall, share * rate * to_seconds(period) - grown);
  }
  return shortfall <= step;
}

Shape shape_of(Stretch earlier, Stretch stretch, const Floors& floors, const TrendQuery& query) {
  const Bytes first = floors.front().size;
  const Bytes last = floors.back().size;
  const double strictness = query.was_leaking ? 0.5 : 1;
  const Bytes material = std::llround(
      strictness * std::max<double>(least_growth, least_share * static_cast<double>(first)));
  const double rate = rate_between(floors.front(), floors.back());

  if (rate * to_seconds(length_of(stretch)) < static_cast<double>(material)) return Shape::level;
  if (!rises_throughout(floors, material, strictness * noise_of(stretch))) return Shape::uneven;
  if (has_been_there(earlier, (first + last) / 2, length_of(stretch) / 4)) return Shape::familiar;
  const bool noisy = ever_falls_by(stretch, material / 8);
  if (decays(floors) || (noisy && later_half_lags(floors, strictness * 0.5))) return Shape::slowing;
  const bool goes_on = keeps_pace(stretch, rate, strictness * 0.6, query.window / 4);
  return goes_on ? Shape::leaking : Shape::slowing;
}

// Leaves out a level start, which is no part of the leak and would dilute its rate.
Stretch from_onset(Stretch stretch) {
  const Bytes base = lowest_of(stretch);
  const Bytes barely_above = base + (stretch.back().low - base) / 100;
  while (stretch.size() > part_count && lowest_of(stretch.subspan(1)) <= barely_above) {
    stretch = stretch.subspan(1);
  }
  return stretch;
}

std::vector<Observation> usual_sizes(Stretch stretch) {
  std::vector<Observation> sizes;
  sizes.reserve(stretch.size());
  for (const Point& point : stretch) {
    sizes.push_back({.x = to_seconds(time_of_usual(point) - stretch.front().from),
                     .y = static_cast<double>(point.usual),
                     .weight = to_seconds(point.until - point.from)});
  }
  return sizes;
}

// Over many hours, shifts of load can be larger than a leak, and upset the order of five floors.
// A straight line then still explains most of what happened.
bool creeps(Stretch earlier, Stretch stretch, Duration window) {
  const Duration length = length_of(stretch);
  if (length < 32 * window) return false;
  const auto [rate, explained] = fit_line(usual_sizes(stretch));
  const Bytes grown = std::llround(rate * to_seconds(length));
  return explained >= 0.5 && grown >= std::max(least_growth, stretch.front().usual / 50) &&
         !has_been_there(earlier, stretch.back().usual - grown / 2, length / 4) &&
         fit_line(usual_sizes(last_of(stretch, length / 2))).slope >= rate / 2 &&
         keeps_pace(stretch, rate, 0.3, window / 4);
}

// The rate, and with that taken out, where the worker is now and how far it swings.
Leak measure_leak(Stretch stretch, double rate, Duration window) {
  const auto by_now = [&](Bytes size, Instant then) -> Bytes {
    return size + std::llround(rate * to_seconds(stretch.back().until - then));
  };
  const Duration length = length_of(stretch);
  std::vector<Weighted> lately;
  for (const Point& point : last_of(stretch, std::max(window / 2, length / 10))) {
    lately.push_back({static_cast<double>(by_now(point.usual, time_of_usual(point))),
                      to_seconds(point.until - point.from)});
  }
  const Bytes usual = std::llround(weighted_median(std::move(lately)));

  std::array<Bytes, part_count> spikes{};
  Bytes highest = usual;
  Bytes lowest = usual;
  for (const Point& point : stretch) {
    const Bytes high = by_now(point.high, point.until);
    const double place = to_seconds(point.at - stretch.front().from) / to_seconds(length);
    Bytes& spike =
        spikes.at(std::min(static_cast<std::size_t>(place * part_count), part_count - 1));
    spike = std::max(spike, high - by_now(point.usual, time_of_usual(point)));
    highest = std::max(highest, high);
    lowest = std::min(lowest, by_now(point.low, point.from));
  }
  std::ranges::sort(spikes, std::greater{});
  const Bytes peak = std::max(usual + spikes[1], stretch.back().low);
  return {.growth = rate,
          .peak = peak,
          .worst_peak = std::max(usual + spikes[0], peak),
          .swing = highest - lowest,
          .spans = stretch.size()};
}

Trend judge_stretch(Stretch all, Stretch stretch, const TrendQuery& query) {
  const std::optional<Floors> floors = floors_of(stretch);
  if (!floors) return {};
  const Stretch earlier = all.first(all.size() - stretch.size());
  Trend trend{.shape = shape_of(earlier, stretch, *floors, query),
              .since = stretch.front().from,
              .first_floor = floors->front().size,
              .last_floor = floors->back().size};
  if (trend.shape != Shape::leaking && !creeps(earlier, stretch, query.window)) return trend;

  const Stretch leak = from_onset(stretch);
  double rate = theil_sen_slope(usual_sizes(leak));
  // Waves can tilt the median slope of a short stretch downwards while its troughs rise.
  if (rate <= 0) rate = rate_between(floors->front(), floors->back());
  if (rate <= 0) return trend;
  trend.shape = Shape::leaking;
  trend.since = leak.front().from;
  trend.leak = measure_leak(leak, rate, query.window);
  return trend;
}

// A longer stretch gives the surer rate, unless the leak has since become much faster.
bool supersedes(const Trend& longer, const Trend& shorter) {
  if (shorter.shape == Shape::unknown) return true;
  return longer.shape == Shape::leaking && shorter.leak.growth < 1.5 * longer.leak.growth;
}

Trend judge_all(Stretch all, const TrendQuery& query) {
  const Stretch warm{std::ranges::lower_bound(all, query.from, {}, &Point::from), all.end()};
  if (warm.empty() || length_of(warm) < query.window) return {};
  Trend found;
  for (Duration length = std::max(query.window, 1us);; length *= 2) {
    const Stretch stretch = last_of(warm, length);
    const Trend trend = judge_stretch(all, stretch, query);
    if (supersedes(trend, found)) found = trend;
    if (stretch.size() == warm.size()) return found;
  }
}

// A leak that is held goes on being measured from where it began, whatever its shape is now.
Trend with_held_leak(Stretch all, const Trend& seen, const TrendQuery& query) {
  const bool leaks = seen.shape == Shape::leaking;
  if (seen.shape == Shape::unknown || (leaks && seen.since <= query.held_since)) return seen;
  const Stretch leak = last_of(all, all.back().until - query.held_since);
  const double rate = theil_sen_slope(usual_sizes(leak));
  if (rate <= 0) return seen;
  Trend held = seen;
  held.shape = Shape::leaking;
  held.since = query.held_since;
  held.leak = measure_leak(leak, rate, query.window);
  held.is_paused = !leaks;
  return !leaks || supersedes(held, seen) ? held : seen;
}

}  // namespace

Trend find_trend(const History& history, const TrendQuery& query) {
  const std::vector<Point> points = history.points();
  if (points.empty()) return {};
  // The open span may be a single sample, which says nothing of the floor.
  const Stretch closed = Stretch{points}.first(points.size() - 1);
  const Trend trend = judge_all(closed, query);
  if (query.held_since != never) return with_held_leak(closed, trend, query);
  if (trend.shape != Shape::leaking || query.was_leaking) return trend;
  // One step on the border of two parts looks like two rises. That cannot happen at two spans in a
  // row, so a new leak must also show without the latest span.
  const Trend before = judge_all(closed.first(closed.size() - 1), query);
  return before.shape == Shape::leaking ? trend : before;
}

}  // namespace coppice
