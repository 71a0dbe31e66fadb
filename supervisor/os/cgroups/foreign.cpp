#include "supervisor/os/cgroups/foreign.h"

#include <deque>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

bool is_cgroup_folder(const std::string& folder) {
  return ::access((folder + "/cgroup.procs").c_str(), F_OK) == 0;
}

// On v1, the hierarchy that counts memory comes first.
std::vector<std::string> hierarchy_mounts() {
  std::vector<std::string> mounts;
  for (const char* controller : {"memory", "", "name=systemd"}) {
    if (const auto own = own_cgroup(controller)) mounts.push_back(own->mount);
  }
  return mounts;
}

std::vector<std::string> folders_in(const std::string& folder) {
  return list_subfolders(folder).value_or(std::vector<std::string>{});
}

}  // namespace

// Breadth first, so that the system's unit is found before a user's of the same name.
Result<ForeignCgroup> ForeignCgroup::of_unit(const std::string& name) {
  std::vector<std::string> running;
  for (const std::string& mount : hierarchy_mounts()) {
    for (std::deque folders{mount}; !folders.empty(); folders.pop_front()) {
      for (const std::string& each : folders_in(folders.front())) {
        const std::string folder = fmt::format("{}/{}", folders.front(), each);
        if (each == name) return ForeignCgroup{folder};
        if (each.ends_with(".slice") || each.starts_with("user@")) folders.push_back(folder);
        if (each.ends_with(".service")) running.push_back(each);
      }
    }
  }
  const std::optional<std::string> meant = nearest(name, running);
  return fail(Fault::not_found, "the unit {} is not running{}", printable(name),
              meant ? fmt::format(", though {} is", printable(*meant)) : "");
}

Result<ForeignCgroup> ForeignCgroup::at(const std::string& path) {
  if (is_cgroup_folder(path)) return ForeignCgroup{path};
  for (const std::string& mount : hierarchy_mounts()) {
    if (is_cgroup_folder(mount + path)) return ForeignCgroup{resolve_path(mount + path, "/")};
  }
  return fail(Fault::not_found, "there is no cgroup {}", printable(path));
}

std::optional<ForeignCgroup> ForeignCgroup::of_process(int pid) {
  const std::string paths = read_file(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  const auto found = find_cgroup(read_file("/proc/self/mountinfo").value_or(""), paths,
                                 has_word(paths, "memory", ":,") ? "memory" : "");
  return found ? std::optional{ForeignCgroup{found->folder}} : std::nullopt;
}

std::string ForeignCgroup::text_of(const char* file) const {
  return read_file(fmt::format("{}/{}", folder_, file)).value_or("");
}

bool ForeignCgroup::holds(const ForeignCgroup& other) const {
  return (other.folder_ + '/').starts_with(folder_ + '/');
}

std::vector<int> ForeignCgroup::members() const {
  std::vector<int> pids = parse_pids(text_of("cgroup.procs"));
  std::erase(pids, 0);
  for (const std::string& name : folders_in(folder_)) {
    const std::vector<int> more = ForeignCgroup{fmt::format("{}/{}", folder_, name)}.members();
    pids.insert(pids.end(), more.begin(), more.end());
  }
  return pids;
}

std::optional<Bytes> ForeignCgroup::memory() const {
  const std::string stat = text_of("memory.stat");
  const auto charges = find_amount(stat, "total_rss")
                           ? parse_v1_charges(stat)
                           : parse_v2_charges(stat, text_of("memory.swap.current"));
  return charges ? std::optional{charges->total()} : std::nullopt;
}

std::optional<Bytes> ForeignCgroup::limit() const {
  const auto limit = parse_integer(text_of("memory.max") + text_of("memory.limit_in_bytes"));
  return limit < physical_memory() ? limit : std::nullopt;
}

std::optional<ForeignCgroup> ForeignCgroup::limited() const {
  for (std::string folder = folder_; is_cgroup_folder(folder); folder = folder_part(folder)) {
    if (ForeignCgroup each{folder}; each.limit()) return each;
  }
  return std::nullopt;
}

std::optional<std::int64_t> ForeignCgroup::oom_kills() const {
  return find_amount(text_of("memory.events") + text_of("memory.oom_control"), "oom_kill");
}

}  // namespace coppice::os
