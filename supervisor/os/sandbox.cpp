// Checking a sandbox's names and gathering its parts. The filter is made in sandbox/.
#include "supervisor/os/sandbox.h"

#include <seccomp.h>

#include <algorithm>

#include "policy/text.h"
#include "supervisor/os/sandbox/calls.h"
#include "supervisor/os/sandbox/filter.h"

namespace coppice::os {
namespace {

// In the order of their numbers.
constexpr std::string_view capability_names =
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE "
    "NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO "
    "SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME "
    "SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG "
    "WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";

Result<std::uint64_t> capability_mask(const std::vector<std::string>& names) {
  const std::vector<std::string_view> known = split(capability_names, ' ');
  std::uint64_t mask = 0;
  for (const std::string& name : names) {
    const std::string upper = upper_case(name);
    const auto found = std::ranges::find(known, upper.substr(upper.starts_with("CAP_") ? 4 : 0));
    if (found == known.end()) {
      return fail(Fault::invalid, "there is no capability \"{}\"; see capabilities(7)", name);
    }
    mask |= std::uint64_t{1} << (found - known.begin());
  }
  return mask;
}

Result<> check_call_names(const std::vector<std::string>& names) {
  const auto unknown = std::ranges::find_if_not(names, is_system_call);
  if (unknown == names.end()) return {};
  return fail(Fault::invalid, "there is no system call or group \"{}\"; see syscalls(2)", *unknown);
}

}  // namespace

bool is_system_call(const std::string& name) {
  return is_call_group(name) || ::seccomp_syscall_resolve_name(name.c_str()) != __NR_SCMP_ERROR;
}

Result<Sandbox> compile_sandbox(const SandboxSpec& spec) {
  TRY(check_call_names(spec.allow));
  TRY(check_call_names(spec.deny));
  Sandbox sandbox{.no_new_privs = spec.no_new_privs};
  sandbox.ambient_capabilities = TRY(capability_mask(spec.ambient_capabilities));
  if (spec.capabilities) {
    sandbox.kept_capabilities =
        TRY(capability_mask(*spec.capabilities)) | sandbox.ambient_capabilities;
  }
  if (spec.filters()) sandbox.filter = TRY(compile_filter(spec));
  return sandbox;
}

}  // namespace coppice::os
