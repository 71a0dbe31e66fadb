// Sizes, times, CPU, numbers and booleans, as people write them.
#include "policy/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "supervisor/base/text.h"

namespace coppice {
namespace {

struct Quantity {
  double amount = 0;
  std::string_view unit;
};

// Takes "1.5 G" from the front of `text`.
std::optional<Quantity> take_quantity(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  Quantity quantity;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), quantity.amount);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  text = trim(text.substr(digits.size()));
  quantity.unit = text.substr(0, text.find_first_of("0123456789. \t"));
  text = trim(text.substr(quantity.unit.size()));
  return quantity;
}

std::optional<Quantity> only_quantity(std::string_view text) {
  text = trim(text);
  const auto quantity = take_quantity(text);
  return text.empty() ? quantity : std::nullopt;
}

template <class... Args>
Failure refuse_value(std::string_view text, fmt::format_string<Args...> why, Args&&... args) {
  return fail(Fault::invalid, "{} {}", quote(text), fmt::format(why, std::forward<Args>(args)...));
}

Failure not_a_quantity(std::string_view text, std::string_view kind, std::string_view example) {
  if (trim(text).starts_with('-')) {
    return refuse_value(text, "is negative; write {} such as {}", kind, example);
  }
  if (text.find(',') != std::string_view::npos) {
    return refuse_value(text,
                        "has a comma, which may mark decimals or thousands; "
                        "write a point for decimals, and nothing between thousands");
  }
  return refuse_value(text, "is not {}; write one such as {}", kind, example);
}

std::optional<double> bytes_in(std::string_view spelling) {
  const std::string unit = lower_case(spelling);
  if (unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const std::size_t power = std::string_view{"kmgtp"}.find(unit.front());
  const std::string_view rest = std::string_view{unit}.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  return std::pow(1024, power + 1);
}

std::optional<double> seconds_in(std::string_view spelling) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units{{
      {"us usec", 1e-6},
      {"ms msec millisecond milliseconds", 1e-3},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86400},
      {"w week weeks", 604800},
  }};
  const std::string unit = lower_case(spelling);
  for (const auto& [names, seconds] : units) {
    if (std::ranges::count(split(names, ' '), unit) != 0) return seconds;
  }
  return std::nullopt;
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  constexpr std::string_view example = R"("512M" or "1.5G")";
  const auto size = only_quantity(text);
  if (!size) return not_a_quantity(text, "a size", example);
  if (size->unit.empty() && size->amount == 0) return 0;  // the same in every unit
  if (size->unit.empty()) {
    return refuse_value(text,
                        "has no unit, and would be bytes to systemd, MiB to "
                        R"(uWSGI and percent to circus; write "{0}M" or "{0}B")",
                        trim(text));
  }
  const auto scale = bytes_in(size->unit);
  if (!scale) return not_a_quantity(text, "a size", example);
  const double bytes = size->amount * *scale;
  if (bytes > 0x1p60) return refuse_value(text, "is too large; write at most \"1024P\"");
  return std::llround(bytes);
}

Result<double> parse_percent(std::string_view text) {
  const auto share = only_quantity(text);
  if (!share || share->unit != "%") return not_a_quantity(text, "a percentage", R"("80%")");
  return share->amount / 100;
}

Result<double> parse_multiple(std::string_view text) {
  const auto times = only_quantity(text);
  if (!times || lower_case(times->unit) != "x")
    return not_a_quantity(text, "a multiple", R"("3x")");
  if (times->amount >= 1.1 && times->amount <= 1000) return times->amount;
  return refuse_value(text, R"(is out of range; write from "1.1x" to "1000x")");
}

Result<Duration> parse_duration(std::string_view text) {
  double total = 0;
  std::string_view rest = trim(text);
  const bool bare = rest.find_first_not_of("+0123456789.") == std::string_view::npos;
  do {
    const auto part = take_quantity(rest);
    if (part && part->unit == "M") {
      return refuse_value(text, R"(would be months to systemd; write "{:g}m" for minutes)",
                          part->amount);
    }
    const auto scale = part ? seconds_in(bare ? "s" : part->unit) : std::nullopt;
    if (!scale) return not_a_quantity(text, "a time", R"("500ms", "30s" or "1h30m")");
    total += part->amount * *scale;
  } while (!rest.empty());
  if (total > 3650 * 86400) return refuse_value(text, "is too long; write at most \"3650d\"");
  return from_seconds(total);
}

Result<Cores> parse_cores(std::string_view text, int host_cores) {
  constexpr std::string_view example = R"("50%" of one core, 1.5 cores or "500m")";
  const auto share = only_quantity(text);
  if (!share) return not_a_quantity(text, "a share of CPU", example);
  const std::string unit = lower_case(share->unit);
  Cores cores = share->amount;
  if (unit == "%") {
    cores /= 100;
  } else if (unit == "m") {
    cores /= 1000;
  } else if (unit.empty() && cores > host_cores) {
    return refuse_value(text,
                        R"(is more cores than the {} here; write "{:g}%" for )"
                        R"(that share of one core, or "{:g}%" if cores are meant)",
                        host_cores, cores, cores * 100);
  } else if (!unit.empty() && unit != "core" && unit != "cores") {
    return not_a_quantity(text, "a share of CPU", example);
  }
  if (cores < 0.001) {
    return refuse_value(text,
                        R"(leaves no CPU at all; write at least "0.1%", or "off" for no limit)");
  }
  if (cores > 65536) return refuse_value(text, "is too large; write at most 65536 cores");
  return cores;
}

Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.ends_with(".0")) digits.remove_suffix(2);  // as a template's arithmetic writes it
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  const bool whole = error != std::errc::invalid_argument && end == digits.end();
  if (whole && error == std::errc{} && number >= least && number <= most) return number;
  return refuse_value(text, "is {}; write a whole number from {} to {}",
                      whole ? "out of range" : "not a whole number", least, most);
}

Result<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return refuse_value(text, "is neither true nor false; write one of those");
}

Result<unsigned> parse_mode(std::string_view text) {
  std::string_view digits = trim(text);
  if (digits.starts_with("0o")) digits.remove_prefix(2);
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (error == std::errc{} && end == digits.end() && mode <= 0777) return mode;
  return refuse_value(text, R"(is not a file mode; write octal digits, from "000" to "777")");
}

}  // namespace coppice
