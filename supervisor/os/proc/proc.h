// What /proc says of a process. Each reading is missing if the process is gone or hidden.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "supervisor/os/proc/kernel_text.h"

namespace coppice::os {

std::optional<ProcessStat> read_stat(int pid);
std::optional<ProcessStat> read_thread_stat(int pid, int thread);  // with that thread's own times
std::optional<int> read_inner_thread_id(int pid, int thread);      // in its own pid namespace
std::optional<Resident> read_resident(int pid);
std::optional<Share> read_share(int pid);
// Both are empty if they cannot be read. `file` is "maps" or "smaps".
SharedObjects read_open_shared_memory(int pid);
SharedObjects read_mapped_shared_memory(int pid, std::string_view file);
std::optional<std::string> read_title(int pid);  // the command line, joined by spaces and trimmed
std::optional<SystemCall> read_blocked_call(int pid);  // of its first thread; missing if it runs
std::optional<std::map<int, std::uint64_t>> read_socket_descriptors(int pid);  // their inodes
std::optional<std::vector<std::uint64_t>> read_socket_inodes(int pid);
std::optional<std::uint64_t> read_soft_lock_limit(int pid);  // also missing if unlimited

Instant birth_of(ProcessId process);

std::vector<int> all_pids();
std::vector<int> threads_of(int pid);
std::vector<int> children_of(int pid);
std::vector<int> children_of(const ProcessStat& process);  // quicker if it has one thread
std::vector<int> descendants_of(int pid);  // parents before their children; not `pid` itself

// Our own cgroup, in the hierarchy of this v1 controller, or else in v2.
std::optional<CgroupPath> own_cgroup(std::string_view controller = "");

struct EnclosingCgroups {
  std::vector<std::string> folders;  // from our own upwards, as far as we can see
  bool is_v1 = false;
};

EnclosingCgroups enclosing_cgroups(std::string_view controller);

}  // namespace coppice::os
