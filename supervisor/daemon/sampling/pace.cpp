#include "supervisor/daemon/sampling/pace.h"

#include <algorithm>

namespace coppice::daemon {
namespace {

constexpr double sudden_growth = 100 * mib;
constexpr Duration interval_per_item = 30ms;

}  // namespace

std::optional<Bytes> Bounds::headroom(Bytes size) const {
  if (soft >= size && !(hard >= size && hard < soft)) return *soft - size;
  return hard >= size ? std::optional{*hard - size} : std::nullopt;
}

Duration routine_interval(Duration longest, std::size_t measured) {
  const Duration interval =
      std::clamp<Duration>(interval_per_item * std::int64_t(measured), 1s, 30s);
  return std::max<Duration>(std::min(interval, longest), 100ms);
}

Duration safe_interval(Bytes headroom, double growth) {
  const Duration soonest = growth > 0 ? 15ms : 60ms;
  const double seconds = static_cast<double>(headroom) / std::max(sudden_growth, 2 * growth);
  return std::max(soonest, from_seconds(std::min(seconds, 3600.0)));
}

Duration host_interval(Bytes spare, Bytes reserve, Bytes fallen, Duration since) {
  const double growth = static_cast<double>(fallen) / to_seconds(since + 1us);
  const bool is_filling = growth > static_cast<double>(spare) / 30;
  return std::max<Duration>(safe_interval(spare - 2 * reserve, growth), is_filling ? 100ms : 500ms);
}

Instant on_grid(Instant now, Duration interval) {
  Duration step = 1ms;
  for (const Duration coarser : {20ms, 100ms}) step = interval >= 3 * coarser ? coarser : step;
  for (const Duration coarser : {500ms, 1000ms}) step = interval >= coarser ? coarser : step;
  const Instant due = now + interval;
  return due - due.time_since_epoch() % step;
}

}  // namespace coppice::daemon
