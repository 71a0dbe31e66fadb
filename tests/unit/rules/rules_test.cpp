// What the rules on CPU, age and counts say of a worker.
#include <doctest/doctest.h>

#include "supervisor/os/proc/counts.h"
#include "tests/unit/policy/keys.h"

namespace coppice::rules {
namespace {

// Of one that has used 70% of a core for a minute.
std::string said_of_busy(std::string_view name, const PoolSpec& spec, Role role) {
  const Rule& rule = *catalog().find(name);
  const Readings readings{.cpu = 0.7};
  const Histories histories;
  const Subject subject{spec, role, 1, {}, {}, readings, histories, false, {}, 0};
  const Instant now{1min};
  return rule.describe(subject, rule.judge(subject, rule.judge(subject, {}, {}), now), now);
}

TEST_CASE("a worker on its way to a CPU recycle is not said to be within its threshold") {
  const PoolSpec spec = spec_with({{"cpu.recycle_above", "50%"}, {"cpu.warn_above", "90%"}});
  CHECK(said_of_busy("cpu", spec, Role::own) ==
        "uses 70% CPU, and has been above 50% for 1m (cpu.sustain is 5m)");
}

TEST_CASE("a master is exempt from max_age, and is not said to lack one") {
  CHECK(said_of_busy("age", spec_with({{"recycle.max_age", "1s"}}), Role::master) ==
        "is not held to recycle.max_age");
  CHECK(said_of_busy("age", {}, Role::master) == "has no recycle.max_age");
}

TEST_CASE("a spinner wants a whole core however little it gets, and a starved worker does not") {
  CHECK(os::demand_of({.ran = 220ms, .waited = 730ms, .turns = 70, .sleeps = 0}, 1s) == 1);
  CHECK(os::demand_of({.ran = 220ms, .waited = 770ms, .turns = 70, .sleeps = 2}, 1s) > 0.95);
  // It works for 5 ms and sleeps for 20, and has to wait 60 each time.
  CHECK(os::demand_of({.ran = 60ms, .waited = 700ms, .turns = 12, .sleeps = 12}, 1s) < 0.3);
  CHECK(os::demand_of({}, 1s) == 0);
}

struct CountWatch {
  Finding judge(Duration at, const Counts& counts) {
    readings = {.at = Instant{at}, .counts = counts};
    if (counts.files) histories[Measure::files].add(readings.at, *counts.files, 5min);
    verdict = catalog().find(rule)->judge(subject, verdict, readings.at);
    return verdict.finding;
  }
  std::string words() const {
    return catalog().find(rule)->describe(subject, verdict, readings.at);
  }

  std::string_view rule = "files";
  PoolSpec spec;
  Readings readings;
  Histories histories;
  Verdict verdict;
  Subject subject{spec, Role::own, 1, {}, {}, readings, histories, false, {}, 0};
};

TEST_CASE_FIXTURE(CountWatch, "descriptors are warned of by default, at the pace of the latest") {
  for (Duration at = 0s; at < 10h; at += 1min) judge(at, {600, 1000});
  for (int minutes = 0; minutes < 20; ++minutes) {
    CHECK(judge(10h + 1min * minutes, {600 + 10 * minutes, 1000}) == Finding::healthy);
  }
  CHECK(judge(10h + 20min, {800, 1000}) == Finding::warn);
  CHECK(words() ==
        "has 800 open files, of a limit of 1000, and will reach that in about 20 minutes; "
        "files.recycle_at would replace it in time");
  for (Duration at = 10h + 21min; at < 13h; at += 1min) judge(at, {800, 1000});
  CHECK(words().find("will reach") == std::string::npos);
  CHECK(judge(13h, {780, 1000}) == Finding::warn);
  CHECK(judge(14h, {600, 1000}) == Finding::healthy);
}

TEST_CASE_FIXTURE(CountWatch, "a count that fresh workers need recycles them only if they go on") {
  set_keys(spec, {{"files.recycle_at", "100"}});
  CHECK(judge(2s, {150, 1000}) == Finding::recycle);
  subject.short_lives = 2;
  CHECK(judge(2100ms, {150, 1000}) == Finding::undecided);
  CHECK(judge(5min, {150, 1000}) == Finding::warn);
  CHECK(words().ends_with("Fresh workers need as many, so it is left alone; raise that"));
  CHECK(judge(6min, {170, 1000}) == Finding::recycle);
}

TEST_CASE_FIXTURE(CountWatch,
                  "threads near the pool's limit are put down to those that have most") {
  rule = "threads";
  spec.max_processes = 100;
  subject.pool_workers = 4;
  subject.pool_threads = 79;
  CHECK(judge(1s, {.threads = 40}) == Finding::healthy);
  subject.pool_threads = 80;
  CHECK(judge(2s, {.threads = 3}) == Finding::healthy);
  CHECK(judge(3s, {.threads = 40}) == Finding::warn);
}

TEST_CASE("a count of threads that every worker has is pointed out") {
  const auto conflicts = [](const char* count) {
    return catalog().find("threads")->conflicts(spec_with({{"threads.recycle_at", count}})).size();
  };
  CHECK(conflicts("1") == 1);
  CHECK(conflicts("2") == 0);
}

}  // namespace
}  // namespace coppice::rules
