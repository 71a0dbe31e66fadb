#include "tests/simulation/simulation.h"

#include <algorithm>

#include "supervisor/core/commands/plan.h"
#include "supervisor/core/model/queries.h"
#include "supervisor/wire/event.h"

namespace coppice::simulation {

using namespace core;

PoolSpec pool_of(const std::string& name, int workers) {
  return {.name = name,
          .launch = {.command = {name}},
          .workers = workers,
          .start = {.ready = Notifies{}}};
}

PoolSpec master_pool_of(const std::string& name, Profile profile) {
  PoolSpec spec = pool_of(name, 1);
  spec.launch.profile = "made-up";
  spec.recycle.settle = 500ms;
  spec.profile = std::make_shared<const Profile>(std::move(profile));
  return spec;
}

std::shared_ptr<const Policy> policy_of(const std::vector<PoolSpec>& pools,
                                        const SupervisorSpec& settings) {
  auto policy = std::make_shared<Policy>(Policy{settings});
  for (const PoolSpec& spec : pools) policy->pools.push_back(std::make_shared<PoolSpec>(spec));
  return policy;
}

Simulation::Simulation(std::uint64_t seed, const RuleSet& rules) : random{seed}, rules_{rules} {
  crash();
}

RequestId Simulation::apply(const std::vector<PoolSpec>& pools) {
  for (const PoolSpec& spec : pools) {
    machine.programs.try_emplace(spec.launch.command.front());
    const Pool* before = find_pool(state(), spec.name);
    if (before && changes_kind(*before->spec, spec)) capacity_.excuse({spec.name});
  }
  send(PolicyApplied{policy_of(pools, settings), ++last_request_});
  unanswered.insert(last_request_);
  return last_request_;
}

RequestId Simulation::ask(Verb verb, const Target& target, int size) {
  if (verb == Verb::stop || verb == Verb::restart) capacity_.excuse(target);
  send(Requested{++last_request_, verb, target, size});
  unanswered.insert(last_request_);
  return last_request_;
}

void Simulation::run_for(Duration time) {
  run_until([] { return false; }, time);
}

bool Simulation::run_until(const std::function<bool()>& condition, Duration limit) {
  const Instant end = now + limit;
  for (int in_an_instant = 0; in_an_instant < 1000; ++in_an_instant) {
    step();
    if (condition()) return true;
    if (now >= end) return false;
    const Instant next =
        std::min({end, next_sample_, machine.next_change(), core_->next_deadline()});
    if (next > now) in_an_instant = 0;
    now = std::max(now, next);
  }
  throw BrokenPromise{"the core spins while no time passes"};
}

Result<std::string> Simulation::await(RequestId id) {
  if (run_until([&] { return replies_.contains(id); })) return replies_.at(id);
  throw BrokenPromise{"a request has had no reply"};
}

void Simulation::crash(Duration downtime) {
  now += downtime;
  machine.catch_up();
  queued_.clear();
  unanswered.clear();  // their clients are cut off
  exit_status.reset();
  State snapshot = saved_.restore();
  const std::set<WorkerId> running = machine.adopt(snapshot);
  core_.emplace(rules_).reconcile(std::move(snapshot), running, now);
  next_sample_ = now;
}

void Simulation::step() {
  if (now >= next_sample_) {
    machine.sample(state());
    next_sample_ = now + sample_every;
  }
  for (const Event& event : machine.catch_up()) core_->step(event, now);
  for (const Event& event : std::exchange(queued_, {})) core_->step(event, now);
  const Effects effects = core_->settle(now);
  if (!effects.empty() && random.fault(150)) return crash(random.up_to(1s));

  const Step made{saved_, *core_, effects, now};
  check_deadlines(made);
  check_surges(made);
  check_last_worker(made);
  check_masters(made);
  check_pacing(made);
  check_looks(made);
  capacity_.check(made);

  saved_.save(state());
  core_->mark_saved();
  if (const std::string record = saved_.difference(state()); !record.empty()) {
    throw BrokenPromise{record + " has changed, but was not marked as unsaved"};
  }
  for (auto next = effects.begin(); next != effects.end(); ++next) {
    if (random.fault(100)) {
      lost_master_signals +=
          static_cast<int>(std::count_if(next, effects.end(), [](const Effect& effect) {
            return std::holds_alternative<SignalMaster>(effect);
          }));
      return crash(random.up_to(1s));
    }
    perform(*next);
  }
}

void Simulation::perform(const Effect& effect) {
  check_target(effect, saved_, machine);
  machine.perform(effect, state());
  if (std::holds_alternative<Spawn>(effect)) check_overlap(state(), machine);
  if (const auto* report = std::get_if<Report>(&effect)) journal_.push_back({*report, now});
  if (const auto* reply = std::get_if<Reply>(&effect)) {
    if (unanswered.erase(reply->id) == 0) throw BrokenPromise{"a request has had two replies"};
    replies_.emplace(reply->id, reply->outcome);
  }
  if (const auto* finish = std::get_if<Finish>(&effect)) {
    if (exit_status) throw BrokenPromise{"the core has finished twice"};
    if (!unanswered.empty()) throw BrokenPromise{"the core has finished with a reply still owed"};
    exit_status = finish->status;
  }
}

std::vector<int> Simulation::serving(const std::string& name) const {
  std::vector<int> pids;
  for (const Worker* worker : occupants(pool(name), {})) {
    if (is_serving(*worker)) pids.push_back(worker->process->pid);
  }
  return pids;
}

Process& Simulation::process(const std::string& name, int slot) {
  return machine.processes.at(occupants(pool(name), slot).at(0)->process.value().pid);
}

std::vector<Entry> Simulation::entries(std::string_view event) const {
  std::vector<Entry> found;
  std::ranges::copy_if(journal_, std::back_inserter(found),
                       [&](const Entry& entry) { return wire::event_name(entry) == event; });
  return found;
}

std::string Simulation::recent_entries() const {
  std::string text;
  for (const Entry& entry : std::span{journal_}.last(std::min<std::size_t>(journal_.size(), 40))) {
    text += fmt::format("{:9.3f} {:<14} {}\n", to_seconds(entry.at - now), wire::event_name(entry),
                        entry.message);
  }
  return text;
}

}  // namespace coppice::simulation
