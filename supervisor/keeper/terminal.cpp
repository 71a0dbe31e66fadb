#include "supervisor/keeper/terminal.h"

#include <fcntl.h>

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

// Returns once we are continued. False if we never stopped: the kernel discards these signals
// for PID 1, and for a group with no shell above it to continue it.
bool suspend(int whom, int signal) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, signal);
  ::kill(whom, signal);
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  ::sigpending(&signals);
  return ::sigismember(&signals, SIGCONT) == 1;
}

}  // namespace

void move_to_foreground() {
  const int parents = ::getpgrp();
  ::setpgid(0, 0);
  pass_terminal(parents, ::getpid());
}

void take_terminal_from(int ended) { pass_terminal(ended, ::getpgrp()); }

void follow_stop(int pid, int signal) {
  // Any other is an orphan, a hook or the daemon, or has left for a session of its own.
  if (::getpgid(pid) != pid || ::getsid(pid) != ::getsid(0)) return;
  // After `bg` and then `fg`, the shell has given the terminal to us, and the command wants it.
  const bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
  if (wants_terminal && pass_terminal(::getpgrp(), pid)) {
    ::kill(-pid, SIGCONT);
    return;
  }
  const int foreground = ::tcgetpgrp(open_terminal().get());
  const bool in_foreground = foreground == pid;
  // Some programs, such as top, answer Ctrl-Z with SIGSTOP. Elsewhere that is an operator's doing.
  if (signal == SIGSTOP && !in_foreground) return;
  pass_terminal(pid, ::getpgrp());
  // Without us, the terminal would have stopped the whole job, such as a script around the command.
  const int whom = in_foreground || (wants_terminal && foreground > 0) ? 0 : ::getpid();
  const bool continued = suspend(whom, signal == SIGSTOP ? SIGTSTP : signal);
  pass_terminal(::getpgrp(), pid);
  // With no shell to type `fg` at, Ctrl-Z does nothing.
  if (continued || (in_foreground && signal != SIGSTOP)) ::kill(-pid, SIGCONT);
}

}  // namespace coppice::keeper
