#include "supervisor/evidence/history.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace coppice {
namespace {

constexpr std::size_t numbers_per_span = 4;
// Far beyond any real size or time, and small enough that sums of them cannot overflow.
constexpr std::int64_t largest_stored = std::int64_t{1} << 56;

std::int64_t whole(float number) { return static_cast<std::int64_t>(number); }

}  // namespace

bool History::add(Instant at, Amount amount, Duration window) {
  const auto size = static_cast<float>(std::clamp<Amount>(amount, 0, largest_stored));
  if (count_ > 0) {
    Span& open = spans_[count_ - 1];
    if (at - opened_ < std::max(window / spans_per_window, 1us)) {
      open.low = open.usual = std::min(open.low, size);
      open.high = std::max(open.high, size);
      sampled_ = std::max(sampled_, at);
      return false;
    }
    open.length = static_cast<float>((at - opened_).count());
  }
  if (count_ == capacity) make_room();
  spans_[count_++] = {.low = size, .usual = size, .high = size};
  opened_ = sampled_ = at;
  return count_ > 1;
}

// Merges the two adjacent spans that are shortest relative to their age, outside the last window.
// Spans then grow longer with age, so a period of any length still holds several of them.
void History::make_room() {
  std::size_t chosen = 0;
  float least = std::numeric_limits<float>::infinity();
  float age = 0;
  for (std::size_t i = count_ - 1; i > 0; --i) {
    const float share = (spans_[i - 1].length + spans_[i].length) / std::max(age, 1.0F);
    if (count_ - i > spans_per_window && share < least) {
      least = share;
      chosen = i - 1;
    }
    age += spans_[i].length;
  }
  Span& older = spans_[chosen];
  const Span& newer = spans_[chosen + 1];
  const float length = older.length + newer.length;
  older = {.length = length,
           .low = std::min(older.low, newer.low),
           .usual = std::lerp(older.usual, newer.usual, newer.length / length),
           .high = std::max(older.high, newer.high)};
  std::shift_left(spans_.begin() + chosen + 1, spans_.end(), 1);
  --count_;
}

bool History::has_moved() const {
  return count_ >= 3 && spans_.at(count_ - 2).low != spans_.at(count_ - 3).low;
}

std::vector<History::Point> History::points() const {
  std::vector<Point> points(count_);
  Instant until = sampled_;
  for (std::size_t i = count_; i-- > 0;) {
    const Span& span = spans_[i];
    const Instant from = i + 1 == count_ ? opened_ : until - Duration{whole(span.length)};
    points[i] = {.at = from + (until - from) / 2,
                 .low = whole(span.low),
                 .high = whole(span.high),
                 .usual = whole(span.usual),
                 .from = from,
                 .until = until};
    until = from;
  }
  return points;
}

std::vector<std::int64_t> History::pack() const {
  if (count_ == 0) return {};
  std::vector<std::int64_t> packed{sampled_.time_since_epoch().count()};
  packed.reserve(1 + count_ * numbers_per_span);
  for (const Point& point : points()) {
    packed.insert(packed.end(),
                  {(point.until - point.from).count(), point.low, point.usual, point.high});
  }
  return packed;
}

Result<History> History::unpack(std::span<const std::int64_t> packed) {
  History history;
  if (packed.empty()) return history;
  const std::size_t count = packed.size() / numbers_per_span;
  if (packed.size() % numbers_per_span != 1 || count == 0 || count > capacity) {
    return fail(Fault::invalid, "a stored history has {} numbers, not a time and 1 to {} spans",
                packed.size(), capacity);
  }
  if (packed[0] < -largest_stored || packed[0] > largest_stored) {
    return fail(Fault::invalid, "a stored history ends at an impossible time, {}", packed[0]);
  }
  history.sampled_ = Instant{Duration{packed[0]}};
  for (std::size_t i = 0; i < count; ++i) {
    const auto numbers = packed.subspan(1 + i * numbers_per_span, numbers_per_span);
    const std::int64_t length = numbers[0];
    const bool open = i + 1 == count;
    const auto sizes = numbers.subspan(1);
    if (length < (open ? 0 : 1) || length > largest_stored || !std::ranges::is_sorted(sizes) ||
        sizes.front() < 0 || sizes.back() > largest_stored) {
      return fail(Fault::invalid, "span {} of a stored history has an impossible length or size",
                  i + 1);
    }
    history.spans_[history.count_++] = {.length = open ? 0 : static_cast<float>(length),
                                        .low = static_cast<float>(sizes[0]),
                                        .usual = static_cast<float>(sizes[1]),
                                        .high = static_cast<float>(sizes[2])};
    if (open) history.opened_ = history.sampled_ - Duration{length};
  }
  return history;
}

const History& history_of(const Histories& histories, Measure measure) {
  static const History empty;
  const auto found = histories.find(measure);
  return found == histories.end() ? empty : found->second;
}

}  // namespace coppice
