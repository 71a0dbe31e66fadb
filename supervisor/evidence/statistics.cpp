#include "supervisor/evidence/statistics.h"

#include <algorithm>
#include <utility>

namespace coppice {

double weighted_median(std::vector<Weighted> values) {
  double left = 0;
  for (const Weighted& each : values) left += each.weight / 2;
  std::span rest{values};
  while (rest.size() > 1) {
    const std::span lower = rest.first(rest.size() / 2);
    std::ranges::nth_element(rest, lower.end(), {}, &Weighted::value);
    double weight = 0;
    for (const Weighted& each : lower) weight += each.weight;
    rest = weight >= left ? lower : rest.subspan(lower.size());
    if (weight < left) left -= weight;
  }
  return rest.empty() ? 0 : rest.front().value;
}

LineFit fit_line(std::span<const Observation> observations) {
  Observation mean{.weight = 0};
  for (const auto& [x, y, weight] : observations) {
    mean = {mean.x + weight * x, mean.y + weight * y, mean.weight + weight};
  }
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const auto& [x, y, weight] : observations) {
    const double across = x - mean.x / mean.weight;
    const double up = y - mean.y / mean.weight;
    xx += weight * across * across;
    xy += weight * across * up;
    yy += weight * up * up;
  }
  if (!(xx * yy > 0)) return {};
  return {.slope = xy / xx, .explained = xy * xy / (xx * yy)};
}

double theil_sen_slope(std::span<const Observation> observations) {
  std::vector<Weighted> slopes;
  slopes.reserve(observations.size() * observations.size() / 2);
  for (std::size_t i = 0; i < observations.size(); ++i) {
    for (const Observation& earlier : observations.first(i)) {
      const Observation& later = observations[i];
      const double distance = later.x - earlier.x;
      slopes.push_back(
          {(later.y - earlier.y) / distance, earlier.weight * later.weight * distance});
    }
  }
  return weighted_median(std::move(slopes));
}

}  // namespace coppice
