#include "supervisor/daemon/attach/attached_groups.h"

#include <sys/stat.h>

#include "supervisor/core/model/masters.h"
#include "supervisor/daemon/attach/locate.h"
#include "supervisor/daemon/processes/groups.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

// Empty once it has ended, even if another process has its pid.
std::vector<int> family_of(const Worker& worker) {
  const auto stat = worker.exit ? std::nullopt : os::read_stat(worker.process->pid);
  if (!stat || stat->id != *worker.process || stat->dead()) return {};
  std::vector<int> pids = os::descendants_of(stat->id.pid);
  pids.insert(pids.begin(), stat->id.pid);
  return pids;
}

std::optional<ino_t> program_of(int pid) {
  struct stat status{};
  if (::stat(fmt::format("/proc/{}/exe", pid).c_str(), &status) != 0) return std::nullopt;
  return status.st_ino;
}

// On USR2, gunicorn and nginx start their successor as a child. It is not the old one's growth.
std::vector<int> successors_of(int master) {
  std::vector<int> pids;
  const std::optional<os::ProcessStat> own = os::read_stat(master);
  for (const int pid : own ? os::children_of(*own) : std::vector<int>{}) {
    const std::optional<os::ProcessStat> child = os::read_stat(pid);
    if (!child || !child->has_execed) continue;
    // A title changes the name, and an upgrade the file.
    const std::optional<ino_t> program = program_of(pid);
    if (child->name != own->name && (!program || program != program_of(master))) continue;
    pids.push_back(pid);
    std::ranges::copy(os::descendants_of(pid), std::back_inserter(pids));
  }
  return pids;
}

}  // namespace

void AttachedGroups::set_cgroup(const std::string& pool,
                                const std::optional<os::ForeignCgroup>& cgroup) {
  cgroups_.erase(pool);
  if (cgroup) cgroups_.emplace(pool, *cgroup);
}

const Worker* AttachedGroups::attached_in(const os::Group& group) const {
  const os::Group prefix = group_of("");
  if (!group.starts_with(prefix)) return nullptr;
  const std::string_view path = std::string_view{group}.substr(prefix.size());
  const Pool* pool = find_pool(state_, path.substr(0, path.find('/')));
  if (!pool || !pool->spec->is_attached()) return nullptr;
  for (const Worker* worker : workers_in(*pool)) {
    const bool is_it = group == group_of(*worker) || group == leaf_group_of(*worker) ||
                       group == group_of(pool->name);
    if (is_it && is_attached(*worker)) return worker;
  }
  return nullptr;
}

// The pool's own group is made as any other's, and stays empty.
bool AttachedGroups::is_beneath_attached_pool(const os::Group& group) const {
  return group.find('/') != std::string::npos && attached_in(group) != nullptr;
}

Result<> AttachedGroups::create(const os::Group& group) {
  return is_beneath_attached_pool(group) ? Result<>{} : own_.create(group);
}

Result<> AttachedGroups::limit(const os::Group& group, const os::Limits& before,
                               const os::Limits& after) {
  return is_beneath_attached_pool(group) ? Result<>{} : own_.limit(group, before, after);
}

void AttachedGroups::set_leader(const os::Group& group, int pid) {
  if (!attached_in(group)) own_.set_leader(group, pid);
}

Result<> AttachedGroups::watch_oom(const os::Group& group) {
  return attached_in(group) ? Result<>{} : own_.watch_oom(group);
}

void AttachedGroups::kill(const os::Group& group) {
  if (!attached_in(group)) own_.kill(group);
}

std::vector<int> AttachedGroups::members(const os::Group& group) {
  const Worker* worker = attached_in(group);
  if (!worker) return own_.members(group);
  std::vector<int> pids = family_of(*worker);
  if (pids.empty() || worker->role == Role::forked) return pids;
  if (const auto found = cgroups_.find(worker->pool_name); found != cgroups_.end()) {
    pids = found->second.members();
  }
  if (group.ends_with(master_leaf)) {
    for (const Worker* fork : forks_of(*worker)) {
      for (const int pid : family_of(*fork)) std::erase(pids, pid);
    }
    for (const int pid : successors_of(worker->process->pid)) std::erase(pids, pid);
  }
  return without_coppice(std::move(pids), keeper_pid_);
}

std::optional<os::MemoryUse> AttachedGroups::memory(const os::Group& group) {
  const Worker* worker = attached_in(group);
  if (!worker) return own_.memory(group);
  const auto cgroup = cgroups_.find(worker->pool_name);
  if (is_service(*worker) && cgroup != cgroups_.end()) {
    if (const std::optional<Bytes> bytes = cgroup->second.memory()) return os::MemoryUse{*bytes};
  }
  os::MemoryUse use;
  int measured = 0;
  for (const int pid : members(group)) {
    const std::optional<os::Resident> resident = os::read_resident(pid);
    if (!resident) continue;
    use.bytes += resident->total();
    use.largest = std::max(use.largest, resident->total());
    use.overstated = ++measured > 1;
  }
  return measured > 0 ? std::optional{use} : std::nullopt;
}

std::optional<os::CpuUse> AttachedGroups::cpu(const os::Group& group) {
  if (!attached_in(group)) return own_.cpu(group);
  os::CpuUse use;
  for (const int pid : members(group)) {
    const std::optional<os::ProcessStat> stat = os::read_stat(pid);
    if (!stat) continue;
    use.used += stat->cpu;
    // A master is not to be charged with all that a fork ever used, as that one ends.
    if (!group.ends_with(master_leaf)) use.used += stat->children_cpu;
  }
  return use;
}

}  // namespace coppice::daemon
