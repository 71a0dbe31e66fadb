#include "supervisor/tracer/rights.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <cstring>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/capabilities.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/proc.h"
#include "supervisor/os/proc/process.h"
#include "supervisor/os/sandbox/sandbox.h"
#include "supervisor/tracer/architecture.h"

namespace coppice::tracer {
namespace {

constexpr std::string_view give_capability =
    "give Coppice CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE)";

Failure another_user() {
  return fail("they run as another user, or with more privileges; run Coppice as they run, or {}",
              give_capability);
}

// Tried in a child, since a filter may answer with SIGSYS.
bool own_filter_forbids_ptrace() {
  if (::prctl(PR_GET_SECCOMP) == 0) return false;
  const int child = os::fork_with(0);
  if (child == 0) ::_exit(::ptrace(PTRACE_CONT, ::getpid(), 0L, 0L) != 0 && errno == ESRCH ? 0 : 1);
  int status = 0;
  return child > 0 && ::waitpid(child, &status, 0) == child && status != 0;
}

bool descends_from(int pid, int ancestor) {
  for (auto stat = os::read_stat(pid); stat; stat = os::read_stat(stat->parent)) {
    if (stat->parent == ancestor) return true;
  }
  return false;
}

}  // namespace

Result<> check_host() {
  utsname host{};
  ::uname(&host);
  if (!is_supported_architecture()) {
    return fail("Coppice can trace only on x86-64, and this is {}; use listen", host.machine);
  }
  if (::strverscmp(host.release, "5.3") < 0) {
    return fail("tracing needs Linux 5.3, and this is {}; use listen", host.release);
  }
  const int scope = os::yama_scope();
  if (scope >= 3) {
    return fail("kernel.yama.ptrace_scope is 3, which forbids tracing; boot with it at 1");
  }
  if (scope == 2 && !os::has_capability(CAP_SYS_PTRACE)) {
    return fail("kernel.yama.ptrace_scope is 2; set it to 1, or {}", give_capability);
  }
  static const bool filtered = own_filter_forbids_ptrace();
  if (!filtered) return {};
  return fail(
      "a seccomp filter on Coppice forbids ptrace; allow it and process_vm_readv and "
      "process_vm_writev, in the container's profile or by SystemCallFilter=");
}

Result<> check_pool(const SandboxSpec& sandbox, std::optional<uid_t> user) {
  TRY(check_host());
  if (user.value_or(::geteuid()) != ::geteuid() && !os::has_capability(CAP_SYS_PTRACE)) {
    return another_user();
  }
  // The calls that a tracer has a worker make.
  for (const char* call : {"setsockopt", "futex", "prctl"}) {
    if (!os::forbids_call(sandbox, call)) continue;
    return fail("sandbox.deny covers {}, which tracing needs; add it to sandbox.allow", call);
  }
  return {};
}

std::string_view loss_without_tracing(const PoolSpec& spec) {
  if (spec.profile && spec.profile->queue) {
    return "its queue cannot be paused, and a recycle may lose requests";
  }
  if (spec.recycle.handover) return "a recycle stops the old worker first, and closes its port";
  if (spec.recycle.drains()) return "kept connections are not drained";
  return "";
}

Result<> check_process(int pid, int keeper_pid) {
  TRY(check_host());
  const Result<std::string> status = os::read_file(fmt::format("/proc/{}/status", pid));
  if (!status) return {};
  const auto holder = static_cast<int>(os::find_amount(*status, "TracerPid").value_or(0));
  if (const auto other = os::read_stat(holder);
      other && holder != keeper_pid && other->name != process_name) {
    return fail("process {} is being traced by process {} ({}); detach that", pid, holder,
                printable(other->name));
  }
  // Reading this link has the rule of ptrace, less Yama's.
  char first = 0;
  if (::readlink(fmt::format("/proc/{}/exe", pid).c_str(), &first, 1) < 0 && errno == EACCES) {
    return another_user();
  }
  if (needs_introduction() && !descends_from(pid, keeper_pid) && os::read_stat(pid)) {
    return fail(
        "this supervisor did not start process {}, and Yama lets only its ancestors trace it; "
        "give Coppice CAP_SYS_PTRACE, unless it starts the replacement itself",
        pid);
  }
  return {};
}

bool needs_introduction() { return os::yama_scope() == 1 && !os::has_capability(CAP_SYS_PTRACE); }

}  // namespace coppice::tracer
