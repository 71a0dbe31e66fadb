#include "supervisor/keeper/terminal.h"

#include <fcntl.h>

#include <csignal>

#include "supervisor/os/fd.h"

namespace coppice::keeper {
namespace {

// Does nothing unless the terminal is with the group `from`.
bool pass_terminal(int from, int to) {
  const os::Fd opened{::open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  const int terminal = opened ? opened.get() : STDIN_FILENO;
  return ::tcgetpgrp(terminal) == from && ::tcsetpgrp(terminal, to) == 0;
}

}  // namespace

void move_to_foreground() {
  const int parents = ::getpgrp();
  ::setpgid(0, 0);
  pass_terminal(parents, ::getpid());
}

void take_terminal_from(int ended) { pass_terminal(ended, ::getpgrp()); }

void follow_stop(int pid, int signal) {
  const int group = ::getpgid(pid);
  if (signal == SIGSTOP || group <= 0) return;  // a debugger's or an operator's doing
  // After `bg` and then `fg`, the shell has given the terminal to us, and the command wants it.
  const bool satisfied = signal != SIGTSTP && pass_terminal(::getpgrp(), group);
  if (!satisfied) {
    if (::getpid() == 1) return;  // which cannot stop, and has no shell above it
    pass_terminal(group, ::getpgrp());
    ::kill(::getpid(), SIGSTOP);
    pass_terminal(::getpgrp(), group);
  }
  ::kill(-group, SIGCONT);
}

}  // namespace coppice::keeper
