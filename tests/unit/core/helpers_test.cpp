// A master's helpers: one that may be replaced alone, and one that may not.
#include "supervisor/core/model/parts.h"
#include "tests/unit/core/scenario.h"

namespace coppice::simulation {
namespace {

struct WithHelper : Scenario {
  WithHelper() { name_helper(SIGTERM); }

  void name_helper(std::optional<int> signal) {
    web = master_pool_of("web", {.helpers = {{{}, "sweeper", signal}}});
  }
  std::vector<std::string> recycled() const {
    std::vector<std::string> names;
    for (const Entry& entry : entries("recycle")) {
      names.push_back(entry.helper.empty() ? "master" : entry.helper);
    }
    return names;
  }
  int helper_pid() const { return running_helper(pool("web"), sweeper).value()->process->pid; }

  const core::Target sweeper{.pool = "web", .part = "sweeper"};
};

using HelperNames = std::vector<std::string>;

TEST_SUITE_BEGIN("core");

TEST_CASE_FIXTURE(WithHelper, "a helper that is to blame is replaced alone, and not its master") {
  std::string reason = "memory";
  program.helper_leak = mib;
  SUBCASE("for its own limit") { web.master.helper_recycle_at = 100 * mib; }
  SUBCASE("for its master's limit") { web.master.recycle_at = 100 * mib; }
  SUBCASE("for its master's leak") {
    web.master.recycle_at = gib;
    set_keys(web, {{"leak.action", "recycle"}, {"leak.warmup", "1s"}, {"leak.window", "1m"}});
    reason = "leak";
  }
  SUBCASE("for its CPU") {
    program.helper_cpu = 1;
    set_keys(web, {{"cpu.recycle_above", "90%"}, {"cpu.sustain", "1m"}});
    reason = "cpu";
  }
  start();
  const std::vector<int> workers = serving("web");
  run_to("recycle", 3);
  CHECK(recycled() == HelperNames(3, "sweeper"));
  CHECK(entries("recycle").back().reason->name == reason);
  CHECK(last("recycle").starts_with("web:sweeper "));
  CHECK(serving("web") == workers);
}

TEST_CASE_FIXTURE(WithHelper, "a master that is itself too large is not spared by its helper") {
  web.master.recycle_at = 12 * mib;
  apply({web});
  run_to("recycle");
  CHECK(recycled() == HelperNames{"master"});
}

TEST_CASE_FIXTURE(WithHelper, "a helper that a recycle would harm or not help is warned of once") {
  std::string advice;
  SUBCASE("since it may not be replaced alone") {
    name_helper(std::nullopt);
    program.helper_leak = mib;
    advice = "`coppice recycle web:master`";
  }
  SUBCASE("since it is as large when fresh") {
    program.helper_size = 200 * mib;
    advice = "raise master.helper_recycle_at";
  }
  web.master.helper_recycle_at = 50 * mib;
  web.memory.max = 60 * mib;
  set_keys(web, {{"recycle.max_age", "1h"}});
  start();
  run_for(2s);
  const int pid = helper_pid();
  run_for(10min);
  CHECK(helper_pid() == pid);
  CHECK(count("recycle") + count("oom") == 0);
  REQUIRE(count("warning") == 1);
  CHECK(entries("warning").front().helper == "sweeper");
  CHECK(last("warning").find(advice) != std::string::npos);
}

TEST_CASE_FIXTURE(WithHelper, "a helper's leak is found under its name, through a crash too") {
  name_helper(std::nullopt);
  set_keys(web, {{"leak.window", "14m"}});
  program.helper_leak = 100 * kib;
  start();
  run_for(12min);
  crash();
  run_for(7min);
  const std::vector<Entry> leaks = entries("leak");
  CHECK(std::ranges::count(leaks, "sweeper", &Entry::helper) == 1);
}

TEST_CASE_FIXTURE(WithHelper, "under enforce = false a helper is only reported") {
  web.enforce = false;
  web.master.helper_recycle_at = 10 * mib;
  program.helper_leak = mib;
  start();
  run_for(1min);
  CHECK(count("recycle") == 0);
  CHECK(count("would_recycle") == 1);
}

TEST_CASE_FIXTURE(WithHelper, "a helper that is due again at once causes no storm") {
  web.master.helper_recycle_at = 6 * mib;
  program.helper_leak = 5 * mib;
  start();
  run_for(30min);
  CHECK(count("recycle") > 5);
  CHECK(count("recycle") < 15);
}

TEST_CASE_FIXTURE(WithHelper, "an operator's recycle of a helper ends with its successor") {
  SUBCASE("if it leaves") {}
  SUBCASE("if it has to be killed") { program.unkillable = true; }
  start();
  run_for(2s);
  const int before = helper_pid();
  CHECK(await(ask(Verb::recycle, sweeper)) == "web:sweeper has been recycled");
  CHECK(helper_pid() != before);
  CHECK(count("kill") == (program.unkillable ? 1 : 0));
  CHECK(recycled() == HelperNames{"sweeper"});
}

TEST_CASE_FIXTURE(WithHelper, "a request about a helper says why it cannot be met") {
  std::string expected;
  Verb verb = Verb::recycle;
  core::Target target = sweeper;
  SUBCASE("it may not go alone") {
    name_helper(std::nullopt);
    expected = "may not be replaced alone";
  }
  SUBCASE("it does not come back") {
    program.respawns = false;
    expected = "was not started again within 15s";
  }
  SUBCASE("it is its master's to stop") {
    verb = Verb::stop;
    expected = "starts and stops its own helpers";
  }
  SUBCASE("there is no such helper") {
    target.part = "sweep";
    expected = "one of master, sweeper";
  }
  SUBCASE("there is no master") {
    web = pool_of("web", 1);
    expected = "web has no master";
  }
  start();
  run_for(2s);
  const std::vector<int> workers = serving("web");
  CHECK(refusal(ask(verb, target)).find(expected) != std::string::npos);
  run_for(1min);
  CHECK(serving("web") == workers);
}

TEST_SUITE_END();

}  // namespace
}  // namespace coppice::simulation
