// From the bytes that a terminal sends to what they ask of `top`. Pure.
#pragma once

#include <string_view>
#include <vector>

namespace coppice::cli::top {

enum class Key {
  up,
  down,
  page_up,
  page_down,
  first,
  last,
  next_sort,
  previous_sort,
  explain,
  recycle,
  yes,
  help,
  back,
  quit,
  other
};

std::vector<Key> decode_keys(std::string_view bytes);

}  // namespace coppice::cli::top
