// JSON written straight from records, for the snapshot and the status: a tree of values would take
// ten times as long. A record lists its fields in an each_field().
#pragma once

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "supervisor/wire/names.h"

namespace coppice::wire {

class JsonWriter {
 public:
  // Gives the JSON string for a text that is not plain ASCII.
  using Quote = std::string (*)(std::string_view text);

  explicit JsonWriter(Quote quote) : quote_{quote} {}

  void operator()(std::string_view name, const auto& value) {
    ((text_ += '"') += name) += "\":";
    write(value);
    text_ += ',';
  }

  void write_line(const auto& value) {
    write(value);
    text_ += '\n';
  }
  // The same, of an array.
  void write_list(const auto&... items) {
    text_ += '[';
    ((write(items), text_ += ','), ...);
    close(']');
    text_ += '\n';
  }

  std::string text() && { return std::move(text_); }

 private:
  void close(char bracket) {
    if (text_.back() == ',') text_.pop_back();
    text_ += bracket;
  }

  void write(std::string_view text) {
    const auto is_plain = [](char byte) {
      return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    };
    if (std::ranges::all_of(text, is_plain)) {
      ((text_ += '"') += text) += '"';
    } else {
      text_ += quote_(text);
    }
  }
  void write(bool flag) { text_ += flag ? "true" : "false"; }
  void write(double number) {
    text_ += std::isfinite(number) ? fmt::format(FMT_COMPILE("{}"), number) : "null";
  }
  void write(Duration time) { write(time.count()); }
  void write(Instant time) {
    write(time == never ? std::nullopt : std::optional{time - Instant{}});
  }

  template <class T>
  void write(const std::optional<T>& value) {
    if (value) return write(*value);
    text_ += "null";
  }
  template <class T>
  void write(const std::vector<T>& items) {
    text_ += '[';
    for (const T& item : items) {
      write(item);
      text_ += ',';
    }
    close(']');
  }
  template <class T>
  void write(const std::map<std::string, T>& entries) {
    text_ += '{';
    for (const auto& [key, value] : entries) {
      write(key);
      text_ += ':';
      write(value);
      text_ += ',';
    }
    close('}');
  }
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      write(std::string_view{value});
    } else if constexpr (std::is_enum_v<T>) {
      write(word_for(value));
    } else if constexpr (std::is_integral_v<T>) {
      text_ += fmt::format_int{value}.c_str();
    } else {
      text_ += '{';
      each_field(value, *this);
      close('}');
    }
  }

  Quote quote_;
  std::string text_;
};

}  // namespace coppice::wire
