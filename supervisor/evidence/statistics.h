// Estimates from weighted values. A minority of wild ones moves neither of the two medians.
#pragma once

#include <span>
#include <vector>

namespace coppice {

struct Weighted {
  double value = 0;
  double weight = 1;
};

struct Observation {
  double x = 0;
  double y = 0;
  double weight = 1;
};

// 0 if there are no values.
double weighted_median(std::vector<Weighted> values);

struct LineFit {
  double slope = 0;
  double explained = 0;  // the share of the variance
};

// By least squares.
LineFit fit_line(std::span<const Observation> observations);

// The median of the slopes between all pairs, whose x must ascend strictly. A pair counts by its
// weights and its distance, so that the short flats of a staircase do not outvote its climb.
double theil_sen_slope(std::span<const Observation> observations);

}  // namespace coppice
