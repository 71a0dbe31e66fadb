// The parts of `measure` that need no job.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>

#include "supervisor/tools/measure/sampling/holders.h"
#include "supervisor/tools/measure/sampling/jumps.h"
#include "supervisor/tools/measure/sampling/timeline.h"
#include "tests/unit/os/support.h"

namespace coppice::measure {
namespace {

// Each sample comes 5 ms after the last, with the MiB in use and what was printed in between.
std::vector<std::string> jumps_in(const std::vector<std::pair<int, std::string>>& samples) {
  JumpFinder finder;
  Tail output;
  Duration at{};
  for (const auto& [size, printed] : samples) {
    output.add(1, printed);
    finder.add({.at = at += 5ms, .memory = size * mib}, output);
  }
  std::vector<std::string> found;
  for (const Jump& jump : finder.finish(100 * mib)) {
    found.push_back(fmt::format("{} {}", jump.size() / mib, last_lines(jump.output).back()));
  }
  return found;
}

TEST_CASE("a jump is put down to the line before it, and not to the one that ends it") {
  using Found = std::vector<std::string>;
  CHECK(jumps_in({{0, "idle\n"}, {0, ""}, {10, "load\n"}, {20, ""}, {30, "done\n"}, {30, ""}}) ==
        Found{"30 load"});
  CHECK(jumps_in({{5, "a\n"}, {10, ""}, {10, "b\n"}, {40, ""}, {70, ""}}) == Found{"60 b", "10 a"});
  CHECK(jumps_in({{10, "1%\r"}, {20, "2%\r"}, {30, "3%\r"}, {40, "4%\r"}}).front() == "40 1%");
  CHECK(jumps_in({{50, "a\n"}, {10, ""}, {30, ""}, {5, ""}, {6, ""}}) == Found{"50 a", "20 a"});
}

TEST_CASE("a breakdown that misses an exiting process does not stand for the whole job") {
  const os::test::Running stays{"sleep 100"};
  const os::test::Running goes{"sleep 100"};
  const std::vector<int> pids{stays.pid(), goes.pid()};
  REQUIRE(os::test::eventually([&] { return holders_among(pids, goes.pid()).size() == 2; }));
  CHECK(explained_by(holders_among(pids, goes.pid()), pids, gib) == gib);

  os::test::must(goes.process().signal(SIGKILL));
  REQUIRE(os::test::eventually([&] { return holders_among(pids, goes.pid()).size() == 1; }));
  const std::vector<Holder> holders = holders_among(pids, goes.pid());
  CHECK(explained_by(holders, pids, gib) == holders.front().memory);
}

TEST_CASE("quoted output is a few short lines that no terminal obeys") {
  const std::string long_line = "x" + std::string(198, '-') + "\u00e9 and more";
  CHECK(
      last_lines("first\n\x1b[1;32mok\x1b[0m\r\n\n\x1b]0;title\a\xff\n" + long_line) ==
      std::vector<std::string>{"ok", "\\x1b]0;title\\x07\\xff", long_line.substr(0, 199) + "..."});
}

TEST_CASE("a long timeline is thinned, and keeps its peak") {
  Timeline timeline;
  for (Duration at{}; at < 1h; at += 50ms) timeline.add({at, at == 7min + 50ms ? gib : mib});
  CHECK(timeline.samples().size() <= Timeline::capacity);
  CHECK(timeline.samples().size() > Timeline::capacity / 2);
  CHECK(std::ranges::max(timeline.samples(), {}, &Sample::memory).at == 7min + 50ms);
}

}  // namespace
}  // namespace coppice::measure
