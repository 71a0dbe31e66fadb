#include "supervisor/daemon/processes/activity.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/net/sockets.h"
#include "supervisor/os/proc/kernel_text.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

constexpr std::array waiting_calls{
#ifdef SYS_poll  // newer architectures have only the calls below
    SYS_poll,  SYS_select,   SYS_epoll_wait,
#endif
    SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, SYS_accept, SYS_accept4};

// A running process is in no system call. Reading the file needs the right to ptrace, so a second
// read tells a running process from one that we may not see.
std::optional<bool> is_in_call(int pid, const auto& fits) {
  if (const auto call = os::read_blocked_call(pid)) return fits(*call);
  return os::read_file(fmt::format("/proc/{}/syscall", pid)) ? std::optional{false} : std::nullopt;
}

// Its first thread is reading the four-byte length of a message, from a pipe.
std::optional<bool> awaits_message(int pid) {
  return is_in_call(pid, [&](const os::SystemCall& call) {
    struct stat source{};
    return call.number == SYS_read && call.third == 4 &&
           ::stat(fmt::format("/proc/{}/fd/{}", pid, call.first).c_str(), &source) == 0 &&
           S_ISFIFO(source.st_mode);
  });
}

// Its first thread is in accept, or in one of the calls that poll.
std::optional<bool> awaits_events(int pid) {
  return is_in_call(pid, [](const os::SystemCall& call) {
    return std::ranges::find(waiting_calls, call.number) != waiting_calls.end();
  });
}

std::optional<bool> has_no_connections(int pid) {
  const auto held = os::read_socket_inodes(pid);
  if (!held) return std::nullopt;
  const std::set<std::uint64_t> connected = os::read_tcp_inodes(pid).connected;
  return std::ranges::none_of(*held, [&](std::uint64_t each) { return connected.contains(each); });
}

}  // namespace

std::optional<bool> is_idle(int pid, Profile::Idle sign) {
  switch (sign) {
    case Profile::Idle::reading_pipe: return awaits_message(pid);
    case Profile::Idle::polling: return awaits_events(pid);
    case Profile::Idle::no_connections: return has_no_connections(pid);
    case Profile::Idle::any_time: break;
  }
  return true;
}

std::optional<std::int64_t> bytes_read_by(int pid) {
  return os::find_amount(os::read_file(fmt::format("/proc/{0}/task/{0}/io", pid)).value_or(""),
                         "rchar");
}

}  // namespace coppice::daemon
