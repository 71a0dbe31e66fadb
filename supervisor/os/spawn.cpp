// The parent's side of starting a process. The child's side is in spawn/.
#include "supervisor/os/spawn.h"

#include <linux/sched.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>

#include "supervisor/os/files.h"
#include "supervisor/os/spawn/setup.h"

namespace coppice::os {
namespace {

// Like fork. Not vfork, which would hold us up for as long as the child is throttled.
long clone_child(Setup& setup) {
  const SpawnPlan& plan = setup.plan;
  const std::uint64_t parentage = plan.sibling ? CLONE_PARENT : 0;
  if (plan.entrance != nullptr && plan.entrance->folder) {
    // A sibling gets our own exit signal, and clone3 refuses to be given one.
    clone_args arguments{.flags = parentage | CLONE_INTO_CGROUP,
                         .exit_signal = plan.sibling ? 0U : SIGCHLD,
                         .cgroup = static_cast<std::uint64_t>(plan.entrance->folder.get())};
    setup.born_in_cgroup = true;
    const long pid = ::syscall(SYS_clone3, &arguments, sizeof arguments);
    // Joining afterwards would get round the limit on processes that EAGAIN stands for.
    if (pid >= 0 || errno == EAGAIN) return pid;
    setup.born_in_cgroup = false;
  }
  const auto flags = static_cast<unsigned long>(parentage | SIGCHLD);
#ifdef __s390__
  return ::syscall(SYS_clone, 0L, flags, 0L, 0L, 0L);
#else
  return ::syscall(SYS_clone, flags, 0L, 0L, 0L, 0L);
#endif
}

}  // namespace

void Launch::open_gate() { ::send(channel_.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

Result<Launch::Progress> Launch::progress() {
  while (!error_) {
    SetupReport report;
    const ssize_t size = ::recv(channel_.get(), &report, sizeof report, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return Progress::pending;
    if (size != sizeof report) {
      if (about_to_exec_) return Progress::running;
      error_ = Error{
          "it was killed before it could run its command; if nobody signalled it, raise the limit "
          "on memory"};
    } else if (report.stage == Stage::about_to_exec) {
      about_to_exec_ = true;
    } else {
      error_ = explain(report);
      ::shutdown(channel_.get(), SHUT_WR);  // lets it exit
    }
  }
  return Failure{*error_};
}

Result<> Launch::finish() {
  open_gate();
  while (TRY(progress()) == Progress::pending) {
    pollfd news{.fd = channel_.get(), .events = POLLIN};
    ::poll(&news, 1, -1);
  }
  return {};
}

Result<Child> spawn(const SpawnPlan& plan) {
  if (plan.command.empty() || plan.command.front().empty()) {
    return fail(Fault::invalid, "the command is empty; name a program to run");
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return failure("cannot start a process");
  }
  Fd our_end{ends[0]};
  Fd child_end{ends[1]};
  Setup setup{plan, child_end.get()};

  // None of our handlers may run in the child.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const long pid = clone_child(setup);
  if (pid == 0) {
    ::close(our_end.get());
    become_worker(setup);
  }
  const int code = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (pid < 0) {
    Failure refusal = failure_from(code, "cannot start a process");
    if (code == EAGAIN) {
      refusal.value().message +=
          "; raise the limit on processes (sandbox.max_processes, TasksMax= or ulimit -u)";
    }
    return refusal;
  }
  child_end = Fd{};  // so that there is a descriptor to spare
  return Child{Process::newborn(static_cast<int>(pid)), Launch{std::move(our_end)}};
}

}  // namespace coppice::os
