// Turns stored JSON, which may be damaged, into the records that list their fields in each_field().
#pragma once

#include <algorithm>
#include <utility>

#include "supervisor/wire/json.h"
#include "supervisor/wire/names.h"
#include "supervisor/wire/snapshot_fields.h"

namespace coppice::wire {

// Times and sizes below this can be added and scaled without overflow.
inline constexpr double largest_stored = 0x1p56;

// Each `read` says whether the value had the right shape.
struct FieldReader {
  const Json& object;
  bool ok = object.is_object();

  void operator()(const char* name, auto& value) {
    if (const auto found = object.find(name); found != object.end()) ok = read(*found, value) && ok;
  }

  static std::string bytes_of(std::string_view characters) {
    std::string bytes;
    for (std::size_t i = 0; i < characters.size(); ++i) {
      const auto lead = static_cast<unsigned char>(characters[i]);
      const bool pair = lead >= 0x80 && i + 1 < characters.size();
      bytes += static_cast<char>(pair ? lead << 6 | (characters[++i] & 0x3f) : lead);
    }
    return bytes;
  }
  static bool read(const Json& json, std::string& bytes) {
    if (json.is_string()) bytes = bytes_of(json.get_ref<const std::string&>());
    return json.is_string();
  }
  static bool read(const Json& json, bool& flag) {
    flag = json == true;
    return json.is_boolean();
  }
  static bool read(const Json& json, Duration& time) {
    std::int64_t count = 0;
    const bool good = read(json, count);
    time = Duration{count};
    return good;
  }
  static bool read(const Json& json, Instant& time) {
    std::optional<Duration> since;
    const bool good = read(json, since);
    time = since ? Instant{*since} : never;
    return good;
  }
  template <class T>
  static bool read(const Json& json, std::optional<T>& value) {
    value.reset();
    return json.is_null() || read(json, value.emplace());
  }
  template <class T>
  static bool read(const Json& json, std::vector<T>& items) {
    items.clear();
    const auto read_item = [&](const Json& item) { return read(item, items.emplace_back()); };
    return json.is_array() && std::all_of(json.begin(), json.end(), read_item);
  }
  template <class T>
  static bool read(const Json& json, std::map<std::string, T>& entries) {
    if (!json.is_object()) return false;
    return std::ranges::all_of(json.get_ref<const Json::object_t&>(), [&](const auto& entry) {
      return read(entry.second, entries[bytes_of(entry.first)]);
    });
  }
  template <class T>
  static bool read(const Json& json, T& value) {
    if constexpr (std::is_enum_v<T>) {
      constexpr auto names = names_of(T{});
      std::string word;
      const auto* found = read(json, word) ? std::ranges::find(names, word) : names.end();
      if (found != names.end()) value = static_cast<T>(found - names.begin());
      return found != names.end();
    } else if constexpr (std::is_integral_v<T>) {
      if (!json.is_number_integer() || std::abs(json.get<double>()) > largest_stored) return false;
      value = json.get<T>();
      return std::in_range<T>(json.get<std::int64_t>());
    } else {
      FieldReader fields{json};
      each_field(value, fields);
      return fields.ok;
    }
  }
};

}  // namespace coppice::wire
