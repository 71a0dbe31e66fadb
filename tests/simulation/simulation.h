// The daemon's loop in made-up time: events, settle, save, effects. It checks every promise.
#pragma once

#include "plugins/rules/catalog.h"
#include "tests/simulation/promises.h"

namespace coppice::simulation {

// Runs the program of the same name, and is ready when that says so.
PoolSpec pool_of(const std::string& name, int workers);
PoolSpec master_pool_of(const std::string& name, Profile profile = {});
std::shared_ptr<const Policy> policy_of(const std::vector<PoolSpec>& pools,
                                        const SupervisorSpec& settings = {});

struct Entry : core::Report {
  Instant at;
};

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed = 0, const RuleSet& rules = rules::catalog());

  // These are handled at the next step, together with whatever else has happened by then.
  core::RequestId apply(const std::vector<PoolSpec>& pools);
  core::RequestId ask(core::Verb verb, const core::Target& target, int size = 0);
  void send(core::Event event) { queued_.push_back(std::move(event)); }

  void run_for(Duration time);
  // Whether it came to be so in time.
  bool run_until(const std::function<bool()>& condition, Duration limit = 10min);
  Result<std::string> await(core::RequestId id);
  // The daemon dies, and another takes over from the saved state.
  void crash(Duration downtime = 0s);

  const core::Core& core() const { return *core_; }
  const core::State& state() const { return core_->state(); }
  const core::Pool& pool(const std::string& name) const { return state().pools.at(name); }
  std::vector<int> serving(const std::string& pool) const;  // their pids, by slot
  Process& process(const std::string& pool, int slot);
  std::vector<Entry> entries(std::string_view event) const;
  std::string recent_entries() const;

  Instant now{1h};
  Random random;
  Machine machine{random, now};
  SupervisorSpec settings;
  Duration sample_every = 50ms;
  std::set<core::RequestId> unanswered;
  std::optional<int> exit_status;
  int lost_master_signals = 0;

 private:
  void step();
  void perform(const core::Effect& effect);

  const RuleSet& rules_;
  std::optional<core::Core> core_;
  SavedState saved_;
  CapacityCheck capacity_;
  std::vector<core::Event> queued_;
  std::vector<Entry> journal_;
  std::map<core::RequestId, Result<std::string>> replies_;
  core::RequestId last_request_ = 0;
  Instant next_sample_ = now;
};

}  // namespace coppice::simulation
