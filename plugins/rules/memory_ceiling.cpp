// A worker, a master or a helper that stays above its recycle_at.
#include <algorithm>
#include <cmath>

#include "policy/rules/rule.h"

namespace coppice::rules {
namespace {

bool has_multiple(const Subject& subject) {
  return subject.experience != nullptr && subject.spec.memory.recycle_multiple;
}

std::string_view ceiling_key(Role role) {
  if (role == Role::master) return "master.recycle_at";
  return role == Role::helper ? "master.helper_recycle_at" : "memory.recycle_at";
}

Verdict judge_ceiling(const Subject& subject, const Verdict& previous, Instant now) {
  const std::optional<Bytes> limit = recycle_size(subject, now);
  if (!limit) return {.finding = has_multiple(subject) ? Finding::undecided : Finding::off};
  if (!subject.readings.memory) {
    return {.limit = static_cast<double>(*limit), .since = previous.since};
  }

  Verdict verdict{.finding = Finding::healthy,
                  .measured = static_cast<double>(*subject.readings.memory),
                  .limit = static_cast<double>(*limit)};
  if (verdict.measured <= verdict.limit) return verdict;
  verdict.since = verdict.due = std::min(previous.since, now);
  const bool sustained = now - verdict.since >= subject.spec.memory.sustain;
  verdict.finding = sustained ? Finding::recycle : Finding::undecided;
  return verdict;
}

std::string describe_ceiling(const Subject& subject, const Verdict& verdict, Instant now) {
  if (verdict.finding == Finding::off) return fmt::format("has no {}", ceiling_key(subject.role));
  const double times = subject.spec.memory.recycle_multiple.value_or(0);
  if (verdict.limit == 0) {
    return fmt::format("is held to {:g} times the pool's usual size once leak.warmup is over",
                       times);
  }
  if (!subject.readings.memory) return "could not be measured";
  const bool above = verdict.since != never;
  const std::string size = format_bytes(std::llround(verdict.measured));
  const std::string limit = format_bytes(std::llround(verdict.limit));
  std::string text = fmt::format("uses {}, {}{} its limit of {}", size,
                                 size == limit ? "just " : "", above ? "above" : "within", limit);
  if (has_multiple(subject) && subject.spec.memory.recycle_at != std::llround(verdict.limit)) {
    text += fmt::format(" ({:g}x the usual {})", times,
                        format_bytes(subject.experience->usual_size().value_or(0)));
  }
  const Duration sustain = subject.spec.memory.sustain;
  if (!above || sustain == 0s) return text;
  return fmt::format("{}, and has for {} (memory.sustain is {})", text,
                     format_duration(now - verdict.since), format_duration(sustain));
}

}  // namespace

// Its keys are the pool's own memory limits, since the kernel's limits are checked against them.
Rule memory_ceiling() {
  return {.name = "memory",
          .urgency = Urgency::immediate,
          .judge = judge_ceiling,
          .describe = describe_ceiling,
          .enforces_soft_limit = true,
          .diagnoses = Measure::memory};
}

}  // namespace coppice::rules
