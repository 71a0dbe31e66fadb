// One pool, from its own settings, its profile's and the defaults.
#include "policy/load/draft.h"

#include <algorithm>
#include <array>
#include <set>

#include "policy/keys/attach.h"

namespace coppice::load {
namespace {

void lay_over(Settings& lower, const Settings& upper) {
  for (const auto& [name, settings] : upper) {
    std::ranges::copy(settings, std::back_inserter(lower[name]));
  }
}

// A pool has at most one health check, so its own replaces a default of another kind.
void keep_one_health_check(Settings& settings, Loader& loader) {
  constexpr std::array<std::string_view, 4> checks{"health.http", "health.tcp", "health.exec",
                                                   "health.watchdog"};
  auto kept = settings.end();
  for (const std::string_view name : checks) {
    auto other = settings.find(name);
    if (other == settings.end()) continue;
    if (kept == settings.end()) {
      kept = other;
      continue;
    }
    const Setting& first = kept->second.back();
    const Setting& second = other->second.back();
    if (first.rank == second.rank && !is_off(*first.value) && !is_off(*second.value)) {
      loader.refuse(second.value->key_at, "{} and {} are both set; keep one check", kept->first,
                    name);
    }
    if (std::pair{second.rank, !is_off(*second.value)} >
        std::pair{first.rank, !is_off(*first.value)}) {
      std::swap(kept, other);
    }
    settings.erase(other);
  }
}

// A key that would do nothing is reported in a pool. In [defaults] it may be for another pool.
bool applies(const Key<PoolSpec>& key, const Setting& setting, bool in_doubt, Reading& reading) {
  const Value& value = *setting.value;
  if (const std::string_view why =
          reading.pool->is_attached() ? why_not_for_attached(key.name) : "";
      !why.empty()) {
    if (setting.rank >= rank_of_own) reading.report(Severity::error, value.key_at, why);
    return false;
  }
  if (is_off(value)) return true;
  for (const Condition<PoolSpec>& condition : key.conditions) {
    if (condition.holds(*reading.pool, value)) continue;
    if (setting.rank >= rank_of_own) {
      if (!in_doubt) reading.report(condition.severity, value.key_at, condition.otherwise);
      PoolSpec unused;
      key.read(value, reading, unused);
    } else if (condition.guards_limit && !in_doubt) {
      reading.report(Severity::warning, value.key_at,
                     fmt::format("in pool {}, {}", reading.pool->name, condition.otherwise));
    }
    return false;
  }
  return true;
}

void read_pool_keys(PoolDraft& draft, bool profile_missing, Loader& loader) {
  // After a bad value, other complaints about its section would only follow from that one.
  std::set<std::string_view> failed_sections;
  for (const Key<PoolSpec>& key : loader.context.rules.pool_keys()) {
    Reading reading{loader, key.name, &draft.spec};
    const std::string_view section =
        key.name.starts_with("master.") ? "memory" : section_of(key.name);
    const bool in_doubt = profile_missing || failed_sections.contains(section);
    bool given = false;
    for (const Setting& setting : in_effect(draft.settings, key.name, key.merges, loader)) {
      if (!applies(key, setting, in_doubt, reading)) continue;
      key.read(*setting.value, reading, draft.spec);
      given = true;
    }
    if (!given && key.derive != nullptr) key.derive(draft.spec);
    if (reading.failed) failed_sections.insert(section);
    if (key.name == "command" && !reading.failed && draft.spec.launch.command.empty() &&
        !draft.settings.contains("attach")) {
      loader.refuse(draft.place_of("command"),
                    R"(pool {} has no command; write one such as command = )"
                    R"(["./server", "--port", "80"])",
                    quote(draft.spec.name));
    }
  }
}

}  // namespace

const Origin& PoolDraft::place_of(std::string_view key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? at : found->second.back().value->at;
}

void resolve_pool(PoolDraft& draft, const Settings& defaults, Profiles& profiles, Loader& loader) {
  PoolSpec& spec = draft.spec;
  const Settings own = std::exchange(draft.settings, defaults);
  const auto named = in_effect(own.contains("profile") ? own : defaults, "profile", false, loader);
  const bool wants_profile = !named.empty() && !is_off(*named.front().value);
  if (const LoadedProfile* found = wants_profile ? profiles.find(*named.front().value) : nullptr) {
    spec.profile = found->profile;
    lay_over(draft.settings, found->settings);
  }
  lay_over(draft.settings, own);
  keep_one_health_check(draft.settings, loader);

  spec.launch.directory = draft.at.source->folder;
  read_pool_keys(draft, wants_profile && !spec.profile, loader);
  spec.launch.profile = spec.profile ? spec.profile->name : "";
  if (spec.recycle.handover && !draft.settings.contains("start.ready"))
    spec.start.ready = Listens{};
  spec.launch.notify_socket =
      std::holds_alternative<Notifies>(spec.start.ready) || spec.launch.watchdog.has_value();
  check_pool_conflicts(draft, loader);
}

}  // namespace coppice::load
