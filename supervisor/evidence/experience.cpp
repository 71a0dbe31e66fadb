#include "supervisor/evidence/experience.h"

#include <algorithm>
#include <span>

namespace coppice {
namespace {

// Enough for a median to outvote an odd worker, and few enough to follow a change of load.
constexpr std::size_t most_remembered = 7;

template <class T>
void remember(std::vector<T>& latest, const T& item) {
  if (latest.size() >= most_remembered) latest.erase(latest.begin());
  latest.push_back(item);
}

// Of an even number, the larger, since a limit or an alarm that is too low does more harm.
template <class T, class Projection = std::identity>
std::optional<T> middle_of(std::vector<T> items, Projection size = {}) {
  if (items.empty()) return std::nullopt;
  std::ranges::sort(items, {}, size);
  return items[items.size() / 2];
}

// If the floor has held from the first of these points.
std::optional<Plateau> rest_from(std::span<const History::Point> points,
                                 const PlateauQuery& query) {
  const Instant from = points.front().from;
  const Duration length = std::max(query.window, (from - query.ready) / 2);
  if (points.back().until < from + length) return std::nullopt;
  Bytes early = points.front().usual;
  std::optional<Bytes> late;
  Bytes peak = 0;
  for (const History::Point& point : points) {
    if (point.from >= from + length) break;
    peak = std::max(peak, point.high);
    if (point.at < from + length / 3) early = std::min(early, point.usual);
    // One wide span says nothing of a rise within it.
    if (point.from > from && point.at > from + length * 2 / 3)
      late = std::min(late.value_or(point.usual), point.usual);
  }
  if (!late || std::abs(*late - early) > std::max(256 * kib, early / 50)) return std::nullopt;
  return Plateau{.first = *late, .floor = *late, .peak = peak, .age = from - query.ready};
}

}  // namespace

void Experience::add_warmed(Bytes size) { remember(warmed, size); }

// A long history is coarse, and may no longer show the worker's first rest.
void Experience::add(Plateau plateau) {
  const auto earlier = std::ranges::find(plateaus, plateau.worker, &Plateau::worker);
  if (earlier != plateaus.end()) {
    plateau.first = std::min(plateau.first, earlier->first);
    plateaus.erase(earlier);
  }
  remember(plateaus, plateau);
}

// Only first rests count, or a leak that pauses would raise its own limit.
std::optional<Bytes> Experience::usual_size() const {
  const std::optional<Plateau> rest = middle_of(plateaus, &Plateau::first);
  return std::max(rest ? std::optional{rest->first} : std::nullopt, middle_of(warmed));
}

std::optional<Plateau> Experience::warm_up(std::uint64_t but_for) const {
  std::vector<Plateau> grown;
  for (const Plateau& each : plateaus) {
    if (each.grew && (but_for == 0 || each.worker != but_for)) grown.push_back(each);
  }
  return middle_of(std::move(grown), &Plateau::floor);
}

std::optional<Plateau> find_plateau(const History& history, const PlateauQuery& query) {
  const std::vector<History::Point> all = history.points();
  const auto warm =
      std::ranges::lower_bound(all, query.ready + query.warmup, {}, &History::Point::from);
  if (warm == all.end()) return std::nullopt;
  std::optional<Plateau> found;
  // The last span is still open.
  for (std::span rest{warm, all.end() - 1}; !rest.empty(); rest = rest.subspan(1)) {
    std::optional<Plateau> next = rest_from(rest, query);
    if (!next || (found && next->floor < found->floor * 21 / 20)) continue;
    if (found) next->first = found->first;
    found = next;
  }
  if (found) found->grew = found->floor - warm->low >= std::max(4 * mib, warm->low / 10);
  return found;
}

}  // namespace coppice
