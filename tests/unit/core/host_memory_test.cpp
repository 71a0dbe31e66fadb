// supervisor.keep_free: who is recycled as the host fills, and who is not.
#include "tests/unit/core/scenario.h"

namespace coppice::simulation {
namespace {

TEST_SUITE_BEGIN("core");

// Three workers of 20 MiB, far under their own limit.
struct SmallHost : Scenario {
  SmallHost() {
    sample_every = 100ms;
    settings.keep_free = 20 * mib;
    machine.memory = 400 * mib;
    web.memory.recycle_at = gib;
  }

  Bytes least_spare_for(Duration time) {
    Bytes least = *machine.memory;
    run_until([&] { return (least = std::min(least, state().spare_memory.value_or(least))) < 0; },
              time);
    return least;
  }
};

TEST_CASE_FIXTURE(SmallHost, "workers that leak under their limits never fill the host") {
  program.leak = 3 * mib;
  start();
  CHECK(least_spare_for(5min) > 5 * mib);
  CHECK(entries("warning").at(0).at < entries("recycle").at(0).at);
  CHECK(count("warning") == 1);
  for (const Entry& entry : entries("recycle")) {
    CHECK(entry.reason == core::Reason::host);
    CHECK(*entry.figures.at(0).second > 100 * mib);
  }
}

TEST_CASE_FIXTURE(SmallHost, "the worker that grows goes, and not the largest") {
  start();
  run_for(2s);
  process("web", 0).program.size = 250 * mib;
  run_for(10s);
  process("web", 2).born = now;
  process("web", 2).program.leak = 2 * mib;
  run_for(2min);
  CHECK(slots_of("recycle") == std::vector{2});
}

TEST_CASE_FIXTURE(SmallHost, "a pool with no limit and no profile is only warned of") {
  web.memory = {};
  program.leak = 3 * mib;
  start();
  least_spare_for(1min);
  CHECK(count("recycle") == 0);
  CHECK(last("warning").ends_with("as its pool has no memory limit or profile"));
}

TEST_CASE_FIXTURE(SmallHost, "nothing is recycled for memory that went to a stranger") {
  start();
  run_for(5s);
  machine.memory = 61 * mib;
  run_for(10min);
  CHECK(count("recycle") == 0);
  CHECK(count("warning") == 1);
  CHECK(last("warning").find("no worker has grown") != std::string::npos);

  process("web", 1).program.size += 4 * mib;
  run_for(1min);
  CHECK(count("warning") == 2);
  CHECK(last("warning").find("web:1 has grown most") != std::string::npos);
}

TEST_CASE_FIXTURE(SmallHost, "workers that warm up beside a stranger are not recycled in a storm") {
  program.leak = mib;
  program.leak_ends_at = 25 * mib;
  SUBCASE("that leaves less than the reserve") { machine.memory = 76 * mib; }
  SUBCASE("that leaves just the reserve") { machine.memory = 88 * mib; }
  start();
  run_for(10min);
  CHECK(count("recycle") <= 7);
}

TEST_CASE_FIXTURE(SmallHost, "under enforce = false the recycle is only reported") {
  web.enforce = false;
  program.leak = 3 * mib;
  start();
  least_spare_for(1min);
  CHECK(count("recycle") == 0);
  CHECK(entries("would_recycle").at(0).reason == core::Reason::host);
}

TEST_SUITE_END();

}  // namespace
}  // namespace coppice::simulation
