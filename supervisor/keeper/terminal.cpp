#include "supervisor/keeper/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>

#include "supervisor/os/fd.h"

namespace coppice::keeper {
namespace {

os::Fd open_terminal() {
  os::Fd opened{::open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  return opened ? std::move(opened) : os::Fd{::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)};
}

// Does nothing unless the terminal is with the group `from`.
bool pass_terminal(int from, int to) {
  const os::Fd terminal = open_terminal();
  return ::tcgetpgrp(terminal.get()) == from && ::tcsetpgrp(terminal.get(), to) == 0;
}

// Stops us, and returns once we are continued. Returns false if we never stopped: the kernel
// discards stop signals for PID 1, and for an orphaned process group.
bool suspend(int whom, int signal) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  ::kill(whom, signal);
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  // It is taken, since to pass it on later could undo the next Ctrl-Z.
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCONT);
  constexpr timespec at_once{};
  return ::sigtimedwait(&signals, nullptr, &at_once) == SIGCONT;
}

}  // namespace

void move_to_foreground() {
  const int parents = ::getpgrp();
  ::setpgid(0, 0);
  pass_terminal(parents, ::getpid());
}

void give_up_terminal() {
  if (::ioctl(STDIN_FILENO, TIOCNOTTY) != 0 || ::getsid(0) != ::getpid()) return;
  // The kernel has sent HUP and CONT to the session's leader. They are not for the command.
  sigset_t hang_up;
  ::sigemptyset(&hang_up);
  ::sigaddset(&hang_up, SIGHUP);
  ::sigaddset(&hang_up, SIGCONT);
  constexpr timespec at_once{};
  while (::sigtimedwait(&hang_up, nullptr, &at_once) > 0) continue;
}

void move_to_own_session() {
  ::setsid();
  ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
}

void take_terminal_from(int ended) { pass_terminal(ended, ::getpgrp()); }

void follow_stop(int pid, int signal) {
  // Only the command leads a group in our session. This may be an orphan, a hook or the daemon.
  if (::getpgid(pid) != pid || ::getsid(pid) != ::getsid(0)) return;
  // After `bg` and then `fg`, the shell has given the terminal to us, and the command wants it.
  const bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
  if (wants_terminal && pass_terminal(::getpgrp(), pid)) {
    ::kill(-pid, SIGCONT);
    return;
  }
  const int foreground = ::tcgetpgrp(open_terminal().get());
  const bool in_foreground = foreground == pid;
  // Some programs, such as top, answer Ctrl-Z with SIGSTOP. In the background, it came from an
  // operator.
  if (signal == SIGSTOP && !in_foreground) return;
  pass_terminal(pid, ::getpgrp());
  // Stop our whole group where the terminal would have, so that a script around us stops too.
  const int whom = in_foreground || (wants_terminal && foreground > 0) ? 0 : ::getpid();
  const bool continued = suspend(whom, signal == SIGSTOP ? SIGTSTP : signal);
  pass_terminal(::getpgrp(), pid);
  // With no shell to type `fg` at, Ctrl-Z does nothing.
  if (continued || (in_foreground && signal != SIGSTOP)) ::kill(-pid, SIGCONT);
}

}  // namespace coppice::keeper
