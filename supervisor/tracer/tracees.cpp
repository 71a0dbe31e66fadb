#include "supervisor/tracer/tracees.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <set>
#include <thread>

#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/proc.h"
#include "supervisor/tracer/rights.h"

namespace coppice::tracer {
namespace {

constexpr int any_change = WSTOPPED | WEXITED | WNOHANG | __WALL;

int status_field(int thread, std::string_view name) {
  const Result<std::string> status = os::read_file(fmt::format("/proc/{}/status", thread));
  return static_cast<int>(os::find_amount(status.value_or(""), name).value_or(0));
}

}  // namespace

Result<> seize(const Channel& channel, int pid, int thread, long options, Duration patience) {
  // The tracer of a daemon that has died, or of the worker's start, may be about to let go.
  const Instant deadline = os::now() + patience;
  for (Instant ask_at{};; std::this_thread::sleep_for(2ms)) {
    if (::ptrace(PTRACE_SEIZE, thread, 0L, options | marked_calls) == 0) return {};
    const int code = errno;
    const int holder = status_field(thread, "TracerPid");
    if (holder == ::getpid()) return {};
    // A thread that is exiting gives EPERM too.
    const auto stat = os::read_stat(thread);
    if (!stat || stat->state == 'Z' || stat->state == 'X') return {};
    TRY(check_process(pid, ::getppid()));
    if (code != EPERM || os::now() >= deadline) {
      return os::failure_from(code, fmt::format("cannot trace process {}", pid));
    }
    if (holder != 0 || !needs_introduction() || os::now() < ask_at) continue;
    channel.send({Message::Kind::introduce, pid});
    ask_at = os::now() + 700ms;
  }
}

Tracees::Tracees(const Channel& channel, long options) : channel_{channel}, options_{options} {
  sigset_t taken;
  ::sigemptyset(&taken);
  ::sigaddset(&taken, SIGCHLD);
  ::sigaddset(&taken, SIGTERM);
  ::sigprocmask(SIG_BLOCK, &taken, nullptr);
  signals_ = os::Fd{::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)};
}

Result<> Tracees::attach(int pid) {
  std::set<int> seized;
  // A thread may make another before it is seized, so the list is read until it has no new one.
  for (std::size_t known = 1; known != seized.size();) {
    known = seized.size();
    const auto names = os::list_folder(fmt::format("/proc/{}/task", pid));
    for (const std::string& name : names.value_or(std::vector<std::string>{})) {
      const int thread = os::parse_integer<int>(name).value_or(pid);
      if (!seized.insert(thread).second) continue;
      // An introduction is slow on a starved host. But a thread that we hold waits with us.
      TRY(seize(channel_, pid, thread, options_, std::exchange(holds_any_, true) ? 2s : 15s));
      ::ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
    }
  }
  // No SIGCHLD will tell of a process that had already ended.
  siginfo_t any{};
  none_left_ = ::waitid(P_ALL, 0, &any, any_change | WNOWAIT) != 0;
  return {};
}

Tracees::Event Tracees::next(Instant deadline) {
  while (stops_.empty()) {
    if (os::now() >= deadline) return Over{};
    std::array<pollfd, 2> watched{
        {{signals_.get(), POLLIN}, {channel_is_open_ ? channel_.fd() : -1, POLLIN}}};
    ::poll(watched.data(), watched.size(), poll_timeout(deadline));
    if (watched[0].revents != 0) {
      if (take_signals()) return Over{};
      collect();
      if (none_left_) return Over{};
    }
    if (const auto message = watched[1].revents != 0 ? channel_.receive() : std::nullopt) {
      channel_is_open_ = message->kind != Message::Kind::closed;
      return message->kind == Message::Kind::end ? Event{Over{}} : *message;
    }
  }
  const Stop stop = stops_.front();
  stops_.pop_front();
  return stop;
}

// True if TERM was among them.
bool Tracees::take_signals() {
  std::array<signalfd_siginfo, 2> taken{};
  TEMP_FAILURE_RETRY(::read(signals_.get(), taken.data(), sizeof taken));
  return taken[0].ssi_signo == SIGTERM || taken[1].ssi_signo == SIGTERM;
}

// All the stops are gathered before any is resumed, or a busy thread could starve the others.
void Tracees::collect() {
  for (siginfo_t info{};; info = {}) {
    // Taking a stop clears its signal, which our death would then lose. So it is only peeked at.
    none_left_ = ::waitid(P_ALL, 0, &info, any_change | WNOWAIT) != 0;
    const int thread = info.si_pid;
    if (none_left_ || thread == 0) return;
    const bool stopped = info.si_code == CLD_TRAPPED;
    if (stopped && !is_call_stop(info.si_status)) {
      pass_on(thread, info.si_status);
      continue;
    }
    // Its parent hears of an exit only once we have taken it.
    ::waitid(P_PID, static_cast<id_t>(thread), &info, any_change);
    if (stopped) {
      on_call_stop(thread);
    } else {
      threads_.erase(thread);
    }
  }
}

void Tracees::on_call_stop(int thread) {
  const std::optional<CallStop> found = read_call_stop(thread);
  if (!found) return;
  Thread& known = threads_[thread];
  if (known.process == 0) known.process = status_field(thread, "Tgid");
  Stop& stop = stops_.emplace_back(Stop{*found, thread, known.process});
  if (stop.entering) known.call = stop.call;
  if (!stop.entering) stop.call = std::exchange(known.call, {});
}

}  // namespace coppice::tracer
