// The event for a rule's verdict that has become a warning or worse.
#pragma once

#include "policy/rules/rule.h"
#include "supervisor/core/model/report.h"

namespace coppice::core {

// Nothing if the verdict is no news, or if the `recycle` event will say the same.
inline std::optional<Report> new_finding(const Rule& rule, const Subject& subject,
                                         const Verdict& before, const Verdict& verdict,
                                         Instant now) {
  if (verdict.finding < Finding::warn || before.finding >= Finding::warn) return std::nullopt;
  if (now < before.quiet_until) return std::nullopt;
  if (!rule.has_own_event && verdict.finding != Finding::warn) return std::nullopt;
  Report report{.event = rule.has_own_event ? EventKind::finding : EventKind::warning,
                .message = rule.describe(subject, verdict, now),
                .reason = Reason{std::string{rule.name}},
                .is_warning = true};
  for (const Figure& each : rule.figures) {
    if (each.in_event) report.figures.emplace_back(each.name, each.of(verdict, now));
  }
  return report;
}

}  // namespace coppice::core
