#include "supervisor/daemon/hooks/trouble.h"

#include <algorithm>

namespace coppice::daemon {
namespace {

// Empty for a rule whose recycles are routine.
std::string kind_of_trouble(const Rule& rule) {
  if (rule.urgency == Urgency::routine) return "";
  return rule.diagnoses == Measure::memory ? core::Reason::memory_limit.name
                                           : std::string{rule.name};
}

std::string kind_of_trouble(const std::optional<core::Reason>& reason, const RuleSet& rules) {
  if (reason == core::Reason::host) return core::Reason::memory_limit.name;
  if (reason == core::Reason::health || reason == core::Reason::no_successor)
    return std::string{failing};
  const Rule* rule = reason ? rules.find(reason->name) : nullptr;
  return rule ? kind_of_trouble(*rule) : "";
}

}  // namespace

std::optional<Trouble> trouble_in(const core::Report& report, const RuleSet& rules) {
  using enum core::EventKind;
  const core::EventKind event = report.event;
  const bool fails = event == start_failed || event == oom || event == hold || event == stuck ||
                     event == recycle_failed || (event == exit && report.is_warning);
  if (fails || event == backoff) return Trouble{std::string{failing}, fails};
  if (std::string kind = kind_of_trouble(report.reason, rules); !kind.empty()) {
    return Trouble{std::move(kind), event != diagnosis};
  }
  // The starts and exits of a crash loop.
  if (event == start || event == ready || event == exit)
    return Trouble{std::string{failing}, false};
  return std::nullopt;
}

bool lasts(std::string_view kind, const Pool& pool, const RuleSet& rules) {
  if (kind == failing) {
    return std::ranges::any_of(pool.slots, [&](const core::Slot& slot) {
      if (slot.state == core::Slot::State::held) return true;
      if (slot.state == core::Slot::State::finished) return !has_succeeded(pool, slot);
      return is_wanted(pool, slot) && (slot.failures > 0 || !has_serving_worker(slot));
    });
  }
  const auto is_faulted = [&](const std::vector<Verdict>& verdicts) {
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      if (verdicts[i].finding >= Finding::warn && kind_of_trouble(rules.all()[i]) == kind)
        return true;
    }
    return false;
  };
  return std::ranges::any_of(workers_in(pool), [&](const Worker* worker) {
    const auto helper_is = [&](const auto& each) { return is_faulted(each.second.verdicts); };
    return is_faulted(worker->verdicts) || worker->due_since != never ||
           std::ranges::any_of(worker->helper_evidence, helper_is);
  });
}

}  // namespace coppice::daemon
