#include "plugins/rules/count_limit.h"

#include <cmath>
#include <limits>

#include "policy/values.h"

namespace coppice::rules {
namespace {

Result<Threshold> read_threshold(const load::Value& value, load::Reading& /*reading*/) {
  const std::string text = TRY(load::trimmed_text(value));
  if (!text.ends_with('%')) {
    const std::int64_t count = TRY(parse_integer(text, 1, std::numeric_limits<int>::max()));
    return Threshold{.count = static_cast<int>(count)};
  }
  const double share = TRY(parse_percent(text));
  if (share > 0 && share <= 1) return Threshold{.share = share};
  return fail(R"({} is out of range; write more than "0%" and at most "100%")", quote(text));
}

// Two in a row were over the threshold while young, so this one must show that it still grows.
bool may_need_as_many(const Subject& subject, const CountedSubject& counted,
                      const Verdict& verdict) {
  const bool is_failing = counted.limit && *counted.count >= *counted.limit * 0.95;
  return subject.short_lives >= 2 && verdict.due - subject.born < short_life &&
         verdict.measured <= verdict.baseline * 1.1 && !is_failing;
}

// At the pace at which it took its last tenth of the limit, or all that is on record.
std::optional<Duration> time_left(const Subject& subject, const CountedSubject& counted,
                                  Instant now) {
  const std::vector<History::Point> points =
      history_of(subject.histories, counted.measure).points();
  if (points.empty() || !counted.limit) return std::nullopt;
  auto start = points.begin();
  for (auto point = points.begin(); point != points.end(); ++point) {
    if (point->low <= *counted.count - *counted.limit / 10) start = point;
  }
  const auto grown = static_cast<double>(*counted.count - start->low);
  if (grown < std::max(2.0, *counted.limit / 100.0)) return std::nullopt;
  // It has stayed where it is for longer than it took to get there.
  const auto got_there = std::find_if(start, points.end(), [&](const History::Point& point) {
    return point.high >= *counted.count;
  });
  if (got_there != points.end() && now - got_there->until > got_there->until - start->from) {
    return std::nullopt;
  }
  const double seconds = to_seconds(now - start->from) * (*counted.limit - *counted.count) / grown;
  return from_seconds(std::max(seconds, 1.0));
}

}  // namespace

std::optional<double> Threshold::under(std::optional<int> limit) const {
  if (count > 0) return count;
  return limit ? std::optional{std::ceil(share * *limit)} : std::nullopt;
}

std::string Threshold::text() const {
  return count > 0 ? std::to_string(count) : fmt::format("{:g}%", share * 100);
}

load::Type<std::optional<Threshold>> threshold_or_off() {
  using load::Value;
  return load::or_off<Threshold>(
      {R"({"type": ["integer", "string"], "minimum": 1, "pattern": "^\\s*\\+?[0-9.]+\\s*%?\\s*$"})",
       read_threshold, [](const Threshold& at) {
         return at.count > 0 ? Value::of_integer(at.count) : Value::of_text(at.text());
       }});
}

Needs count_needs(Measure measure) { return {.histories = {{measure, 5min}}}; }

// `due` is when it reached recycle_at, and `baseline` its count then.
Verdict judge_count(const Subject& subject, const CountedSubject& counted, const Verdict& previous,
                    Instant now) {
  if (!counted.count) return {.quiet_until = previous.quiet_until};
  Verdict verdict{.finding = Finding::healthy,
                  .measured = static_cast<double>(*counted.count),
                  .quiet_until = previous.quiet_until};
  if (counted.recycle_at && verdict.measured >= *counted.recycle_at) {
    verdict.due = std::min(previous.due, now);
    verdict.baseline = previous.due == never ? verdict.measured : previous.baseline;
    // A leak that reached the threshold so soon adds another tenth within this time.
    const bool has_stopped = now >= verdict.due + (verdict.due - subject.born) / 4 + 1s;
    verdict.finding = !may_need_as_many(subject, counted, verdict) ? Finding::recycle
                      : has_stopped                                ? Finding::warn
                                                                   : Finding::undecided;
    return verdict;
  }
  // Load that hovers at the threshold is told of once.
  const double ease = previous.finding == Finding::warn ? 0.9 : 1;
  if (!counted.warn_at || verdict.measured < ease * *counted.warn_at) return verdict;
  verdict.finding = Finding::warn;
  verdict.quiet_until = now + 10min;
  return verdict;
}

std::string describe_count(const Subject& subject, const CountedSubject& counted,
                           const Verdict& verdict, Instant now) {
  if (!counted.count) return fmt::format("has no count of its {}", counted.noun);
  std::string text = fmt::format("has {} {}", *counted.count, counted.noun);
  if (*counted.count == 1) text.pop_back();
  if (counted.limit) text += fmt::format(", of a limit of {}", *counted.limit);
  if (verdict.finding < Finding::warn) return text;

  if (verdict.due != never && counted.recycle_at) {
    text +=
        fmt::format(", and has reached {}.recycle_at of {:.0f}", counted.key, *counted.recycle_at);
    if (verdict.finding == Finding::recycle) return text;
    return text + ". Fresh workers need as many, so it is left alone; raise that";
  }
  if (counted.limit && *counted.count >= *counted.limit) {
    text += ", and can have no more";
  } else if (const std::optional<Duration> left = time_left(subject, counted, now)) {
    text += ", and will reach that in about " + in_words(*left);
  }
  if (counted.recycle_at) return text;
  return fmt::format("{}; {}.recycle_at would replace it in time", text, counted.key);
}

}  // namespace coppice::rules
