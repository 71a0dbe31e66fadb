// The leak rule's findings, forecasts and words, from seconds to weeks.
#include <doctest/doctest.h>

#include "tests/unit/rules/curves.h"
#include "tests/unit/rules/leak_watch.h"

namespace coppice::curves {
namespace {

constexpr double hour = 3600;
constexpr double day = 24 * hour;

double minutes_left(const LeakWatch& watch) {
  return to_seconds(watch.verdict.due - watch.readings.at) / 60;
}

// It is at 383 MiB after three hours.
const Curve slow_leak = level(260) + line(41 / hour);

LeakWatch watch_with_limit(Bytes limit) {
  LeakWatch watch{.judged_every = 2min};
  set_keys(watch.spec, {{"leak.action", "recycle"}});
  watch.spec.memory.recycle_at = limit;
  return watch;
}

TEST_CASE("a leak is described by its rate, its age and the time left") {
  LeakWatch watch = watch_with_limit(400 * mib);
  watch.run_until(3h, slow_leak);
  CHECK(watch.verdict.finding == Finding::recycle);
  CHECK(watch.words() ==
        "has grown 41 MiB an hour for 3 hours and will reach its limit of 400 MiB in about 25 "
        "minutes");
  CHECK(watch.times_flagged == 1);
}

TEST_CASE("a leak is only a warning until the limit is within the horizon") {
  LeakWatch watch = watch_with_limit(400 * mib);
  watch.run_until(2h + 53min, slow_leak);
  CHECK(watch.verdict.finding == Finding::warn);
  watch.run_until(2h + 56min, slow_leak);
  CHECK(watch.verdict.finding == Finding::recycle);
}

TEST_CASE("the action decides what a leak comes to, and a change holds from the next sample") {
  LeakWatch watch = watch_with_limit(400 * mib);
  watch.run_until(3h, slow_leak);
  set_keys(watch.spec, {{"leak.action", "warn"}});
  watch.run_until(3h + 1s, slow_leak);
  CHECK(watch.verdict.finding == Finding::warn);
  set_keys(watch.spec, {{"leak.action", "off"}});
  watch.run_until(3h + 2s, slow_leak);
  CHECK(watch.verdict.finding == Finding::off);
  set_keys(watch.spec, {{"leak.action", "recycle"}});
  watch.run_until(3h + 3s, slow_leak);
  CHECK(watch.verdict.finding == Finding::recycle);
}

TEST_CASE("a leak is forecast against the nearest limit") {
  LeakWatch watch{.judged_every = 2min};
  set_keys(watch.spec, {{"leak.action", "recycle"}});
  double minutes = 0;
  SUBCASE("memory.max, if there is no recycle_at") {
    watch.spec.memory.max = 424 * mib;
    minutes = 60;
  }
  SUBCASE("master.recycle_at for a master") {
    watch.role = Role::master;
    watch.spec.memory.recycle_at = 390 * mib;
    watch.spec.master.recycle_at = 465 * mib;
    minutes = 120;
  }
  SUBCASE("the pool's, which its siblings fill too") {
    watch.spec.memory.max = 424 * mib;
    watch.pool_headroom = 41 * mib;
    watch.siblings_growth = 41 * mib * 3 / hour;
    minutes = 15;
  }
  watch.run_until(3h, slow_leak);
  CHECK(minutes_left(watch) == doctest::Approx(minutes).epsilon(0.05));
  CHECK((watch.words().find("its pool's limit") != std::string::npos) == (minutes == 15));
}

TEST_CASE("a leak with no limit is a warning that is never due") {
  LeakWatch watch{.judged_every = 2min};
  set_keys(watch.spec, {{"leak.action", "recycle"}});
  watch.run_until(3h, slow_leak);
  CHECK(watch.verdict.finding == Finding::warn);
  CHECK(watch.verdict.due == never);
  CHECK(watch.words() ==
        "has grown 41 MiB an hour for 3 hours, to 383 MiB, and has no memory limit");
}

TEST_CASE("the forecast is for the top of a sawtooth, and not for a rare spike") {
  LeakWatch sawing = watch_with_limit(500 * mib);
  sawing.run_until(3h, slow_leak + sawtooth(80, 20));
  CHECK(minutes_left(sawing) == doctest::Approx(60).epsilon(0.05));

  LeakWatch spiking = watch_with_limit(424 * mib);
  spiking.run_until(3h, slow_leak + ramp(30, 3 * hour - 60, 1) + ramp(-30, 3 * hour - 55, 1));
  CHECK(minutes_left(spiking) == doctest::Approx(60).epsilon(0.05));
}

TEST_CASE("there is no verdict until a window has passed since the warm-up") {
  LeakWatch watch;
  watch.run_until(30s, level(50));
  CHECK(watch.words() ==
        "is warming up for another 90 seconds, and is then watched for 10 minutes "
        "before a verdict");
  watch.run_until(11min, level(50));
  CHECK(watch.verdict.finding == Finding::undecided);
  CHECK(watch.words() == "has been watched for 9 minutes of the 10 minutes that a verdict needs");
  watch.run_until(13min, level(50));
  CHECK(watch.verdict.finding == Finding::healthy);
  CHECK(watch.words() == "shows no leak: its floor has been 50 MiB for 10 minutes");
}

TEST_CASE("a leak that starts late is dated and measured from its start") {
  LeakWatch watch{.judged_every = 5min};
  watch.run_until(50h, level(200) + line(20 / hour, 48 * hour), 5s);
  REQUIRE(watch.leaking());
  CHECK(to_seconds(watch.readings.at - watch.verdict.since) ==
        doctest::Approx(2 * hour).epsilon(0.2));
  CHECK(watch.verdict.growth == doctest::Approx(20 * mib / hour).epsilon(0.02));
}

TEST_CASE("a leak that speeds up is forecast at its new rate") {
  LeakWatch watch{.judged_every = 5min};
  watch.run_until(10h + 15min, level(200) + line(10 / hour) + line(290 / hour, 10 * hour), 5s);
  CHECK(watch.verdict.growth == doctest::Approx(300 * mib / hour).epsilon(0.05));
}

TEST_CASE("the verdict is withdrawn within a window of growth stopping, however long it went on") {
  for (const Duration lasted : {Duration{20min}, Duration{5h}, Duration{100h}}) {
    CAPTURE(to_seconds(lasted));
    const Curve stopping = level(100) + ramp(500, 0, to_seconds(lasted));
    LeakWatch watch{.judged_every = lasted / 20};
    watch.run_until(lasted, stopping, 5s);
    REQUIRE(watch.leaking());
    watch.next_judged = lasted + 9min;
    watch.run_until(lasted + 10min, stopping, 5s);
    CHECK(watch.verdict.finding == Finding::healthy);
    CHECK(watch.verdict.growth == 0);
    watch.run_until(3 * lasted, stopping, 5s);
    CHECK(watch.times_flagged == 1);
  }
}

TEST_CASE("a leak too slow for one window shows over days") {
  Dice dice{1};
  Curve noise = level(0);
  SUBCASE("alone") {}
  SUBCASE("under a collector") { noise = sawtooth(150, 70); }
  SUBCASE("under spikes") { noise = spikes(dice, 400); }
  SUBCASE("under an hourly job") { noise = wave(100, hour); }
  LeakWatch watch{.judged_every = 47min};
  const Curve curve = level(500) + line(24 / day) + noise;
  watch.run_until(1h, curve, 5s);
  watch.events = 0;  // the job's first climb cannot be told from a leak
  watch.run_until(24h * 4, curve, 5s);
  REQUIRE(watch.leaking());
  CHECK(watch.verdict.growth == doctest::Approx(24 * mib / day).epsilon(0.15));
  CHECK(watch.events == 1);
}

TEST_CASE("a leak of one step an hour holds its verdict between the steps") {
  LeakWatch watch{.judged_every = 23min};
  watch.run_until(48h, level(300) + stairs(10 / hour, hour), 5s);
  CHECK(watch.verdict.growth == doctest::Approx(10 * mib / hour).epsilon(0.1));
  CHECK(watch.times_flagged == 1);
}

TEST_CASE("daily load is not flagged once it has been seen to come down") {
  const Curve daily = level(300) + wave(400, day);
  LeakWatch watch{.judged_every = 23min};
  watch.run_until(24h, daily, 20s);
  watch.times_flagged = 0;
  watch.run_until(24h * 21, daily, 20s);
  CHECK(watch.times_flagged == 0);
}

TEST_CASE("a leak under daily load shows within a week") {
  LeakWatch watch{.judged_every = 1h};
  const Curve curve = level(300) + wave(200, day) + line(48 / day);
  watch.run_until(24h * 7, curve, 20s);
  int hours_flagged = 0;
  for (int hours = 1; hours <= 48; ++hours) {
    watch.run_until(24h * 7 + 1h * hours, curve, 20s);
    hours_flagged += watch.leaking();
  }
  CHECK(hours_flagged == 48);
}

TEST_CASE("a window of seconds works at any pace of sampling") {
  for (const Duration interval : {20ms, 250ms, 1000ms, 2000ms}) {
    CAPTURE(interval.count());
    LeakWatch leaker{.spec = spec_with({{"leak.warmup", "1s"}, {"leak.window", "10s"}})};
    LeakWatch steady = leaker;
    leaker.run_until(16s, level(20) + stairs(1, 0.5), interval);
    steady.run_until(60s, level(200) + sawtooth(30, 1.7), interval);
    CHECK(leaker.verdict.growth == doctest::Approx(mib).epsilon(0.05));
    CHECK(steady.verdict.finding == Finding::healthy);
    CHECK(steady.times_flagged == 0);
  }
}

TEST_CASE("a rise across a gap in the samples is one step") {
  LeakWatch watch;
  watch.run_until(20min, level(100));
  watch.sample(3h, 300 * mib);
  watch.run_until(4h, level(300));
  CHECK(watch.verdict.finding == Finding::healthy);
  CHECK(watch.times_flagged == 0);
}

}  // namespace
}  // namespace coppice::curves
