// The text that the kernel writes in /proc and in cgroup files, as values. Pure.
#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/base/process.h"
#include "supervisor/base/units.h"

namespace coppice::os {

struct ProcessStat {
  ProcessId id;
  std::string name;  // comm
  char state = '?';
  int parent = 0;
  int group = 0;
  int session = 0;
  int threads = 0;
  bool has_execed = false;  // since it was forked
  Duration cpu{};           // its own
  Duration children_cpu{};  // of the children that it has reaped
  Duration kernel_cpu{};    // the part of each that was spent in the kernel
  Duration children_kernel_cpu{};

  // A zombie with threads left is a live process whose first thread has ended.
  bool dead() const { return (state == 'Z' || state == 'X') && threads <= 1; }
};

// From /proc/PID/status. Quick to read, but pages shared by a fork count in full for each process.
struct Resident {
  Bytes anonymous = 0;
  Bytes shared = 0;
  Bytes swapped = 0;
  Bytes files = 0;
  Bytes peak = 0;  // of all that is resident, files included

  Bytes own() const { return anonymous + swapped; }
  Bytes total() const { return own() + shared; }
};

// Anonymous, shared and swapped memory with sharing accounted for. Takes 15 ms a GiB to read.
struct Share {
  Bytes proportional = 0;
  Bytes shared = 0;  // the part of `proportional` that is shared memory
  Bytes unshared = 0;
};

// The sizes of pieces of shared memory that have no name, by device and inode.
using SharedObjects = std::map<std::pair<std::uint64_t, std::uint64_t>, Bytes>;

// What a cgroup is charged with, and cannot get back by dropping a cache.
struct Charges {
  Bytes anonymous = 0;  // swapped pages too
  Bytes other = 0;      // shared memory, locked files, and on v2 the kernel's own

  Bytes total() const { return anonymous + other; }
};

struct SystemCall {
  long number = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  std::uint64_t third = 0;
  std::uint64_t fourth = 0;
};

// A whole number with nothing but white space after it.
template <class T = std::int64_t>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The number on the line "KEY 12", or the bytes on the line "KEY:  12 kB". It is never negative,
// and is small enough that adding a few cannot overflow.
std::optional<std::int64_t> find_amount(std::string_view text, std::string_view key);
bool has_word(std::string_view text, std::string_view word, std::string_view separators = " \n");
// In cgroup.procs, 0 stands for a process outside our pid namespace.
std::vector<int> parse_pids(std::string_view text);

std::optional<ProcessStat> parse_stat(std::string_view text, Duration tick);
std::optional<Resident> parse_resident(std::string_view status);
std::optional<Share> parse_share(std::string_view smaps_rollup);
// Whether this target of a descriptor or a mapping is memory that is freed with its last user.
bool is_unnamed_memory(std::string_view path);
// From smaps, with the pages of each that no other process maps. From maps, each has the size 0.
SharedObjects parse_shared_mappings(std::string_view text);
std::optional<Charges> parse_v1_charges(std::string_view memory_stat);
std::optional<Charges> parse_v2_charges(std::string_view memory_stat,
                                        std::string_view swap_current);
std::string parse_title(std::string_view cmdline);
std::optional<SystemCall> parse_blocked_call(std::string_view text);
// The descriptors that an epoll set watches, from its file in /proc/PID/fdinfo.
std::vector<int> parse_epoll_targets(std::string_view fdinfo);
// `name` is as /proc/PID/limits has it: "Max open files". Missing if it is unlimited.
std::optional<std::uint64_t> parse_soft_limit(std::string_view limits, std::string_view name);
std::optional<std::uint64_t> parse_socket_link(std::string_view target);  // "socket:[12]"

struct CgroupPath {
  std::string mount;   // where the hierarchy is mounted
  std::string folder;  // the process's cgroup: the mount, or beneath it
  bool operator==(const CgroupPath&) const = default;
};

// From /proc/PID/mountinfo and /proc/PID/cgroup. The controller is one of v1's, or "" for v2.
std::optional<CgroupPath> find_cgroup(std::string_view mountinfo, std::string_view cgroups,
                                      std::string_view controller);

}  // namespace coppice::os
