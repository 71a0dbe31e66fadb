#include "supervisor/cli/view/cells.h"

#include <array>
#include <cmath>
#include <utility>

#include "supervisor/base/units.h"

namespace coppice::cli::view {
namespace {

Style style_of_word(std::string_view word) {
  constexpr std::array<std::pair<Style, std::string_view>, 5> words{{
      {Style::good, " running ready healthy add attach "},
      {Style::accent, " starting draining waiting recycle roll update "},
      {Style::warning, " degraded backoff warn warning leak would_recycle futile kill killing "},
      {Style::bad, " held hold stuck oom start_failed recycle_failed remove "},
      {Style::dim, " stopped exited off undecided none "},
  }};
  const std::string whole = ' ' + std::string{word} + ' ';
  for (const auto& [style, listed] : words) {
    if (listed.find(whole) != std::string_view::npos) return style;
  }
  return Style::plain;
}

std::string percent(double share) { return std::to_string(std::llround(share * 100)) + '%'; }

Json first_limit(const Json& pool, std::string_view graceful, std::string_view hard) {
  const Json limits = pool["limits"];
  return limits[graceful] ? limits[graceful] : limits[hard];
}

}  // namespace

Line count_cell(const Json& number) {
  const auto value = number.integer();
  return value ? std::to_string(*value) : "";
}

Line bytes_cell(const Json& bytes) {
  const auto value = bytes.integer();
  return value ? format_bytes(*value) : "";
}

Line cores_cell(const Json& cores) {
  const auto value = cores.number();
  return value ? format_cores(*value) : "";
}

Line time_cell(const Json& seconds) {
  constexpr double century = 100.0 * 365 * 86400;
  const auto value = seconds.number();
  if (!value || *value > century) return {};
  return format_duration(std::chrono::floor<std::chrono::seconds>(from_seconds(*value)));
}

Line rate_cell(const Json& bytes_per_second) {
  const double value = bytes_per_second.number().value_or(0);
  return value > 0 ? Line{"+" + format_rate(value), Style::warning} : Line{};
}

Line throttled_cell(const Json& share) {
  const double value = share.number().value_or(0);
  return value >= 0.005 ? Line{percent(value), Style::warning} : Line{};
}

Line files_cell(const Json& worker) {
  const double share = share_of(worker["open_files"], worker["open_files_limit"]).value_or(0);
  const Style style = style_of_share(share);
  if (style == Style::good) return count_cell(worker["open_files"]);
  return {
      fmt::format("{}/{}", *worker["open_files"].integer(), *worker["open_files_limit"].integer()),
      style};
}

Line word_cell(const Json& word) {
  const std::string text = word.text();
  return {text, style_of_word(text)};
}

Json worker_limit(const Json& pool) { return first_limit(pool, "recycle_at", "max"); }
Json pool_limit(const Json& pool) { return first_limit(pool, "pool_recycle_at", "pool_max"); }
Json helper_limit(const Json& pool) { return pool["limits"]["helper_recycle_at"]; }

std::optional<double> share_of(const Json& memory, const Json& limit) {
  if (!memory.number() || limit.number().value_or(0) <= 0) return std::nullopt;
  return *memory.number() / *limit.number();
}

Style style_of_share(double share) {
  if (share >= 0.9) return Style::bad;
  return share >= 0.75 ? Style::warning : Style::good;
}

Line share_cell(std::optional<double> share) {
  return share ? Line{percent(*share), style_of_share(*share)} : Line{};
}

std::string target_name(const Json& pool, const Json& slot) {
  const auto index = slot.integer();
  return index ? pool.text() + ':' + std::to_string(*index) : pool.text();
}

std::string row_name(const Json& pool, const Json& row) {
  return row["name"] ? pool.text() + ':' + row["name"].text() : target_name(pool, row["slot"]);
}

}  // namespace coppice::cli::view
