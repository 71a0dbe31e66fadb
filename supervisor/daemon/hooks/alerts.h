// Gives each event to the pool's on_event hook, and with them one `alert` for each spell of trouble
// and one `resolved` when it is over. docs/hooks.md says what the hook is told.
#pragma once

#include <future>

#include "supervisor/daemon/hooks/hooks.h"
#include "supervisor/daemon/hooks/trouble.h"

namespace coppice::daemon {

class Alerts {
 public:
  Alerts(const core::State& state, const RuleSet& rules, Loop& loop, logs::Pump& pump, Hooks& hooks)
      : state_{state}, rules_{rules}, pump_{pump}, hooks_{hooks}, timer_{loop, [this] {
                                                                           tick();
                                                                         }} {}

  void on_report(const core::Report& report, const std::string& line);
  // For a shutdown, which waits until is_idle().
  void send_pending();
  bool is_idle() const;

 private:
  struct Spell {
    core::Report first;
    Instant began;
    Instant latest;
    Duration calm_needed{};
    Instant alert_at = never;  // never once it has been sent
    std::future<std::vector<logs::Line>> lines;
    std::map<std::string, int> events;
    bool is_over = false;  // it is kept for a while, in case the trouble comes back
  };
  using Key = std::pair<std::string, std::string>;  // the pool, and the kind of trouble

  Spell begin_spell(const core::Report& report, const Key& key) const;
  void tick();
  void send_alert(const Pool& pool, Spell& spell, bool is_failure);
  void send_resolved(const Pool& pool, Spell& spell, bool is_failure);
  std::string diagnosis_for(const std::string& pool, Instant since) const;

  const core::State& state_;
  const RuleSet& rules_;
  logs::Pump& pump_;
  Hooks& hooks_;
  Timer timer_;
  std::map<Key, Spell> spells_;
  std::map<std::string, std::pair<Instant, std::string>> diagnoses_;  // each pool's latest
};

}  // namespace coppice::daemon
