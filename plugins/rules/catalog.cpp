#include "plugins/rules/catalog.h"

// Declares and calls the function `Rule name()` that the rule's own file defines.
#define RULE(name)      \
  [] {                  \
    extern Rule name(); \
    return name();      \
  }() /* NOLINT(*-redundant-declaration) */

namespace coppice::rules {

const RuleSet& catalog() {
  static const RuleSet rules{{
      RULE(memory_ceiling),
      RULE(leak_trend),
      RULE(cpu_runaway),
      RULE(max_age),
      RULE(open_files),
      RULE(thread_count),
  }};
  return rules;
}

}  // namespace coppice::rules
