// The leak rule: finds lasting growth, and asks for a recycle once the limit is within the horizon.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "policy/rules/rule.h"
#include "supervisor/evidence/trend.h"

namespace coppice::rules {
namespace {

// A forecast beyond this means nothing, and could overflow the clock.
constexpr Duration longest_forecast = 24h * 3650;

// A policy that sets a shorter one asks for quick verdicts, and has each growth told at once.
constexpr Duration default_window = 15min;

enum class LeakAction { recycle, warn, off };

struct LeakSettings {
  LeakAction action = LeakAction::warn;
  Duration warmup = 2min;
  Duration window = default_window;
  Duration horizon = 30min;
};

const LeakSettings& leak_settings(const PoolSpec& spec) {
  return spec.rule_settings.of<LeakSettings>();
}

// By default a leak is recycled only where another worker can serve meanwhile.
void choose_leak_action(PoolSpec& pool) {
  const bool covered = pool.workers > 1 || pool.recycle.surge > 0 || pool.profile;
  if (covered && (pool.memory.has_limit() || pool.is_attached()))
    pool.rule_settings.of<LeakSettings>().action = LeakAction::recycle;
}

load::Keys<PoolSpec> leak_keys() {
  using namespace load;
  constexpr PoolCondition watching{
      [](const PoolSpec& pool, const Value&) {
        return leak_settings(pool).action != LeakAction::off || pool.memory.recycle_multiple;
      },
      Severity::warning, R"(this does nothing while leak.action is "off"; remove the key)"};
  return {
      pool_key("leak.action", SETTING(LeakSettings, action),
               one_of<LeakAction>({"recycle", "warn", "off"}),
               "What to do about a worker that leaks.")
          .otherwise(choose_leak_action),
      pool_key("leak.warmup", SETTING(LeakSettings, warmup), duration(),
               "How long a new worker's growth is ignored.")
          .only(watching),
      pool_key("leak.window", SETTING(LeakSettings, window), positive_duration(),
               "How long growth must last to be a leak.")
          .only(watching),
      pool_key("leak.horizon", SETTING(LeakSettings, horizon), duration(),
               "Recycle once the limit is forecast within this time.")
          .only(watching),
      pool_key("leak.diagnose", FIELD(diagnose), boolean(),
               "Say what leaks and where the CPU goes, unasked."),
  };
}

bool has_limit_to_forecast(const PoolSpec& spec) {
  return spec.memory.has_limit() || spec.master.recycle_at || spec.master.helper_recycle_at ||
         spec.is_attached();
}

std::vector<Conflict> leak_conflicts(const PoolSpec& spec) {
  if (leak_settings(spec).action != LeakAction::recycle || has_limit_to_forecast(spec)) return {};
  return {
      {"leak.action", "there is no limit to forecast, so a leak is only reported; set memory.max"}};
}

void summarize_leak(const PoolSpec& spec, Summary& summary) {
  constexpr std::array remarks{"a leak is recycled", "a leak is reported", "leaks are ignored"};
  LeakAction action = leak_settings(spec).action;
  const bool can_recycle = spec.enforce && has_limit_to_forecast(spec);
  if (action == LeakAction::recycle && !can_recycle) action = LeakAction::warn;
  summary.remarks.emplace_back(remarks.at(static_cast<std::size_t>(action)));
}

// The history is kept even while the rule is off, for the charts.
Needs leak_needs(const PoolSpec& spec) {
  const LeakSettings& leak = leak_settings(spec);
  Needs needs{.histories = {{Measure::memory, leak.window}}, .warmup = leak.warmup};
  if (leak.action != LeakAction::off) needs.interval = leak.window / 30;
  return needs;
}

std::optional<Bytes> own_limit(const Subject& subject, Instant now) {
  const std::optional<Bytes> soft = recycle_size(subject, now);
  return soft || !subject.is_worker() ? soft : subject.spec.memory.max;
}

Trend trend_of(const Subject& subject, const Verdict& previous, Instant now) {
  const LeakSettings& leak = leak_settings(subject.spec);
  const bool grew = previous.growth > 0;
  return find_trend(history_of(subject.histories, Measure::memory),
                    {.from = subject.ready + leak.warmup,
                     .window = leak.window,
                     .was_leaking = grew,
                     .held_since = grew && now < previous.holds_until ? previous.since : never});
}

// Where the pool's other workers levelled off, if this one has yet to pass that.
std::optional<Plateau> plateau_ahead(const Subject& subject, const Trend& trend) {
  if (!subject.experience || trend.shape != Trend::Shape::leaking) return std::nullopt;
  const std::optional<Plateau> plateau = subject.experience->warm_up(subject.id);
  return plateau && trend.last_floor <= plateau->floor * 21 / 20 ? plateau : std::nullopt;
}

Duration time_to_grow(double bytes, double growth) {
  return from_seconds(std::clamp(bytes / growth, 0.0, to_seconds(longest_forecast)));
}

// `limit` is the size at which the worker first meets its own limit or fills the pool.
Verdict forecast(const Subject& subject, const Trend& trend, Instant now) {
  const double growth = trend.leak.growth;
  Verdict verdict{
      .measured = static_cast<double>(trend.leak.peak), .growth = growth, .since = trend.since};
  std::optional<double> limit = own_limit(subject, now);
  if (subject.pool_headroom) {
    const double share = growth / (growth + std::max(subject.siblings_growth, 0.0));
    const double full = verdict.measured + share * static_cast<double>(*subject.pool_headroom);
    limit = std::min(limit.value_or(full), full);
  }
  if (!limit) return verdict;
  verdict.limit = *limit;
  verdict.due = now + time_to_grow(*limit - verdict.measured, growth);
  return verdict;
}

// Most growth ends by itself, so a forecast is trusted only about as far as the growth has lasted.
bool is_sure(const Subject& subject, const Trend& trend, const Verdict& verdict, Instant now) {
  const LeakSettings& leak = leak_settings(subject.spec);
  if (leak.window < default_window) return true;
  // Noise often rises five times running.
  constexpr std::size_t least_spans = 10;
  if (trend.leak.spans < least_spans) return false;
  // A young worker's cache may be filling. If it is not, a graceful limit still ends it in time.
  const bool is_young = now < subject.ready + leak.warmup + 3 * leak.window;
  const bool leaked_before =
      subject.experience && subject.experience->growth == Experience::Growth::proven;
  const bool limit_kills =
      verdict.due != never && !recycle_size(subject, now) && !subject.spec.memory.pool_recycle_at;
  if (is_young && !leaked_before && !limit_kills) return false;

  const Duration lasted = now - verdict.since;
  const bool has_doubled = verdict.growth * to_seconds(lasted) >= verdict.measured / 2;
  if (verdict.due == never) return has_doubled || lasted >= 24h;
  return has_doubled || verdict.due <= now + std::max(leak.horizon, lasted * 3 / 4);
}

// A leak can hide, and a limit can be met early, by as long as it takes to outgrow the noise.
void allow_for_noise(const Subject& subject, const Trend& trend, Verdict& verdict, Instant now) {
  const Leak& leak = trend.leak;
  const Duration noise = time_to_grow(static_cast<double>(leak.swing), leak.growth);
  const Duration lasted = now - verdict.since;
  verdict.margin = std::min(noise, lasted / 4) +
                   time_to_grow(static_cast<double>(leak.worst_peak - leak.peak), leak.growth);
  const Duration hold = std::min(noise, lasted / 2 - leak_settings(subject.spec).window);
  if (!trend.is_paused) verdict.holds_until = std::max(verdict.holds_until, now + hold);
}

Verdict weigh_history(const Subject& subject, const Verdict& previous, Instant now) {
  const Trend trend = trend_of(subject, previous, now);
  if (trend.shape == Trend::Shape::unknown) return {.quiet_until = previous.quiet_until};
  if (trend.shape != Trend::Shape::leaking || plateau_ahead(subject, trend)) {
    return {.finding = Finding::healthy,
            .measured = static_cast<double>(trend.last_floor),
            .quiet_until = previous.quiet_until};
  }
  Verdict verdict = forecast(subject, trend, now);
  verdict.holds_until = previous.holds_until;
  verdict.quiet_until = previous.quiet_until;
  allow_for_noise(subject, trend, verdict, now);
  if (previous.finding >= Finding::warn || now < previous.quiet_until ||
      is_sure(subject, trend, verdict, now)) {
    verdict.finding = Finding::warn;
    // A pause that is shorter than the growth before it does not make a second leak.
    verdict.quiet_until = std::max(verdict.quiet_until, now + (now - verdict.since));
  }
  return verdict;
}

Verdict judge_leak(const Subject& subject, const Verdict& previous, Instant now) {
  const LeakSettings& leak = leak_settings(subject.spec);
  if (leak.action == LeakAction::off) return {.finding = Finding::off};
  if (now < subject.ready + leak.warmup) return {};

  const bool stale = subject.history_grew || previous.finding == Finding::off;
  Verdict verdict = stale ? weigh_history(subject, previous, now) : previous;
  if (verdict.finding >= Finding::warn) {
    const bool is_near = verdict.due <= now + leak.horizon + verdict.margin;
    verdict.finding =
        leak.action == LeakAction::recycle && is_near ? Finding::recycle : Finding::warn;
    verdict.may_wait = leak.horizon / 10;
  }
  return verdict;
}

// By the hour, unless the leak is so young that an hour's worth would mislead.
std::string pace_in_words(double growth, Duration lasted) {
  if (lasted < 1min) return format_bytes(std::llround(growth)) + " a second";
  if (lasted < 10min) return format_bytes(std::llround(growth * 60)) + " a minute";
  return format_bytes(std::llround(growth * 3600)) + " an hour";
}

std::string describe_growth(const Subject& subject, const Verdict& verdict, Instant now) {
  const Duration lasted = now - verdict.since;
  const std::string grown =
      fmt::format("has grown {} for {}", pace_in_words(verdict.growth, lasted), in_words(lasted));
  if (verdict.due == never) {
    return fmt::format("{}, to {}, and has no memory limit", grown,
                       format_bytes(std::llround(verdict.measured)));
  }
  const std::optional<Bytes> own = own_limit(subject, now);
  std::string limit = "its pool's limit";
  if (subject.service_limit)
    limit = "the service's limit of " + format_bytes(*subject.service_limit);
  if (own && static_cast<double>(*own) == verdict.limit)
    limit = "its limit of " + format_bytes(*own);
  if (verdict.due <= now) return fmt::format("{} and is at {}", grown, limit);
  return fmt::format("{} and will reach {} in about {}", grown, limit, in_words(verdict.due - now));
}

std::string describe_wait(const Subject& subject, Instant now) {
  const LeakSettings& leak = leak_settings(subject.spec);
  // An attached service was running before it was watched.
  const std::vector<History::Point> points =
      history_of(subject.histories, Measure::memory).points();
  const Instant first_seen = points.empty() ? now : points.front().from;
  const Duration warm_for = now - std::max(subject.ready + leak.warmup, first_seen);
  if (warm_for < 0s) {
    return fmt::format("is warming up for another {}, and is then watched for {} before a verdict",
                       in_words(-warm_for), in_words(leak.window));
  }
  if (warm_for < leak.window) {
    return fmt::format("has been watched for {} of the {} that a verdict needs", in_words(warm_for),
                       in_words(leak.window));
  }
  return fmt::format("has too few samples in the last {} for a verdict", in_words(leak.window));
}

std::string_view why_no_leak(Trend::Shape shape) {
  switch (shape) {
    case Trend::Shape::uneven: return ", but not steadily";
    case Trend::Shape::familiar: return ", but it has come down from there before";
    case Trend::Shape::slowing: return ", but is levelling off";
    case Trend::Shape::unknown:
    case Trend::Shape::level:
    case Trend::Shape::leaking: break;
  }
  return "";
}

std::string describe_leak(const Subject& subject, const Verdict& verdict, Instant now) {
  if (verdict.finding == Finding::off) return "is not watched for leaks: leak.action is \"off\"";
  if (verdict.growth > 0) {
    const bool sure = verdict.finding >= Finding::warn;
    return describe_growth(subject, verdict, now) + (sure ? "" : "; it may yet level off");
  }
  const Trend trend = trend_of(subject, verdict, now);
  if (const std::optional<Plateau> plateau = plateau_ahead(subject, trend)) {
    return fmt::format("is warming up: it is at {}, and others of its pool levelled off at {}",
                       format_bytes(trend.last_floor), format_bytes(plateau->floor));
  }
  if (verdict.finding == Finding::undecided || trend.shape == Trend::Shape::unknown) {
    return describe_wait(subject, now);
  }
  const std::string first = format_bytes(trend.first_floor);
  const std::string last = format_bytes(trend.last_floor);
  const std::string lately = in_words(now - trend.since);
  if (first == last) {
    return fmt::format("shows no leak: its floor has been {} for {}", last, lately);
  }
  return fmt::format("shows no leak: its floor went from {} to {} in the last {}{}", first, last,
                     lately, why_no_leak(trend.shape));
}

std::optional<double> growth_figure(const Verdict& verdict, Instant /*now*/) {
  return verdict.finding >= Finding::warn ? std::optional{verdict.growth} : std::nullopt;
}

std::optional<double> seconds_to_limit(const Verdict& verdict, Instant now) {
  if (verdict.finding < Finding::warn || verdict.due == never) return std::nullopt;
  return std::max(0.0, to_seconds(verdict.due - now));
}

}  // namespace

Rule leak_trend() {
  return {.name = "leak",
          .urgency = Urgency::forecast,
          .keys = leak_keys(),
          .needs = leak_needs,
          .judge = judge_leak,
          .describe = describe_leak,
          .conflicts = leak_conflicts,
          .summarize = summarize_leak,
          .figures = {{.name = "growth_bytes_per_second",
                       .metric = "worker_growth_bytes_per_second",
                       .help = "Growth that the leak rule has found.",
                       .of = growth_figure,
                       .in_event = true},
                      {.name = "seconds_to_limit",
                       .metric = "worker_time_to_limit_seconds",
                       .help = "Forecast time until it reaches its limit.",
                       .of = seconds_to_limit}},
          .has_own_event = true,
          .diagnoses = Measure::memory};
}

}  // namespace coppice::rules
