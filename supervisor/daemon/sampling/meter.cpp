#include "supervisor/daemon/sampling/meter.h"

#include "supervisor/daemon/masters/scan.h"
#include "supervisor/daemon/processes/groups.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

// A master and its forks are measured by what they have mapped, not by their cgroups. The kernel
// leaves a moved process's pages charged to its old cgroup, and copy-on-write shifts the charges.
Reading mapped_by(int first, const std::vector<int>& others) {
  const auto resident = os::read_resident(first);
  if (!resident) return {};
  Reading reading{resident->own()};
  for (const int pid : others) {
    if (pid == first) continue;
    *reading.bytes += os::read_resident(pid).value_or(os::Resident{}).own();
    reading.least = resident->own();
  }
  return reading;
}

void add_to(Reading& reading, Bytes more) {
  if (reading.bytes) *reading.bytes += more;
  if (reading.least) *reading.least += more;
}

std::vector<int> helpers_of(os::Cgroups& cgroups, const Worker& master) {
  std::vector<int> pids = cgroups.members(leaf_group_of(master));
  for (const Worker* worker : workers_in(*master.pool)) {
    if (worker->process) std::erase(pids, worker->process->pid);
  }
  return pids;
}

// A new worker stays in its master's group until it is found and moved, and may be large by then.
std::vector<int> without_workers(std::vector<int> pids, ProcessId master, const Profile& profile) {
  ListenCheck listens;
  for (const ProcessId& worker : find_workers(master, profile, listens).workers) {
    std::erase(pids, worker.pid);
    for (const int child : os::descendants_of(worker.pid)) std::erase(pids, child);
  }
  return pids;
}

}  // namespace

Reading Meter::read(const Worker& worker) {
  if (worker.role == Role::master) return read_master(worker);
  Reading reading =
      worker.role == Role::own ? read_group(group_of(worker), *worker.pool) : read_fork(worker);
  if (!reading.bytes) return reading;
  const auto [held, unsorted] = kernel_.read(worker, *reading.bytes);
  add_to(reading, held);
  reading.unsorted = unsorted;
  return reading;
}

Reading Meter::read(const Pool& pool) {
  const os::Group group = group_of(pool.name);
  Reading reading = read_group(group, pool);
  if (!reading.bytes) return reading;
  // A limit that is a share of the container's is judged by the container's count. With other
  // pools about, nobody can say whose files are in /dev/shm.
  if (!cgroups_.abilities().memory && pool.spec->memory.pool_max_is_share &&
      state_.pools.size() == 1) {
    const auto counted = container_.memory_left_to(cgroups_.members(group));
    if (counted) return {.bytes = counted, .least = counted};
  }
  const auto [held, unsorted] = kernel_.read(pool, *reading.bytes);
  add_to(reading, held);
  reading.unsorted = unsorted;
  return reading;
}

// Without cgroups, a memfd is found only by a search of descriptors, which only a limit is worth.
bool Meter::needs_search(const Pool& pool) const {
  return !cgroups_.abilities().memory && pool.spec->memory.has_limit() && !pool.spec->is_attached();
}

Reading Meter::read_group(const os::Group& group, const Pool& pool) {
  const std::optional<os::MemoryUse> use = cgroups_.memory(group);
  if (!use) return {};
  if (!use->overstated && !needs_search(pool)) return {use->bytes};
  return {.bytes = use->bytes, .least = use->largest};
}

Reading Meter::read_fork(const Worker& fork) {
  Reading reading = mapped_by(fork.process->pid, cgroups_.members(group_of(fork)));
  if (!reading.least && needs_search(*fork.pool)) reading.least = reading.bytes;
  add_to(reading, charged_to_fork(fork));
  return reading;
}

// No fork inherits a charge, so these are its own.
Bytes Meter::charged_to_fork(const Worker& fork) {
  if (!cgroups_.abilities().memory || is_attached(fork)) return 0;
  return cgroups_.memory(group_of(fork)).value_or(os::MemoryUse{}).not_anonymous;
}

Reading Meter::read_master(const Worker& master) {
  return mapped_by(master.process->pid, helpers_of(cgroups_, master));
}

// The pages of a master or a fork count in full, though others share them: they are what it would
// leak, and copy-on-write does not move that figure.
ExactMeasurement Meter::plan_exact(const Worker& worker) {
  if (worker.role == Role::own) return plan_for_group(group_of(worker), *worker.pool);
  const int first = worker.process->pid;
  if (worker.role == Role::master) {
    return [first, id = *worker.process, all = helpers_of(cgroups_, worker),
            profile = worker.launched_as->profile] {
      const std::vector<int> helpers = without_workers(all, id, *profile);
      os::Footprint footprint = os::footprint_from(first, helpers);
      footprint.bytes += os::shared_memory_of(helpers, first);
      return footprint;
    };
  }
  const Worker* master = find_worker(state_, worker.master);
  const bool searches = needs_search(*worker.pool) && master && master->process;
  return [first, pids = cgroups_.members(group_of(worker)),
          master_pid = searches ? master->process->pid : 0,
          charged = charged_to_fork(worker) + kernel_.held_by(worker.id)] {
    os::Footprint footprint = os::footprint_from(first, pids);
    footprint.bytes += master_pid == 0 ? charged : os::shared_memory_of(pids, master_pid);
    return footprint;
  };
}

ExactMeasurement Meter::plan_exact(const Pool& pool) {
  return plan_for_group(group_of(pool.name), pool);
}

ExactMeasurement Meter::plan_for_group(const os::Group& group, const Pool& pool) {
  return [pids = cgroups_.members(group), container = container_,
          is_inside = !pool.spec->is_attached()] {
    os::Footprint footprint = os::footprint_of(pids);
    // What is inferred of hidden processes can be wrong once a parent has called exec.
    if (footprint.hidden && is_inside) {
      footprint.bytes = std::min(footprint.bytes, container.memory().value_or(footprint.bytes));
    }
    return footprint;
  };
}

std::optional<Bytes> inherited_by(int pid) {
  const auto share = os::read_share(pid);
  const auto resident = os::read_resident(pid);
  if (!share || !resident) return std::nullopt;
  return std::max<Bytes>(resident->own() - share->unshared, 0);
}

Readings with_pools_throttling(Readings readings, const Pool& pool) {
  const Readings& whole = pool.readings;
  if (!readings.cpu || !whole.throttled || whole.cpu <= 0) return readings;
  const double part = std::min(1.0, *readings.cpu / *whole.cpu);
  readings.throttled = std::max(readings.throttled.value_or(0), part * *whole.throttled);
  return readings;
}

}  // namespace coppice::daemon
