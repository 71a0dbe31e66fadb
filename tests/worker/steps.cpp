// Every step of the test worker. A SIZE is bytes, or ends in K or M. A TIME is seconds. A SIGNAL is
// a number. In a TEXT, and in the FILE of `await` and `if`, $$ is the pid.
#include "tests/worker/steps.h"

#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <vector>

namespace worker {
namespace {

constexpr Seconds file_poll{0.01};

std::size_t size(const std::string& word) {
  return std::stoul(word) << (word.ends_with('M') ? 20 : word.ends_with('K') ? 10 : 0);
}

Seconds seconds(const std::string& word) { return Seconds{std::stod(word)}; }

std::string with_pid(std::string text) {
  const std::size_t at = text.find("$$");
  if (at != std::string::npos) text.replace(at, 2, std::to_string(::getpid()));
  return text;
}

std::string line(const std::string& text) { return with_pid(text) + '\n'; }

bool exists(const std::string& path) { return ::access(with_pid(path).c_str(), F_OK) == 0; }

void append(const std::string& path, const std::string& text) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  require(file >= 0, path);
  write_all(file, line(text));
  ::close(file);
}

// "PID 1", "PID 2"... padded with dots to the width, and then "PID end LAST".
void print_numbered(const Call& call) {
  const std::size_t lines = size(call.operands[0]);
  std::size_t printed = 0;
  while (printed < lines && nap(seconds(call.operands[2]))) {
    std::string text = std::to_string(::getpid()) + ' ' + std::to_string(++printed) + ' ';
    text.resize(std::max(text.size(), size(call.operands[1]) - 1), '.');
    write_all(STDOUT_FILENO, line(text));
  }
  write_all(STDOUT_FILENO, line("$$ end " + std::to_string(printed)));
}

void escape(const Call& call) {
  const int middle = ::fork();
  require(middle >= 0, "fork");
  if (middle == 0) {
    ::setsid();
    start_child(call.block);
    ::_exit(0);
  }
  ::waitpid(middle, nullptr, 0);
}

void compute_for(Seconds time) {
  const std::clock_t until =
      std::clock() + static_cast<std::clock_t>(time.count() * CLOCKS_PER_SEC);
  while (std::clock() < until) continue;
}

void crash(const Call& /*call*/) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::raise(SIGSEGV);
}

void deny(const Call& call) {
  const int number = ::seccomp_syscall_resolve_name(call.operands[0].c_str());
  require(number != __NR_SCMP_ERROR, "unknown system call " + call.operands[0]);
  const auto error = static_cast<unsigned>(size(call.operands[1]));
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  require(::seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), number, 0) == 0, "seccomp rule");
  require(::seccomp_load(filter) == 0, "seccomp");
  ::seccomp_release(filter);
}

// With every argument 0. Appends the call's name and its errno, which is 0 if it worked.
void try_call(const Call& call) {
  const std::string& name = call.operands[1];
  const long outcome = ::syscall(::seccomp_syscall_resolve_name(name.c_str()), 0L, 0L, 0L, 0L, 0L);
  const int code = outcome < 0 ? errno : 0;
  append(call.operands[0], name + ' ' + std::to_string(code));
}

void become(const Call& call) {
  const auto user = static_cast<uid_t>(size(call.operands[0]));
  const auto group = static_cast<gid_t>(size(call.operands[1]));
  require(::setgroups(0, nullptr) == 0 && ::setgid(group) == 0 && ::setuid(user) == 0, "become");
}

void execute(const Call& call) {
  std::vector<char*> argv;
  for (const std::string& word : call.operands) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  ::execvp(argv[0], argv.data());
  require(false, call.operands[0]);
}

using C = const Call&;

// clang-format off
constexpr std::array table{
    // Memory and CPU
    Step{"allocate SIZE", [](C c) { allocate(size(c.operands[0]), MAP_PRIVATE); }},
    Step{"share SIZE", [](C c) { allocate(size(c.operands[0]), MAP_SHARED); }},
    Step{"free", [](C) { free_last(); }},
    Step{"rewrite", [](C) { rewrite_last(); }},
    Step{"leak SIZE-A-SECOND TOTAL", [](C c) { leak(size(c.operands[0]), size(c.operands[1])); }},
    Step{"cache FILE SIZE", [](C c) { write_and_reread(c.operands[0], size(c.operands[1])); }},
    Step{"lock FILE", [](C c) { lock_file(c.operands[0]); }},
    Step{"give-back", [](C) { give_back_last(); }},
    Step{"memfd SIZE", [](C c) { fill_memfd(size(c.operands[0])); }},
    Step{"pipes SIZE-A-SECOND TOTAL",
         [](C c) { fill_pipes(size(c.operands[0]), size(c.operands[1])); }},
    Step{"look-up NAMES", [](C c) { look_up_missing_names(size(c.operands[0])); }},
    Step{"vfork TIME", [](C c) { borrow_address_space(seconds(c.operands[0])); }},
    Step{"descriptor", [](C) { ::open("/dev/null", O_RDONLY); }},
    Step{"work TIME", [](C c) { compute_for(seconds(c.operands[0])); }},
    Step{"spin", [](C) { while (!stopping()) continue; }},

    // Sockets. `serve` answers HTTP on what `bind` made, or else on LISTEN_FDS.
    Step{"ready", [](C) { notify("READY=1"); }},
    Step{"notify TEXT", [](C c) { notify(line(c.operands[0])); }},
    Step{"bind ADDRESS", [](C c) { bind_own(c.operands[0], IPPROTO_TCP); }},
    Step{"bind-mptcp ADDRESS", [](C c) { bind_own(c.operands[0], IPPROTO_MPTCP); }},
    Step{"serve", [](C) { serve(); }},
    // These two keep connections, and TERM ends them at once. The second blocks in accept().
    Step{"serve-kept", [](C) { serve_kept(false); }},
    Step{"serve-blocking", [](C) { serve_kept(true); }},

    // Output. `stamp` appends CLOCK_MONOTONIC.
    Step{"say TEXT", [](C c) { write_all(STDOUT_FILENO, line(c.operands[0])); }},
    Step{"complain TEXT", [](C c) { write_all(STDERR_FILENO, line(c.operands[0])); }},
    Step{"put TEXT", [](C c) { write_all(STDOUT_FILENO, c.operands[0]); }},
    Step{"count LINES WIDTH PAUSE", print_numbered},
    Step{"append FILE TEXT", [](C c) { append(c.operands[0], c.operands[1]); }},
    Step{"stamp FILE",
         [](C c) { append(c.operands[0], std::to_string(monotonic_time().count())); }},

    // Waiting and choosing. `take` removes the file, so that only one process goes on.
    Step{"sleep TIME", [](C c) { nap(seconds(c.operands[0])); }},
    Step{"await FILE", [](C c) { while (!exists(c.operands[0]) && nap(file_poll)) continue; }},
    Step{"take FILE",
         [](C c) { while (::unlink(c.operands[0].c_str()) != 0 && nap(file_poll)) continue; }},
    Step{"if FILE []", [](C c) { if (exists(c.operands[0])) run(c.block); }},
    Step{"repeat []", [](C c) { while (!stopping()) run(c.block); }},

    // Threads and processes. `escape` is a double fork and setsid. A master replaces its children.
    Step{"thread []", [](C c) { start_thread(c.block); }},
    Step{"fork []", [](C c) { start_child(c.block); }},
    Step{"escape []", escape},
    Step{"master WORKERS []", [](C c) { be_master(size(c.operands[0]), c.block); }},

    // Ending. TERM asks for a graceful stop.
    Step{"stop-on SIGNAL", [](C c) { stop_on(std::stoi(c.operands[0])); }},
    Step{"ignore-term", [](C) { std::signal(SIGTERM, SIG_IGN); }},
    Step{"on-stop []", [](C c) { run_on_stop(c.block); }},
    Step{"exit STATUS", [](C c) { ::_exit(std::stoi(c.operands[0])); }},
    Step{"crash", crash},

    // Trying a sandbox. `bomb` is for the guest only.
    Step{"call FILE SYSTEM-CALL", try_call},
    Step{"bomb", [](C) { while (true) if (::fork() < 0) ::usleep(20'000); }},

    // Launching another program
    Step{"deny SYSTEM-CALL ERRNO", deny},
    Step{"become UID GID", become},
    Step{"exec ...", execute},
};
// clang-format on

}  // namespace

std::span<const Step> steps() { return table; }

}  // namespace worker
