#include "supervisor/core/arbiter/candidate.h"

#include <tuple>

#include "supervisor/core/arbiter/verdicts.h"
#include "supervisor/core/model/limits.h"

namespace coppice::core {

bool goes_before(const Candidate& first, const Candidate& second) {
  return std::tie(first.pressure, first.urgency, first.due) <
         std::tie(second.pressure, second.urgency, second.due);
}

// An operator or a reload comes first, so that what postpones a rule's recycle cannot delay theirs.
std::optional<Candidate> as_candidate(const Worker& worker, const RuleSet& rules) {
  using Source = Candidate::Source;
  const auto deliberate = [&](Source source) {
    return Candidate{.source = source, .due = worker.born, .deliberate = true};
  };
  const bool unhealthy = worker.requested && worker.requested->reason == Reason::health;
  if (worker.requested && !unhealthy) return deliberate(Source::request);
  if (lags_hard_limit(worker)) return deliberate(Source::new_hard_limit);
  // A fork gets a new policy only through its master.
  if (is_stale(worker) && worker.role != Role::forked && !worker.pool->roll_halted) {
    return deliberate(Source::new_policy);
  }
  if (unhealthy) return Candidate{.urgency = Urgency::immediate, .due = worker.born};

  std::optional<Candidate> strongest;
  for (std::size_t i = 0; i < worker.verdicts.size(); ++i) {
    const Verdict& verdict = worker.verdicts[i];
    if (verdict.finding != Finding::recycle) continue;
    const Rule& rule = rules.all()[i];
    const Candidate next{.source = Source::rule,
                         .urgency = rule.urgency,
                         .due = verdict.due,
                         .rule = &rule,
                         .verdict = &verdict};
    if (!strongest || goes_before(next, *strongest)) strongest = next;
  }
  if (!worker.blame.empty() && (!strongest || strongest->urgency != Urgency::immediate)) {
    return Candidate{.source = Source::host, .urgency = Urgency::immediate, .due = worker.born};
  }
  return strongest;
}

Cause cause_of(const Candidate& candidate, const Worker& worker, Instant now) {
  const Pool& pool = *worker.pool;
  switch (candidate.source) {
    case Candidate::Source::request: return *worker.requested;
    case Candidate::Source::new_policy:
      return {Reason::policy, "was started under an earlier policy"};
    case Candidate::Source::new_hard_limit:
      return {Reason::policy, "is too large for its new memory.max of " +
                                  format_bytes(pool.spec->memory.max.value_or(0))};
    case Candidate::Source::rule:
      return {Reason{std::string{candidate.rule->name}},
              candidate.rule->describe(subject_of(worker), *candidate.verdict, now)};
    case Candidate::Source::host: return {Reason::host, worker.blame};
    case Candidate::Source::pool_limit: break;
  }
  return {
      Reason::memory_limit,
      fmt::format("frees most, {}, in a pool that uses {}, above its limit of {}",
                  format_bytes(would_free(worker)), format_bytes(pool.readings.memory.value_or(0)),
                  format_bytes(pool_soft_limit(pool).value_or(0)))};
}

std::optional<Cause> pending_cause(const Worker& worker, const RuleSet& rules, Instant now) {
  if (const Cause* under_way = recycle_cause(worker)) return *under_way;
  const auto candidate = is_steady(worker) ? as_candidate(worker, rules) : std::nullopt;
  return candidate ? std::optional{cause_of(*candidate, worker, now)} : std::nullopt;
}

}  // namespace coppice::core
