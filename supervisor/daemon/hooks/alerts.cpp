#include "supervisor/daemon/hooks/alerts.h"

#include "supervisor/wire/event.h"
#include "supervisor/wire/json.h"

namespace coppice::daemon {
namespace {

constexpr Duration time_for_last_lines = 300ms;
constexpr Duration longest_wait_for_lines = 2s;
constexpr std::size_t lines_in_alert = 10;
constexpr Duration longest_memory = 2h;

Environment spell_variables(const std::map<std::string, int>& events, std::string_view state) {
  std::vector<std::string> names;
  names.reserve(events.size());
  for (const auto& [name, count] : events) names.push_back(name);
  return {{"COPPICE_ALERT", std::string{state}}, {"COPPICE_ALERT_EVENTS", join(names, " ")}};
}

std::string line_with_details(core::Report report, const std::string& details) {
  report.details = wire::to_line({{"details", details}});
  return wire::event_line(report, std::chrono::system_clock::now());
}

}  // namespace

void Alerts::on_report(const core::Report& report, const std::string& line) {
  const Pool* pool = find_pool(state_, report.pool);
  // A hook's own failure runs no hook, which could fail too.
  if (!pool || pool->spec->hooks.on_event.empty() || report.event == core::EventKind::hook_failed)
    return;
  const Instant now = os::now();
  const std::optional<Trouble> trouble = trouble_in(report, rules_);
  if (trouble && report.event == core::EventKind::diagnosis)
    diagnoses_[pool->name] = {now, report.message};
  const Key key{pool->name, trouble ? trouble->kind : ""};
  const auto found = spells_.find(key);
  if (found == spells_.end() || found->second.is_over) {
    if (!trouble || !trouble->opens) return hooks_.run_on_event(*pool, report, line, {});
    spells_.insert_or_assign(key, begin_spell(report, key));
  }
  Spell& spell = spells_.at(key);
  const bool is_pending = spell.alert_at != never;
  hooks_.run_on_event(*pool, report, line,
                      spell_variables(spell.events, is_pending ? "pending" : "sent"));
  ++spell.events[std::string{wire::event_name(report)}];
  if (trouble->opens) spell.latest = now;
  const bool ends_wait =
      report.event == core::EventKind::diagnosis || report.event == core::EventKind::recycle;
  if (is_pending && ends_wait) spell.alert_at = std::min(spell.alert_at, now + time_for_last_lines);
  timer_.set_no_later_than(std::min(spell.alert_at, now + 1s));
}

Alerts::Spell Alerts::begin_spell(const core::Report& report, const Key& key) const {
  const Instant now = os::now();
  Spell spell{
      .first = report, .began = now, .calm_needed = 10s, .alert_at = now + time_for_last_lines};
  // Trouble that keeps coming back is one spell, and not a pair of messages each time.
  if (const auto last = spells_.find(key); last != spells_.end()) {
    const Duration gap = now - last->second.latest;
    if (key.second != failing || gap < 10min)
      spell.calm_needed = std::max(spell.calm_needed, 2 * gap);
  }
  const Pool& pool = *find_pool(state_, key.first);
  // Its successor may well take as long to get there.
  for (const Worker* worker : workers_in(pool)) {
    if (key.second == failing || !worker->process || worker->process->pid != report.pid) continue;
    spell.calm_needed =
        std::max(spell.calm_needed, std::min<Duration>(2 * (now - worker->born), 10min));
  }
  // A leak is diagnosed by two looks, a window apart.
  const Rule* rule = report.reason ? rules_.find(report.reason->name) : nullptr;
  if (!rule || !rule->diagnoses || !pool.spec->diagnose) return spell;
  const bool is_leak = report.event == core::EventKind::finding;
  const Duration window = is_leak ? pool.needs.histories.at(Measure::memory) : 0s;
  spell.alert_at = now + std::min<Duration>(window, 15min) + 10s;
  return spell;
}

void Alerts::tick() {
  const Instant now = os::now();
  std::erase_if(spells_, [&](const auto& entry) {
    const Spell& spell = entry.second;
    return !find_pool(state_, entry.first.first) ||
           (spell.is_over && now > spell.latest + longest_memory);
  });
  std::erase_if(diagnoses_, [&](const auto& entry) { return !find_pool(state_, entry.first); });
  for (auto& [key, spell] : spells_) {
    const Pool& pool = *find_pool(state_, key.first);
    const bool is_failure = key.second == failing;
    if (now >= spell.alert_at) {
      send_alert(pool, spell, is_failure);
    } else if (spell.alert_at == never && !spell.is_over && !state_.shutting_down &&
               now >= spell.latest + spell.calm_needed && !lasts(key.second, pool, rules_)) {
      send_resolved(pool, spell, is_failure);
    }
    const Instant next = std::min(std::max(spell.alert_at, now + 10ms), now + 1s);
    timer_.set_no_later_than(spell.is_over ? spell.latest + longest_memory + 1s : next);
  }
}

std::string Alerts::diagnosis_for(const std::string& pool, Instant since) const {
  const auto found = diagnoses_.find(pool);
  return found != diagnoses_.end() && found->second.first >= since ? found->second.second : "";
}

void Alerts::send_alert(const Pool& pool, Spell& spell, bool is_failure) {
  // The looks on the way to a limit come before its event.
  const bool is_about_size = !is_failure || spell.events.contains("oom");
  std::string details = is_about_size ? diagnosis_for(pool.name, spell.began - longest_memory) : "";
  if (details.empty()) {
    // A master's workers all print through its own pipe.
    const std::optional<int> slot = pool.spec->profile ? std::nullopt : spell.first.slot;
    if (!spell.lines.valid()) spell.lines = pump_.ask_for_tail(pool.name, slot, lines_in_alert);
    const bool has_come = spell.lines.wait_for(0s) == std::future_status::ready;
    if (!has_come && os::now() < spell.alert_at + longest_wait_for_lines) return;
    std::vector<std::string> lines;
    for (const logs::Line& line : has_come ? spell.lines.get() : std::vector<logs::Line>{}) {
      lines.push_back(excerpt(line.text));
    }
    details = join(lines, "\n");
  }
  spell.alert_at = never;
  core::Report alert = spell.first;
  alert.event = core::EventKind::alert;
  Environment env = spell_variables(spell.events, "sent");
  env["COPPICE_ALERT_CAUSE"] = wire::event_name(spell.first);
  hooks_.run_on_event(pool, alert, line_with_details(alert, details), std::move(env));
}

void Alerts::send_resolved(const Pool& pool, Spell& spell, bool is_failure) {
  spell.is_over = true;
  std::vector<std::string> counts;
  counts.reserve(spell.events.size());
  for (const auto& [name, count] : spell.events)
    counts.push_back(fmt::format("{} {}", count, name));
  const bool runs = !is_vacant(pool);
  const core::Report resolved{
      .event = core::EventKind::resolved,
      .message = fmt::format("{} {} after {}. Its events meanwhile: {}", pool.name,
                             runs ? "is well again" : "has been stopped",
                             in_words(os::now() - spell.began), join(counts, ", ")),
      .pool = pool.name,
      .reason = spell.first.reason};
  const std::string details = is_failure ? "" : diagnosis_for(pool.name, spell.began);
  hooks_.run_on_event(pool, resolved, line_with_details(resolved, details),
                      spell_variables(spell.events, "sent"));
}

void Alerts::send_pending() {
  for (auto& [key, spell] : spells_) {
    if (spell.alert_at == never) continue;
    spell.alert_at = std::min(spell.alert_at, os::now());
    timer_.set_no_later_than(spell.alert_at + 10ms);
  }
}

bool Alerts::is_idle() const {
  return std::ranges::all_of(spells_,
                             [](const auto& entry) { return entry.second.alert_at == never; });
}

}  // namespace coppice::daemon
