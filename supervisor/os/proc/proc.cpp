#include "supervisor/os/proc/proc.h"

#include <sys/stat.h>

#include <array>
#include <unordered_set>

#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"

namespace coppice::os {
namespace {

// Empty if it cannot be read, which no parser takes for a value.
std::string proc_text(int pid, std::string_view file) {
  return read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>{})) {
    if (const auto number = parse_integer<int>(name)) numbers.push_back(*number);
  }
  return numbers;
}

std::vector<int> children_of_threads(int pid, const std::vector<int>& threads) {
  static const bool kernel_lists_children = ::access("/proc/thread-self/children", R_OK) == 0;
  std::vector<int> children;
  if (!kernel_lists_children) {  // built without CONFIG_PROC_CHILDREN
    for (const int other : all_pids()) {
      if (const auto stat = read_stat(other); stat && stat->parent == pid)
        children.push_back(other);
    }
    return children;
  }
  for (const int thread : threads) {
    const auto own = parse_pids(proc_text(pid, fmt::format("task/{}/children", thread)));
    children.insert(children.end(), own.begin(), own.end());
  }
  return children;
}

// Once the first thread has ended, only the others show the memory that they still hold.
template <class Parse>
auto read_from_any_thread(int pid, std::string_view file, Parse parse) {
  auto reading = parse(proc_text(pid, file));
  if (reading) return reading;
  const std::vector<int> threads = threads_of(pid);
  if (threads.size() < 2) return reading;
  return parse(proc_text(threads.back() == pid ? threads.front() : threads.back(), file));
}

}  // namespace

std::optional<ProcessStat> read_stat(int pid) {
  return parse_stat(proc_text(pid, "stat"), Duration{1s} / ::sysconf(_SC_CLK_TCK));
}

std::optional<ProcessStat> read_thread_stat(int pid, int thread) {
  return parse_stat(proc_text(pid, fmt::format("task/{}/stat", thread)),
                    Duration{1s} / ::sysconf(_SC_CLK_TCK));
}

std::optional<int> read_inner_thread_id(int pid, int thread) {
  const std::string status = proc_text(pid, fmt::format("task/{}/status", thread));
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("NSpid:")) return parse_integer<int>(line.substr(line.rfind('\t') + 1));
  }
  return std::nullopt;
}

std::optional<Resident> read_resident(int pid) {
  return read_from_any_thread(pid, "status", parse_resident);
}

std::optional<Share> read_share(int pid) {
  return read_from_any_thread(pid, "smaps_rollup", parse_share);
}

SharedObjects read_open_shared_memory(int pid) {
  constexpr Bytes block = 512;
  SharedObjects objects;
  const auto folder = open_at(AT_FDCWD, fmt::format("/proc/{}/fd", pid), O_PATH | O_DIRECTORY);
  if (!folder) return objects;
  for (const std::string& name :
       list_folder(".", folder->get()).value_or(std::vector<std::string>{})) {
    std::array<char, 512> target;
    const ssize_t size = ::readlinkat(folder->get(), name.c_str(), target.data(), target.size());
    // Only these are looked at, since a file on a disk could keep us waiting.
    if (size < 0 || !is_unnamed_memory({target.data(), static_cast<std::size_t>(size)})) continue;
    struct stat file{};
    if (::fstatat(folder->get(), name.c_str(), &file, 0) == 0 && file.st_nlink == 0) {
      objects[{file.st_dev, file.st_ino}] = file.st_blocks * block;
    }
  }
  return objects;
}

SharedObjects read_mapped_shared_memory(int pid, std::string_view file) {
  return parse_shared_mappings(proc_text(pid, file));
}

std::optional<std::string> read_title(int pid) {
  const std::string cmdline = proc_text(pid, "cmdline");
  if (cmdline.empty()) return std::nullopt;
  return parse_title(cmdline);
}

std::optional<SystemCall> read_blocked_call(int pid) {
  return parse_blocked_call(proc_text(pid, "syscall"));
}

std::optional<std::map<int, std::uint64_t>> read_socket_descriptors(int pid) {
  const auto folder = open_at(AT_FDCWD, fmt::format("/proc/{}/fd", pid), O_PATH | O_DIRECTORY);
  if (!folder) return std::nullopt;
  const auto names = list_folder(".", folder->get());
  if (!names) return std::nullopt;

  std::map<int, std::uint64_t> inodes;
  for (const std::string& name : *names) {
    std::array<char, 64> target;
    const ssize_t size = ::readlinkat(folder->get(), name.c_str(), target.data(), target.size());
    if (size < 0 && errno == ENOENT) continue;  // closed meanwhile
    if (size < 0) return std::nullopt;
    const auto inode = parse_socket_link({target.data(), static_cast<std::size_t>(size)});
    if (inode) inodes[parse_integer<int>(name).value_or(-1)] = *inode;
  }
  return inodes;
}

std::optional<std::vector<std::uint64_t>> read_socket_inodes(int pid) {
  const auto sockets = read_socket_descriptors(pid);
  if (!sockets) return std::nullopt;
  std::vector<std::uint64_t> inodes;
  for (const auto& [fd, inode] : *sockets) inodes.push_back(inode);
  return inodes;
}

std::optional<std::uint64_t> read_soft_lock_limit(int pid) {
  return parse_soft_limit(proc_text(pid, "limits"), "Max file locks");
}

// The kernel counts a start from the boot, with any time that the machine slept.
Instant birth_of(ProcessId process) {
  timespec up{};
  ::clock_gettime(CLOCK_BOOTTIME, &up);
  const Duration since_boot = 1s * up.tv_sec + Duration{up.tv_nsec / 1000};
  const Duration tick = Duration{1s} / ::sysconf(_SC_CLK_TCK);
  return now() - (since_boot - tick * static_cast<std::int64_t>(process.started));
}

std::vector<int> all_pids() { return numbered_entries("/proc"); }

std::vector<int> threads_of(int pid) { return numbered_entries(fmt::format("/proc/{}/task", pid)); }

std::vector<int> children_of(int pid) { return children_of_threads(pid, threads_of(pid)); }

std::vector<int> children_of(const ProcessStat& process) {
  const int pid = process.id.pid;
  return process.threads > 1 ? children_of(pid) : children_of_threads(pid, {pid});
}

std::vector<int> descendants_of(int pid) {
  std::vector<int> found{pid};
  std::unordered_set<int> seen{pid};  // one that changes parent meanwhile is listed twice
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const int child : children_of(found[next])) {
      if (seen.insert(child).second) found.push_back(child);
    }
  }
  found.erase(found.begin());
  return found;
}

std::optional<CgroupPath> own_cgroup(std::string_view controller) {
  const std::string paths = read_file("/proc/self/cgroup").value_or("");
  // mountinfo can be long, so it is not read for a controller that has no hierarchy.
  if (!controller.empty() && !has_word(paths, controller, ":,")) return std::nullopt;
  return find_cgroup(read_file("/proc/self/mountinfo").value_or(""), paths, controller);
}

EnclosingCgroups enclosing_cgroups(std::string_view controller) {
  const auto v1 = own_cgroup(controller);
  const auto own = v1 ? v1 : own_cgroup();
  if (!own) return {};
  std::vector<std::string> folders{own->folder};
  while (folders.back().size() > own->mount.size()) {
    folders.emplace_back(folder_part(folders.back()));
  }
  return {std::move(folders), v1.has_value()};
}

}  // namespace coppice::os
