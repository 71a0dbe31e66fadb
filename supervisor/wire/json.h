// What the JSON codecs share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace coppice::wire {

using Json = nlohmann::json;

// A byte that is not UTF-8 becomes U+FFFD.
inline std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline std::string to_line(const Json& value) { return to_text(value) + '\n'; }

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace coppice::wire
