// The name that a mistyped word was probably meant to be.
#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace coppice::cli {

std::optional<std::string_view> suggest(std::string_view word,
                                        std::span<const std::string_view> names);

}  // namespace coppice::cli
