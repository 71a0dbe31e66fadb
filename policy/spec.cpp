#include "policy/spec.h"

#include <algorithm>
#include <array>
#include <utility>

namespace coppice {

std::string Address::text() const {
  if (is_unix()) return path;
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

std::string AttachSpec::text() const {
  constexpr std::array kinds{"the unit ", "the cgroup ", "the process in ", "process "};
  return kinds.at(static_cast<std::size_t>(kind)) + printable(name);
}

std::string expand(std::string_view text, std::string_view pool, int slot) {
  const std::string number = std::to_string(slot);
  const std::array<std::pair<std::string_view, std::string_view>, 4> fields{
      {{"{{slot}}", "{slot}"}, {"{{pool}}", "{pool}"}, {"{slot}", number}, {"{pool}", pool}}};
  std::string expanded;
  for (std::size_t brace = 0; (brace = text.find('{')) != std::string_view::npos;) {
    expanded += text.substr(0, brace);
    text.remove_prefix(brace);
    const auto* field = std::ranges::find_if(
        fields, [&](const auto& each) { return text.starts_with(each.first); });
    expanded += field == fields.end() ? "{" : field->second;
    text.remove_prefix(field == fields.end() ? 1 : field->first.size());
  }
  return expanded.append(text);
}

}  // namespace coppice
