// A worker that behaves as its command line says: `test-worker allocate 20M ready serve`.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "tests/worker/steps.h"

namespace worker {
namespace {

// On the heap, because a forked child must forget them without joining them.
std::vector<std::thread>* threads = nullptr;
Words stop_block;

// The length of the block that `words` opens, with both brackets.
std::size_t block_length(Words words) {
  require(!words.empty() && words.front() == "[", "a [ block ] is missing");
  std::size_t length = 1;
  for (int depth = 1; depth > 0; ++length) {
    require(length < words.size(), "a ] is missing");
    if (words[length] == "[") ++depth;
    if (words[length] == "]") --depth;
  }
  return length;
}

}  // namespace

void require(bool ok, std::string_view what) {
  if (ok) return;
  std::fprintf(stderr, "test-worker: %s (%s)\n", std::string{what}.c_str(), std::strerror(errno));
  ::_exit(99);
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    require(written > 0, "write");
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

Seconds monotonic_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

void run(Words words) {
  while (!words.empty() && !stopping()) {
    const auto step = std::ranges::find(steps(), words.front(), [](const Step& known) {
      return known.usage.substr(0, known.usage.find(' '));
    });
    require(step != steps().end(), "unknown step " + words.front());
    words = words.subspan(1);

    const bool has_block = step->usage.ends_with("[]");
    auto count = static_cast<std::size_t>(std::ranges::count(step->usage, ' '));
    if (has_block) --count;
    require(count <= words.size(), step->usage);
    Call call{.operands = step->usage.ends_with("...") ? words : words.first(count)};
    words = words.subspan(call.operands.size());
    if (has_block) {
      call.block = words.subspan(1, block_length(words) - 2);
      words = words.subspan(call.block.size() + 2);
    }
    step->run(call);
  }
}

void live(Words words) {
  threads = new std::vector<std::thread>;
  stop_block = {};
  run(words);
  while (nap(std::chrono::hours{1})) continue;
  for (std::thread& thread : *threads) thread.join();
  std::signal(SIGTERM, SIG_IGN);  // a second one must not cut the on-stop block short
  reset_stop();
  run(stop_block);
  ::_exit(0);
}

void start_thread(Words block) { threads->emplace_back(run, block); }

void run_on_stop(Words block) { stop_block = block; }

int start_child(Words block) {
  // Held back until the child has a stop flag of its own.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  const int pid = ::fork();
  require(pid >= 0, "fork");
  if (pid == 0) reset_stop();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid == 0) live(block);
  return pid;
}

void be_master(std::size_t workers, Words block) {
  std::set<int> children;
  do {
    std::erase_if(children, [](int pid) { return ::waitpid(pid, nullptr, WNOHANG) == pid; });
    while (children.size() < workers) children.insert(start_child(block));
  } while (nap(Seconds{0.02}));
  for (const int pid : children) ::kill(pid, SIGTERM);
  for (const int pid : children) ::waitpid(pid, nullptr, 0);
}

}  // namespace worker

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) {
    for (const worker::Step& step : worker::steps()) std::puts(std::string{step.usage}.c_str());
    return 2;
  }
  worker::reset_stop();
  worker::stop_on(SIGTERM);
  worker::live(words);
}
