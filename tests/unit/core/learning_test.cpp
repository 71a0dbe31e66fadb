// What a pool learns from its workers, and what it then does differently.
#include "supervisor/core/arbiter/learning.h"

#include "supervisor/os/fs/files.h"
#include "supervisor/wire/experience.h"
#include "tests/unit/core/scenario.h"

namespace coppice::simulation {
namespace {

TEST_SUITE_BEGIN("core");

// Each worker grows by 2 MiB a second from 20 MiB, and is flagged after about 7 s.
struct Growing : Scenario {
  Growing() {
    sample_every = 200ms;
    web.memory.recycle_at = 200 * mib;
    set_keys(web, {{"leak.action", "recycle"}, {"leak.warmup", "1s"}, {"leak.window", "5s"}});
    program.leak = 2 * mib;
  }

  std::size_t recycles_for(std::string_view reason) const {
    const auto is_for = [&](const Entry& entry) { return entry.reason->name == reason; };
    return std::ranges::count_if(entries("recycle"), is_for);
  }
  std::string lessons() const { return join(lessons_of(state(), pool("web")), " "); }
};

TEST_CASE_FIXTURE(Growing,
                  "a cache that fills is recycled only until one worker has levelled off") {
  program.leak_ends_at = 100 * mib;
  start();
  SUBCASE("by one daemon") {}
  SUBCASE("through a crash in the trial") {
    run_for(30s);
    crash();
  }
  run_for(3min);
  const std::size_t recycles = count("recycle");
  CHECK((recycles >= 3 && recycles <= 6));
  CHECK(lessons().find("Workers level off at 100 MiB") != std::string::npos);

  const std::size_t alarms = count("leak");
  REQUIRE(await(ask(Verb::restart, {"web"})));
  run_for(3min);
  CHECK(count("recycle") == recycles);
  CHECK(count("leak") == alarms);
}

TEST_CASE_FIXTURE(Growing, "growth beyond where the others levelled off is a leak") {
  program.leak_ends_at = 100 * mib;
  start();
  run_for(3min);
  const std::size_t before = count("recycle");
  program.leak_ends_at = gib;
  REQUIRE(await(ask(Verb::restart, {"web", 0})));
  run_to("recycle", before + 1, 1min);
  CHECK(entries("recycle").back().reason->name == "leak");
  CHECK(*entries("recycle").back().figures.at(0).second > 100 * mib);
}

TEST_CASE_FIXTURE(Growing, "one worker of a real leak runs to the limit, and no other ever does") {
  start();
  run_for(5min);
  CHECK(recycles_for("memory") == 1);
  CHECK(recycles_for("leak") > 30);
  CHECK(lessons().find("forecasts are acted on") != std::string::npos);
}

TEST_CASE_FIXTURE(Growing, "a cache that met its limit is tried again under a higher one") {
  web.memory.recycle_at = 60 * mib;
  program.leak_ends_at = 100 * mib;
  start();
  run_for(3min);
  REQUIRE(pool("web").experience.growth == Experience::Growth::proven);
  web.memory.recycle_at = 200 * mib;
  apply({web});
  run_for(3min);
  const std::size_t recycles = count("recycle");
  run_for(3min);
  CHECK(count("recycle") == recycles);
}

TEST_CASE_FIXTURE(Growing, "a slow, steady leak does not raise its own multiple over days") {
  sample_every = 30s;
  web.workers = 1;
  web.memory = {.recycle_multiple = 3};
  set_keys(web, {{"leak.action", "off"}, {"leak.warmup", "2m"}, {"leak.window", "15m"}});
  program = {.size = 100 * mib, .leak = 10 * mib / 3600};
  start();
  run_to("recycle", 1, 48h);
  CHECK(*entries("recycle").at(0).figures.at(0).second < 330 * mib);
}

TEST_CASE_FIXTURE(Growing, "no worker is left to run on to a limit that kills") {
  web.memory = {.max = 200 * mib};
  start();
  run_for(3min);
  CHECK(count("oom") == 0);
  CHECK(count("warning") == 0);
}

TEST_CASE_FIXTURE(Growing, "another release starts the learning again, and the same one does not") {
  program.leak_ends_at = 100 * mib;
  start();
  const auto see = [&](const char* release) {
    send(core::ReleaseSeen{state().newest_worker, release});
    run_for(100ms);
  };
  see("one");
  run_for(3min);
  see("one");
  CHECK(pool("web").experience.warm_up());
  see("two");
  CHECK_FALSE(pool("web").experience.warm_up());
}

TEST_CASE_FIXTURE(Growing, "a multiple is of the size once warm, which a leak does not raise") {
  web.memory = {.recycle_multiple = 3};
  set_keys(web, {{"leak.action", "off"}});
  start();
  run_for(3min);
  REQUIRE(count("recycle") > 9);
  for (const Entry& entry : entries("recycle")) {
    CHECK(*entry.figures.at(0).second == doctest::Approx(68 * mib).epsilon(0.1));
  }
}

TEST_CASE_FIXTURE(Growing, "a multiple does not hold a worker that is warming up") {
  web.memory = {.recycle_multiple = 2};
  set_keys(web, {{"leak.warmup", "10s"}});
  program.leak = 0;
  start();
  run_for(1min);
  program.size = 90 * mib;
  REQUIRE(await(ask(Verb::restart, {"web", 0})));
  run_for(9s);
  CHECK(count("recycle") == 0);
}

TEST_CASE_FIXTURE(Growing, "what version 1 of the file holds is known to the next supervisor") {
  const std::string text =
      os::read_file(COPPICE_SOURCE_DIR "/tests/fixtures/learned-v1.json").value();
  program.leak_ends_at = 100 * mib;
  apply({web});
  send(core::Remembered{"web", wire::decode_experience(text).value().at("web")});
  run_for(2min);
  CHECK(count("leak") == 0);
  CHECK(wire::decode_experience(wire::encode_experience(state())).value().at("web") ==
        pool("web").experience);
  CHECK_FALSE(wire::decode_experience(text.substr(0, 40)));
  CHECK(wire::decode_experience(R"({"version": 2, "pools": 7})").value().empty());
}

TEST_SUITE_END();

}  // namespace
}  // namespace coppice::simulation
