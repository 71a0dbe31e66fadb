// Feeds samples to the leak rule as the core does, and keeps what it said.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tests/unit/policy/keys.h"

namespace coppice {

struct LeakWatch {
  PoolSpec spec = spec_with({{"leak.warmup", "2m"}, {"leak.window", "10m"}});
  Role role = Role::own;
  std::optional<Bytes> pool_headroom;
  double siblings_growth = 0;
  Duration judged_every{};  // the core judges each new span, which a test of days cannot afford

  const Rule* rule = rules::catalog().find("leak");
  Duration window = rule->needs(spec).histories.at(Measure::memory);
  Histories histories;
  Readings readings;
  Verdict verdict;
  std::optional<Duration> first_flagged;
  int times_flagged = 0;
  int events = 0;
  std::optional<Duration> first_due;
  Duration next_judged{};

  Subject subject(bool grew) const {
    return {spec, role, 1, {}, {}, readings, histories, grew, pool_headroom, siblings_growth};
  }

  void sample(Duration at, Bytes memory) {
    const bool was_leaking = leaking();
    readings = {.at = Instant{at}, .memory = memory};
    const bool grew =
        histories[Measure::memory].add(readings.at, memory, window) && at >= next_judged;
    if (grew) next_judged = at + judged_every;
    const bool is_quiet = readings.at < verdict.quiet_until;
    verdict = rule->judge(subject(grew), verdict, readings.at);
    if (leaking() && !was_leaking && ++times_flagged == 1) first_flagged = at;
    if (leaking() && !was_leaking && !is_quiet) ++events;
    if (verdict.finding == Finding::recycle && !first_due) first_due = at;
  }

  // Goes on from the last sample. `size` gives MiB at a time in seconds.
  void run_until(Duration end, const std::function<double(double)>& size, Duration interval = 1s) {
    for (Duration at = readings.at.time_since_epoch() + interval; at <= end; at += interval) {
      sample(at, static_cast<Bytes>(size(to_seconds(at)) * mib));
    }
  }

  bool leaking() const {
    return verdict.finding == Finding::warn || verdict.finding == Finding::recycle;
  }

  std::string words() const { return rule->describe(subject(false), verdict, readings.at); }
};

}  // namespace coppice
