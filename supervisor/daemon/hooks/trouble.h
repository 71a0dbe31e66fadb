// Which events tell of the same trouble, and whether that trouble is over. Pure.
#pragma once

#include "policy/rules/rule_set.h"
#include "supervisor/core/model/report.h"
#include "supervisor/daemon/base/core_types.h"

namespace coppice::daemon {

inline constexpr std::string_view failing = "failing";

struct Trouble {
  std::string kind;  // `failing`, "memory", or the name of another rule
  bool opens;        // if not, the event belongs only to trouble that is there already
};

std::optional<Trouble> trouble_in(const core::Report& report, const RuleSet& rules);
// A worker is missing or failing, or a rule of that kind still faults one.
bool lasts(std::string_view kind, const Pool& pool, const RuleSet& rules);

}  // namespace coppice::daemon
