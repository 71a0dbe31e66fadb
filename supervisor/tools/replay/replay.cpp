#include "supervisor/tools/replay/replay.h"

#include <algorithm>
#include <utility>

#include "plugins/rules/catalog.h"
#include "supervisor/core/arbiter/verdicts.h"
#include "supervisor/core/core.h"

namespace coppice {
namespace {

// One worker that starts at once and has an equal share of the pool's limits.
PoolSpec as_lone_worker(PoolSpec spec) {
  const int workers = std::max(std::exchange(spec.workers, 1), 1);
  for (std::optional<Bytes>* limit : {&spec.memory.pool_max, &spec.memory.pool_recycle_at}) {
    if (*limit) **limit /= workers;
  }
  spec.profile = nullptr;
  spec.after.clear();
  spec.autostart = true;
  spec.start.ready = Notifies{};
  return spec;
}

// Feeds the core what the daemon would, about a worker that starts without trouble.
class Player {
 public:
  Player(PoolSpec spec, bool enforce) : pool_{spec.name} {
    spec.enforce = enforce;
    spec.diagnose = false;  // or a recycle would wait for a look that never comes
    const Policy policy{.pools = {std::make_shared<const PoolSpec>(std::move(spec))}};
    core_.step(core::PolicyApplied{std::make_shared<const Policy>(policy)}, start);
    core_.settle(start);
    id_ = core_.state().newest_worker;
    for (const core::WorkerEvent& event : std::initializer_list<core::WorkerEvent>{
             core::Spawned{id_, {}}, core::Launched{id_}, core::BecameReady{id_}}) {
      core_.step(event, start);
      core_.settle(start);
    }
  }

  std::vector<core::Report> play(const TracePoint& point) {
    now_ = start + point.at;
    const Readings readings{.at = now_, .memory = point.memory};
    core_.step(core::PoolSampled{pool_, readings}, now_);
    core_.step(core::Sampled{id_, readings}, now_);
    std::vector<core::Report> reports;
    for (core::Effect& effect : core_.settle(now_)) {
      if (auto* report = std::get_if<core::Report>(&effect)) reports.push_back(std::move(*report));
    }
    return reports;
  }

  std::pair<Verdict, std::string> leak_verdict() const {
    const core::Worker& worker = core_.state().workers.at(id_);
    const Rule* rule = core_.rules().find("leak");
    const Verdict& verdict = worker.verdicts.at(rule - core_.rules().all().data());
    return {verdict, rule->describe(core::subject_of(worker), verdict, now_)};
  }

  Instant now() const { return now_; }

 private:
  static constexpr Instant start{1h};  // the core takes the clock's zero for "long ago"

  core::Core core_{rules::catalog()};
  std::string pool_;
  core::WorkerId id_ = 0;
  Instant now_ = start;
};

std::optional<Replay::Ending> find_ending(const PoolSpec& spec, std::span<const TracePoint> trace) {
  Player player{spec, true};
  for (const TracePoint& point : trace) {
    for (const core::Report& report : player.play(point)) {
      if (report.event == core::EventKind::recycle)
        return {{point.at, report.reason, report.message}};
      if (report.event == core::EventKind::oom) return {{point.at, std::nullopt, report.message}};
    }
  }
  return std::nullopt;
}

}  // namespace

// Twice through: enforced, to see what ends the worker, and not, to judge all of the trace.
Replay replay_trace(PoolSpec spec, std::span<const TracePoint> trace) {
  spec = as_lone_worker(std::move(spec));
  Replay result{.ending = find_ending(spec, trace)};
  Player player{spec, false};
  for (const TracePoint& point : trace) {
    for (const core::Report& report : player.play(point)) {
      const bool leak = report.event == core::EventKind::finding && report.reason->name == "leak";
      if (leak) result.leak_events.push_back(point.at);
    }
  }
  std::tie(result.leak, result.leak_in_words) = player.leak_verdict();
  if (result.leak.due != never) result.time_left = std::max(result.leak.due - player.now(), {});
  return result;
}

}  // namespace coppice
