// A worker that has lived for about recycle.max_age.
#include <cmath>
#include <numbers>

#include "policy/rules/rule.h"

namespace coppice::rules {
namespace {

struct AgeSettings {
  std::optional<Duration> max_age;
};

std::optional<Duration> max_age_of(const PoolSpec& spec) {
  return spec.rule_settings.of<AgeSettings>().max_age;
}

void summarize_age(const PoolSpec& spec, Summary& summary) {
  if (const auto age = max_age_of(spec))
    summary.limits.push_back("recycle by age " + format_duration(*age));
}

// Multiples of the golden ratio are spread evenly however many are taken, so workers with
// consecutive ids leave well apart: over the last fifth of max_age, never after it.
Duration lifetime_of(std::uint64_t id, Duration max_age) {
  const double spread = std::fmod(static_cast<double>(id) * std::numbers::phi, 1.0);
  return from_seconds(to_seconds(max_age) * (1 - spread / 5));
}

Verdict judge_age(const Subject& subject, const Verdict& /*previous*/, Instant now) {
  const std::optional<Duration> max_age = max_age_of(subject.spec);
  if (!max_age || !subject.is_worker()) return {.finding = Finding::off};
  const Instant due = subject.born + lifetime_of(subject.id, *max_age);
  return {.finding = now >= due ? Finding::recycle : Finding::healthy,
          .measured = to_seconds(now - subject.born),
          .limit = to_seconds(*max_age),
          .due = due};
}

std::string describe_age(const Subject& subject, const Verdict& verdict, Instant now) {
  if (!max_age_of(subject.spec)) return "has no recycle.max_age";
  if (verdict.finding == Finding::off) return "is not held to recycle.max_age";
  const std::string age =
      fmt::format("is {} old, of a max_age of {}", format_duration(now - subject.born),
                  format_duration(from_seconds(verdict.limit)));
  return now >= verdict.due ? age : age + ", and is due in " + format_duration(verdict.due - now);
}

}  // namespace

Rule max_age() {
  using namespace load;
  return {.name = "age",
          .urgency = Urgency::routine,
          .keys = {pool_key("recycle.max_age", SETTING(AgeSettings, max_age),
                            or_off(positive_duration()), "Replace a worker by this age.")},
          .judge = judge_age,
          .describe = describe_age,
          .summarize = summarize_age};
}

}  // namespace coppice::rules
