// A worker that has lived for about recycle.max_age.
#include <cmath>
#include <numbers>

#include "plugins/rules/catalog.h"

namespace coppice::rules {
namespace {

// Multiples of the golden ratio are spread evenly however many are taken, so workers with
// consecutive ids leave well apart: over the last fifth of max_age, never after it.
Duration lifetime_of(std::uint64_t id, Duration max_age) {
  const double spread = std::fmod(static_cast<double>(id) * std::numbers::phi, 1.0);
  return from_seconds(to_seconds(max_age) * (1 - spread / 5));
}

Verdict judge_age(const Subject& subject, const Verdict& /*previous*/, Instant now) {
  const std::optional<Duration> max_age = subject.spec.recycle.max_age;
  if (!max_age || subject.role == Role::master) return {.finding = Finding::off};
  const Instant due = subject.born + lifetime_of(subject.id, *max_age);
  return {.finding = now >= due ? Finding::recycle : Finding::healthy,
          .measured = to_seconds(now - subject.born),
          .limit = to_seconds(*max_age),
          .due = due};
}

std::string describe_age(const Subject& subject, const Verdict& verdict, Instant now) {
  if (!subject.spec.recycle.max_age) return "has no recycle.max_age";
  if (verdict.finding == Finding::off) return "is not held to recycle.max_age";
  const std::string age =
      fmt::format("is {} old, of a max_age of {}", format_duration(now - subject.born),
                  format_duration(from_seconds(verdict.limit)));
  return now >= verdict.due ? age : age + ", and is due in " + format_duration(verdict.due - now);
}

}  // namespace

const Rule max_age{"age", Reason::age, judge_age, describe_age};

}  // namespace coppice::rules
