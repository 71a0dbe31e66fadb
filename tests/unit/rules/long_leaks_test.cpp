// The leak rule at its defaults, on the shapes that real services have over hours and days.
#include <doctest/doctest.h>

#include "tests/unit/rules/curves.h"
#include "tests/unit/rules/leak_watch.h"

namespace coppice::curves {
namespace {

constexpr double an_hour = 3600;

LeakWatch default_watch(double limit_in_mib) {
  LeakWatch watch{.spec = spec_with({{"leak.action", "recycle"}})};
  watch.spec.memory.recycle_at = static_cast<Bytes>(limit_in_mib * mib);
  return watch;
}

Curve noise(Dice& dice, double height) {
  return [=, &dice](double) { return dice.between(0, height); };
}

// Of this length, once in each period.
Curve pulses(double height, double length, double period) {
  return [=](double t) { return std::fmod(t, period) > period - length ? height : 0; };
}

TEST_CASE("healthy shapes get no warning, with the limit at one and a half times their peak") {
  Dice dice{7};
  Curve curve;
  double peak = 0;
  Duration every = 1min;
  SUBCASE("a cache that fills in half an hour") {
    curve = level(100) + ramp(450, 0, 1800), peak = 550;
  }
  SUBCASE("a heap that warms up in two hours") {
    curve = level(330) + ramp(40, 600, 2 * an_hour) + noise(dice, 2), peak = 372;
  }
  SUBCASE("a heap that warms up late") {
    curve = level(440) + ramp(70, 8 * an_hour, 3 * an_hour), peak = 510;
  }
  SUBCASE("a daily cycle") {
    curve = level(300) + wave(100, 24 * an_hour), peak = 400, every = 5min;
  }
  SUBCASE("noise") { curve = level(900) + noise(dice, 900), peak = 1800, every = 5min; }
  LeakWatch watch = default_watch(1.5 * peak);
  watch.run_until(every * 900, curve, every);
  CHECK(watch.events == 0);
  CHECK_FALSE(watch.first_due);
}

TEST_CASE("a leak gets one warning, a fair forecast, and a recycle ahead of its limit") {
  Dice dice{7};
  Curve curve;
  double limit = 0;
  Duration every = 5min;
  double slack = 1.5;  // the factor by which the forecast may be out
  SUBCASE("steady") { curve = level(1000) + line(50 / an_hour), limit = 3600; }
  SUBCASE("slow, under noise") {
    curve = level(880) + line(0.5 / an_hour) + noise(dice, 8), limit = 950;
  }
  SUBCASE("under spikes that recur") {
    curve = level(1800) + line(5 / an_hour) + pulses(300, an_hour, 9 * an_hour), limit = 2410,
    slack = 4;
  }
  SUBCASE("under shifts of load") {
    curve = level(1900) + line(6 / an_hour) + pulses(90, 7 * an_hour, 14 * an_hour), limit = 2400,
    slack = 6;  // a shift is taken for growth at first
  }
  SUBCASE("after a cache has filled") {
    curve = level(100) + ramp(900, 0, 1900) + line(100 / an_hour, 2 * an_hour), limit = 1150,
    every = 1min;
  }
  std::vector<double> sizes{0};
  const double step = to_seconds(every);
  while (sizes.back() <= limit) sizes.push_back(curve(step * static_cast<double>(sizes.size())));
  const Duration due = every * (std::ssize(sizes) - 1);
  const Curve recorded = [&](double t) { return sizes.at(std::llround(t / step)); };

  LeakWatch watch = default_watch(limit);
  watch.run_until(due * 4 / 5, recorded, every);
  REQUIRE(watch.verdict.growth > 0);
  const double ratio = to_seconds(watch.verdict.due - watch.readings.at) / to_seconds(due / 5);
  CHECK(std::max(ratio, 1 / ratio) < slack);
  watch.run_until(due - every, recorded, every);
  CHECK(watch.events == 1);
  CHECK(watch.first_due > due / 2);
}

TEST_CASE("growth that is far from the limit is shown, and is not yet a warning") {
  LeakWatch watch = default_watch(1000);
  watch.run_until(2h, level(300) + line(40 / an_hour), 1min);
  CHECK(watch.verdict.finding == Finding::undecided);
  CHECK(watch.words().ends_with(" hours; it may yet level off"));
  watch.run_until(9h, level(300) + line(40 / an_hour), 1min);
  CHECK(watch.verdict.finding == Finding::warn);
}

TEST_CASE("a young worker is recycled on a forecast only if its limit would kill it") {
  LeakWatch graceful = default_watch(700);
  LeakWatch killed = graceful;
  killed.spec.memory = {.max = 700 * mib};
  for (LeakWatch* watch : {&graceful, &killed})
    watch->run_until(25min, level(100) + line(0.3), 1min);
  CHECK_FALSE(graceful.first_due);
  CHECK(killed.first_due);
}

TEST_CASE("a leak that rests each night is one leak") {
  const Curve by_day = [](double t) {
    const double hours = t / an_hour;
    return 200 + 30 * (16 * std::floor(hours / 24) + std::min(std::fmod(hours, 24), 16.0));
  };
  LeakWatch watch = default_watch(4000);
  watch.run_until(24h * 4, by_day, 5min);
  CHECK(watch.events == 1);
}

}  // namespace
}  // namespace coppice::curves
