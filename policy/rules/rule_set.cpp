#include "policy/rules/rule_set.h"

#include <algorithm>

namespace coppice {

RuleSet::RuleSet(std::vector<Rule> rules) : rules_{std::move(rules)} {
  using namespace load;
  const auto add = [&](Keys<PoolSpec> keys) { std::ranges::move(keys, std::back_inserter(keys_)); };
  // A key may depend only on those before it.
  for (const auto section : {launch_keys, lifecycle_keys, memory_keys, cpu_keys, recycle_keys}) {
    add(section());
  }
  for (const Rule& rule : rules_) add(rule.keys);
  for (const auto section : {log_keys, health_keys, hook_keys, sandbox_keys}) add(section());
  key_names_ = names_in(keys_);
}

const Rule* RuleSet::find(std::string_view name) const {
  const auto found = std::ranges::find(rules_, name, &Rule::name);
  return found == rules_.end() ? nullptr : &*found;
}

Needs RuleSet::needs(const PoolSpec& spec) const {
  Needs together;
  for (const Rule& rule : rules_) {
    const Needs own = rule.needs(spec);
    together.interval = std::min(together.interval, own.interval);
    together.warmup = std::max(together.warmup, own.warmup);
    together.run_queue = together.run_queue || own.run_queue;
    for (const auto& [measure, window] : own.histories) {
      Duration& finest = together.histories.try_emplace(measure, window).first->second;
      finest = std::min(finest, window);
    }
  }
  return together;
}

std::vector<std::string> RuleSet::changed_keys(const PoolSpec& before,
                                               const PoolSpec& after) const {
  const bool profile_edited = before.profile && after.profile && *before.profile != *after.profile;
  std::vector<std::string> names;
  for (const auto& key : keys_) {
    const bool differs = key.show && key.show(before) != key.show(after);
    if (differs || (key.name == "profile" && profile_edited)) names.emplace_back(key.name);
  }
  return names;
}

}  // namespace coppice
