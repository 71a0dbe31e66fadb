// From the bytes that a terminal sends to what they ask of `top`.
#include "supervisor/cli/top/keys.h"

#include <algorithm>
#include <array>
#include <utility>

namespace coppice::cli::top {
namespace {

// clang-format off
constexpr auto bindings = std::to_array<std::pair<std::string_view, Key>>({
    {"k", Key::up},            {"\x1b[A", Key::up},            {"\x1bOA", Key::up},
    {"j", Key::down},          {"\x1b[B", Key::down},          {"\x1bOB", Key::down},
    {"b", Key::page_up},       {"\x1b[5~", Key::page_up},
    {" ", Key::page_down},     {"\x1b[6~", Key::page_down},
    {"g", Key::first},         {"\x1b[H", Key::first},         {"\x1bOH", Key::first}, {"\x1b[1~", Key::first},
    {"G", Key::last},          {"\x1b[F", Key::last},          {"\x1bOF", Key::last},  {"\x1b[4~", Key::last},
    {"s", Key::next_sort},     {"\x1b[C", Key::next_sort},     {"\x1bOC", Key::next_sort},
    {"S", Key::previous_sort}, {"\x1b[D", Key::previous_sort}, {"\x1bOD", Key::previous_sort},
    {"e", Key::explain},       {"\n", Key::explain},           {"\r", Key::explain},
    {"r", Key::recycle},       {"y", Key::yes},                {"Y", Key::yes},
    {"?", Key::help},          {"h", Key::help},
    {"q", Key::quit},          {"\x1b", Key::back},
});
// clang-format on

// An escape sequence is taken whole, so that the tail of an unknown one is not read as letters.
std::size_t key_length(std::string_view bytes) {
  if (!bytes.starts_with("\x1b[") && !bytes.starts_with("\x1bO")) return 1;
  const auto* const end =
      std::find_if(bytes.begin() + 2, bytes.end(), [](char byte) { return byte >= '@'; });
  return std::min(static_cast<std::size_t>(end - bytes.begin()) + 1, bytes.size());
}

}  // namespace

std::vector<Key> decode_keys(std::string_view bytes) {
  std::vector<Key> keys;
  while (!bytes.empty()) {
    const std::string_view sent = bytes.substr(0, key_length(bytes));
    const auto* const bound =
        std::ranges::find(bindings, sent, [](const auto& each) { return each.first; });
    keys.push_back(bound == bindings.end() ? Key::other : bound->second);
    bytes.remove_prefix(sent.size());
  }
  return keys;
}

}  // namespace coppice::cli::top
