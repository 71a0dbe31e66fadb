#include "supervisor/cli/suggest.h"

#include <algorithm>
#include <vector>

namespace coppice::cli {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours each cost one.
std::size_t typing_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::optional<std::string_view> suggest(std::string_view word,
                                        std::span<const std::string_view> names) {
  std::optional<std::string_view> best;
  std::size_t to_beat = word.size() < 6 ? 2 : 3;
  for (const std::string_view name : names) {
    const std::size_t distance =
        word.size() >= 3 && name.starts_with(word) ? 1 : typing_distance(word, name);
    if (distance >= to_beat) continue;
    best = name;
    to_beat = distance;
  }
  return best;
}

}  // namespace coppice::cli
