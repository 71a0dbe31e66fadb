// Small operations on text that several layers need.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/error.h"

namespace coppice {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& words, std::string_view separator);
std::string lower_case(std::string_view text);  // of ASCII letters
std::string upper_case(std::string_view text);

// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view word,
                                   const std::vector<std::string>& candidates);

// `path` as seen from `folder`, without "." parts or doubled slashes. The disk is not consulted.
std::string resolve_path(std::string_view path, std::string_view folder);
std::string folder_of(std::string_view path);

// One line of valid UTF-8 that a terminal shows and does not obey: control characters and
// stray bytes are written out as \xNN.
std::string printable(std::string_view text);

// Fills in {pool} and {slot}. {{slot}} is the text "{slot}"; other braces are left alone.
std::string expand(std::string_view text, std::string_view pool, int slot);

// A POSIX extended regular expression, in which ^ and $ match at each line. \d is a digit.
class Pattern {
 public:
  static Result<Pattern> compile(std::string source);

  bool found_in(std::string_view text) const;
  const std::string& source() const { return source_; }
  bool operator==(const Pattern& other) const { return source_ == other.source_; }

 private:
  struct Compiled;
  std::string source_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace coppice
