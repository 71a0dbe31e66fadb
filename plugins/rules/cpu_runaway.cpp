// A process that goes on wanting more CPU than cpu.warn_above or cpu.recycle_above.
#include <algorithm>
#include <limits>

#include "policy/rules/rule.h"

namespace coppice::rules {
namespace {

struct CpuSettings {
  std::optional<Cores> recycle_above;
  std::optional<Cores> warn_above;
  Duration sustain = 5min;

  bool has_threshold() const { return recycle_above || warn_above; }
};

const CpuSettings& cpu_settings(const PoolSpec& spec) {
  return spec.rule_settings.of<CpuSettings>();
}

load::Keys<PoolSpec> cpu_rule_keys() {
  using namespace load;
  constexpr PoolCondition with_threshold{
      [](const PoolSpec& pool, const Value&) { return cpu_settings(pool).has_threshold(); },
      Severity::open,
      "there is no limit to stay above; set cpu.recycle_above or cpu.warn_above, or remove the "
      "key"};
  return {
      pool_key("cpu.recycle_above", SETTING(CpuSettings, recycle_above), or_off(cores()),
               "Replace a worker whose demand stays above this."),
      pool_key("cpu.warn_above", SETTING(CpuSettings, warn_above), or_off(cores()),
               "Report a worker whose demand stays above this."),
      pool_key("cpu.sustain", SETTING(CpuSettings, sustain), duration(),
               "How long demand must stay above.")
          .only(with_threshold),
  };
}

std::vector<Conflict> cpu_conflicts(const PoolSpec& spec) {
  const CpuSettings& cpu = cpu_settings(spec);
  if (!cpu.recycle_above || cpu.warn_above < cpu.recycle_above) return {};
  return {{"cpu.warn_above", "cpu.recycle_above is reached first; lower this"}};
}

void summarize_cpu(const PoolSpec& spec, Summary& summary) {
  const CpuSettings& cpu = cpu_settings(spec);
  if (cpu.warn_above) summary.limits.push_back("warn above CPU " + format_cores(*cpu.warn_above));
  if (cpu.recycle_above) {
    summary.limits.push_back("recycle above CPU " + format_cores(*cpu.recycle_above));
  }
}

Needs cpu_needs(const PoolSpec& spec) {
  const CpuSettings& cpu = cpu_settings(spec);
  return cpu.has_threshold() ? Needs{.interval = cpu.sustain / 4, .run_queue = true} : Needs{};
}

// A throttled process wanted to run, so its throttled time counts as the demand for a whole core.
Cores demand_of(const Readings& readings) {
  const double throttled = readings.throttled.value_or(0);
  return std::max({*readings.cpu, *readings.cpu * (1 - throttled) + throttled,
                   readings.counts.thread_demand.value_or(0)});
}

// `since` is when it rose above the lower threshold, and `due` when above recycle_above.
Verdict judge_cpu(const Subject& subject, const Verdict& previous, Instant now) {
  const CpuSettings& spec = cpu_settings(subject.spec);
  if (!spec.has_threshold()) return {.finding = Finding::off};
  if (!subject.readings.cpu) return previous.finding == Finding::off ? Verdict{} : previous;

  constexpr Cores unset = std::numeric_limits<Cores>::infinity();
  const Cores lower = std::min(spec.warn_above.value_or(unset), spec.recycle_above.value_or(unset));
  Verdict verdict{
      .finding = Finding::healthy, .measured = demand_of(subject.readings), .limit = lower};
  if (verdict.measured > lower) verdict.since = std::min(previous.since, now);
  if (spec.recycle_above && verdict.measured > *spec.recycle_above) {
    verdict.due = std::min(previous.due, now);
    if (now - verdict.due >= spec.sustain) {
      verdict.finding = Finding::recycle;
      verdict.limit = *spec.recycle_above;
      return verdict;
    }
  }
  if (verdict.since == never) return verdict;
  const bool warns = spec.warn_above && now - verdict.since >= spec.sustain;
  verdict.finding = warns ? Finding::warn : Finding::undecided;
  return verdict;
}

std::string describe_cpu(const Subject& subject, const Verdict& verdict, Instant now) {
  if (verdict.finding == Finding::off) return "has no cpu.warn_above or cpu.recycle_above";
  if (verdict.limit == 0) return "has no CPU reading yet";
  const Cores used = subject.readings.cpu.value_or(0);
  const bool throttled = subject.readings.throttled.value_or(0) > 0;
  const bool crowded = !throttled && verdict.measured > used + 0.1;
  std::string use = fmt::format("{} {} CPU", throttled || crowded ? "wants" : "uses",
                                format_cores(verdict.measured));
  if (crowded) use += fmt::format(" (it gets {}, and waits for a core)", format_cores(used));
  if (verdict.finding == Finding::healthy) {
    return fmt::format("{}, within its threshold of {}", use, format_cores(verdict.limit));
  }
  const Instant since = verdict.finding == Finding::recycle ? verdict.due : verdict.since;
  return fmt::format("{}, and has been above {} for {} (cpu.sustain is {})", use,
                     format_cores(verdict.limit), format_duration(now - since),
                     format_duration(cpu_settings(subject.spec).sustain));
}

}  // namespace

Rule cpu_runaway() {
  return {.name = "cpu",
          .urgency = Urgency::normal,
          .keys = cpu_rule_keys(),
          .needs = cpu_needs,
          .judge = judge_cpu,
          .describe = describe_cpu,
          .conflicts = cpu_conflicts,
          .summarize = summarize_cpu,
          .diagnoses = Measure::cpu};
}

}  // namespace coppice::rules
