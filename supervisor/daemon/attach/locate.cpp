#include "supervisor/daemon/attach/locate.h"

#include <sys/stat.h>

#include <algorithm>

#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

Result<os::ProcessStat> living_process(int pid) {
  const std::optional<os::ProcessStat> stat = os::read_stat(pid);
  if (!stat || stat->dead()) return fail("there is no process {}", pid);
  return *stat;
}

// Only a process whose parent is outside can be the main one. A master has children, and the
// others that come and go, such as an operator's shell, are younger.
Result<os::ProcessStat> main_process_of(const os::ForeignCgroup& cgroup,
                                        const ServiceQuery& query) {
  const std::vector<int> pids = without_coppice(cgroup.members(), query.keeper_pid);
  const std::set<int> members{pids.begin(), pids.end()};
  const auto rank = [&](const os::ProcessStat& stat) {
    return std::tuple{query.has_master && os::children_of(stat).empty(), stat.id.started,
                      stat.id.pid};
  };
  std::optional<os::ProcessStat> found;
  for (const int pid : members) {
    const Result<os::ProcessStat> stat = living_process(pid);
    if (!stat || members.contains(stat->parent) || query.forks.contains(stat->id)) continue;
    if (!found || rank(*stat) < rank(*found)) found = *stat;
  }
  if (!found) return fail("{} has no process", query.attach.text());
  return *found;
}

// A file that a dead service left may name a process that has since been given its pid.
Result<os::ProcessStat> process_in_file(const ServiceQuery& query) {
  const std::string& path = query.attach.name;
  const os::Fd file = TRY(os::open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  ::fstat(file.get(), &status);
  const auto pid = os::parse_integer<int>(trim(os::read_all(file.get(), 64).value_or("")));
  if (pid.value_or(0) < 1) return fail("{} does not hold a pid", printable(path));
  Result<os::ProcessStat> stat = living_process(*pid);
  if (!stat) return fail("{} names process {}, which is not running", printable(path), *pid);
  if (stat->id == query.last) return stat;

  const Duration written = 1s * status.st_mtim.tv_sec + Duration{status.st_mtim.tv_nsec / 1000};
  const auto file_age = std::chrono::system_clock::now().time_since_epoch() - written;
  // The wall clock may have been set since, so there is less doubt only where the pid is known.
  const Duration doubt = query.last && query.last->pid == *pid ? 20ms : 2s;
  if (file_age > os::now() - os::birth_of(stat->id) + doubt) {
    return fail("{} is older than process {}, which is taken for a stranger", printable(path),
                *pid);
  }
  const auto owner =
      os::find_amount(os::read_file(fmt::format("/proc/{}/status", *pid)).value_or(""), "Uid");
  if (status.st_uid != 0 && status.st_uid != ::geteuid() && owner != status.st_uid) {
    return fail("{} belongs to another user than process {} does", printable(path), *pid);
  }
  return stat;
}

Result<os::ProcessStat> process_by_pid(const ServiceQuery& query) {
  const int pid = os::parse_integer<int>(query.attach.name).value_or(0);
  // The last one may have been found beneath it.
  Result<os::ProcessStat> stat = living_process(pid);
  if (!query.last || (stat && stat->id.started <= query.last->started)) return stat;
  return fail(
      "process {} has ended, and a pid does not lead to its successor; attach to a unit, a cgroup "
      "or a pid file",
      pid);
}

// A shell or an init that runs one program is not the master. A master's own workers are forks.
os::ProcessStat beneath_wrappers(os::ProcessStat process) {
  while (true) {
    const std::vector<int> children = os::children_of(process);
    const auto child = children.size() == 1 ? os::read_stat(children.front()) : std::nullopt;
    if (!child || !child->has_execed || os::children_of(*child).empty()) return process;
    process = *child;
  }
}

}  // namespace

Result<LocatedService> locate_service(const ServiceQuery& query) {
  using Kind = AttachSpec::Kind;
  const auto& [kind, name] = query.attach;
  LocatedService found;
  if (kind == Kind::unit) found.cgroup = TRY(os::ForeignCgroup::of_unit(name));
  if (kind == Kind::cgroup) found.cgroup = TRY(os::ForeignCgroup::at(name));
  os::ProcessStat main = TRY(found.cgroup        ? main_process_of(*found.cgroup, query)
                             : kind == Kind::pid ? process_by_pid(query)
                                                 : process_in_file(query));
  if (query.has_master && (main.id != query.last || query.forks.empty()))
    main = beneath_wrappers(main);
  if (without_coppice({main.id.pid}, query.keeper_pid).empty()) {
    return fail("process {} is Coppice's own", main.id.pid);
  }
  found.main = main.id;
  return found;
}

std::vector<int> without_coppice(std::vector<int> pids, int keeper_pid) {
  std::erase_if(pids, [&](int pid) { return pid == keeper_pid || pid == ::getpid(); });
  return pids;
}

}  // namespace coppice::daemon
