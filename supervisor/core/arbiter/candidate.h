// A worker that a rule, an operator, a reload, its pool's limit or the host's wants recycled.
#pragma once

#include "policy/rules/rule_set.h"
#include "supervisor/core/model/state.h"

namespace coppice::core {

struct Candidate {
  enum class Source { request, rule, pool_limit, host, new_policy, new_hard_limit };
  Worker* worker = nullptr;
  Source source = Source::request;
  Urgency urgency = Urgency::normal;
  Instant due;
  Pressure pressure = Pressure::none;
  bool deliberate = false;  // an operator or a reload asked, so `enforce = false` does not stop it
  const Rule* rule = nullptr;
  const Verdict* verdict = nullptr;

  Candidate without_pressure() const {
    Candidate calm = *this;
    calm.pressure = Pressure::none;
    return calm;
  }
  bool is_over_soft_limit() const { return rule != nullptr && rule->enforces_soft_limit; }
};

bool goes_before(const Candidate& first, const Candidate& second);
// The strongest of the grounds that this worker has of its own. `worker` is left null.
std::optional<Candidate> as_candidate(const Worker& worker, const RuleSet& rules);
Cause cause_of(const Candidate& candidate, const Worker& worker, Instant now);

// Why this worker is being replaced, or is due to be.
std::optional<Cause> pending_cause(const Worker& worker, const RuleSet& rules, Instant now);

}  // namespace coppice::core
