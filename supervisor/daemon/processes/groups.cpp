#include "supervisor/daemon/processes/groups.h"

#include <thread>

#include "supervisor/daemon/processes/signals.h"

namespace coppice::daemon {
namespace {

// Unlike any real limits, so that every file is written.
constexpr os::Limits unknown_limits{1, 1, 1e-9, 0, 0, true};

os::Limits limits_of(const Pool& pool) {
  const PoolSpec& spec = *pool.spec;
  if (!spec.enforce || spec.is_attached()) return {};
  const bool swapless = pool.memory_max && spec.memory.swap_max == 0;
  return {.memory = pool.memory_max,
          .swap = swapless ? spec.memory.swap_max : std::nullopt,
          .cpu = spec.cpu.pool_max,
          .cpu_weight = spec.cpu.weight,
          .processes = spec.max_processes};
}

// The per-worker keys of a master's pool are for its forks.
os::Limits limits_of(const Worker& worker) {
  const PoolSpec& spec = *worker.pool->spec;
  if (!spec.enforce || worker.role == Role::master) return {};
  return {.memory = worker.memory_max,
          .swap = spec.memory.swap_max,
          .cpu = spec.cpu.max,
          .oom_kills_all = worker.memory_max || worker.pool->memory_max};
}

os::Limits limits_of_master(const PoolSpec& spec) {
  return {.cpu = spec.enforce ? spec.master.cpu_max : std::nullopt};
}

std::string unenforced(const PoolSpec& spec, os::Abilities able) {
  std::vector<std::string> lacks;
  if (!able.memory && (spec.memory.max || spec.memory.pool_max)) {
    lacks.emplace_back("memory.max and pool_max are enforced by sampling, not by the kernel");
  }
  if (able.memory && !able.swap && spec.memory.swap_max) {
    lacks.emplace_back("memory.swap_max is not enforced");
  }
  const bool swap_has_limit =
      spec.memory.max || (spec.memory.pool_max && spec.memory.swap_max == 0);
  if (able.swap && !able.swap_alone && spec.memory.swap_max && !swap_has_limit) {
    lacks.emplace_back("memory.swap_max is not enforced unless memory.max is set too");
  }
  if (!able.cpu && (spec.cpu.max || spec.cpu.pool_max || spec.cpu.weight != CpuSpec{}.weight)) {
    lacks.emplace_back("cpu.max, pool_max and weight are not enforced");
  }
  if (!able.cpu && spec.master.cpu_max) lacks.emplace_back("master.cpu_max is not enforced");
  if (!able.processes && spec.max_processes) {
    lacks.emplace_back("sandbox.max_processes is not enforced");
  }
  if (lacks.empty() || !spec.enforce) return "";
  const bool only_swap = lacks.size() == 1 && able.swap && lacks.front().starts_with("memory.swap");
  if (only_swap) return "on cgroups v1, " + lacks.front();
  return fmt::format("for lack of cgroups, {}; see `coppice doctor`", join(lacks, ", and "));
}

}  // namespace

Result<> Groups::apply(const os::Group& group, const os::Limits& limits) {
  const auto found = applied_.find(group);
  const os::Limits before = found == applied_.end() ? os::Limits{} : found->second;
  if (before == limits) return {};
  TRY(cgroups_.limit(group, before, limits));
  applied_[group] = limits;
  return {};
}

Result<> Groups::ensure(const os::Group& group) {
  if (!cgroups_.exists(group)) {
    // Its limits went with it. On v1, some of its hierarchies may still have it.
    applied_.erase(group);
    std::ignore = cgroups_.remove(group);
    if (!cgroups_.exists("")) TRY(cgroups_.create(""));
  }
  return cgroups_.create(group);
}

Result<> Groups::prepare(const Worker& worker) {
  const os::Group pool = group_of(worker.pool_name);
  const os::Group& group = owned_[worker.id] = group_of(worker);
  if (!cgroups_.exists(pool) || !cgroups_.create(group)) {
    TRY(ensure(pool));
    TRY(cgroups_.create(group));
  }
  TRY(apply(pool, limits_of(*worker.pool)));
  TRY(apply(group, limits_of(worker)));
  if (worker.role == Role::master) {
    TRY(cgroups_.create(leaf_group_of(worker)));
    TRY(apply(leaf_group_of(worker), limits_of_master(*worker.pool->spec)));
  }
  if (!worker.memory_max && !worker.pool->memory_max) return {};
  TRY(cgroups_.watch_oom(""));
  TRY(cgroups_.watch_oom(pool));
  return cgroups_.watch_oom(leaf_group_of(worker));
}

void Groups::configure(const Pool& pool) {
  const os::Group group = group_of(pool.name);
  Result<> outcome = ensure(group).and_then([&] { return apply(group, limits_of(pool)); });
  for (const Worker* worker : workers_in(pool)) {
    if (!owned_.contains(worker->id)) continue;
    if (Result<> prepared = prepare(*worker); outcome) outcome = std::move(prepared);
  }
  if (pool.spec->max_processes) refusals_[group] = cgroups_.refused_processes(group);
  warnings_.set(pool.name, Topic::limits, outcome);
  warnings_.set(pool.name, Topic::cgroups, unenforced(*pool.spec, cgroups_.abilities()));
}

void Groups::resume() {
  // A daemon can die between saving a limit and setting it.
  const auto reapply = [&](const os::Group& group, const os::Limits& limits) {
    if (cgroups_.create(group) && cgroups_.limit(group, unknown_limits, limits)) {
      applied_[group] = limits;
    }
  };
  for (const auto& [name, pool] : state_.pools) reapply(group_of(name), limits_of(pool));
  for (const auto& [id, worker] : state_.workers) {
    reapply(owned_[id] = group_of(worker), limits_of(worker));
    if (worker.role == Role::master) {
      reapply(leaf_group_of(worker), limits_of_master(*worker.pool->spec));
      remove_unclaimed_in(worker);
    }
    if (!worker.process || pid_was_reused(worker)) continue;
    cgroups_.set_leader(leaf_group_of(worker), worker.process->pid);
  }
  cgroups_.kill(helpers_group);
  for (const std::string& name : cgroups_.subgroups(helpers_group)) {
    remove_soon(fmt::format("{}/{}", helpers_group, name));
  }
}

// Removes the groups of forks that have ended. Orphans in them are left for the master to stop.
void Groups::remove_unclaimed_in(const Worker& master) {
  std::set<os::Group> claimed{leaf_group_of(master)};
  for (const Worker* worker : workers_in(*master.pool)) claimed.insert(group_of(*worker));
  for (const std::string& name : cgroups_.subgroups(group_of(master))) {
    const os::Group group = fmt::format("{}/{}", group_of(master), name);
    if (!claimed.contains(group)) remove_soon(group);
  }
}

// A program that is refused a process or a thread seldom says which limit it met.
void Groups::warn_of_refusals(const os::Group& ended) {
  const os::Group group = ended.substr(0, ended.find('/'));
  const Pool* pool = find_pool(state_, group.substr(group_of("").size()));
  if (!pool || !pool->spec->max_processes || !pool->spec->enforce) return;
  const std::int64_t count = cgroups_.refused_processes(group);
  const bool more = count > std::exchange(refusals_[group], count);
  if (!more &&
      cgroups_.refused_processes(ended) + cgroups_.refused_processes(ended + master_leaf) == 0)
    return;
  warnings_.set(pool->name, Topic::limits,
                fmt::format("a worker ended after the kernel had refused a new process or thread; "
                            "sandbox.max_processes of {} may be too low",
                            *pool->spec->max_processes));
}

void Groups::release(WorkerId worker) {
  const auto entry = owned_.extract(worker);
  if (!entry) return;
  warn_of_refusals(entry.mapped());
  applied_.erase(entry.mapped());
  applied_.erase(entry.mapped() + master_leaf);
  remove_soon(entry.mapped());
}

// A pool's group is removed at once, since a reload may bring the name back.
void Groups::drop(const std::string& pool) {
  refusals_.erase(group_of(pool));
  if (cgroups_.remove(group_of(pool))) applied_.erase(group_of(pool));
}

// Removal is deferred, since it would delay the worker's replacement.
void Groups::remove_soon(os::Group group) {
  unused_.push_back(std::move(group));
  cleanup_timer_.set_no_later_than(os::now() + 20ms);
}

// Helper commands may still be running, and a killed process takes a moment to leave its group.
Result<> Groups::dismantle() {
  const Instant give_up_at = os::now() + 2s;
  while (true) {
    Result<> removed = cgroups_.dismantle();
    if (removed || os::now() > give_up_at) return removed;
    cgroups_.kill("");
    std::this_thread::sleep_for(2ms);
  }
}

void Groups::remove_unused() {
  const Instant pause_at = os::now() + time_slice;
  std::erase_if(unused_, [&](const os::Group& group) {
    return os::now() < pause_at && cgroups_.remove(group);
  });
  // A fork's group stays busy for as long as its orphans live.
  if (!unused_.empty()) cleanup_timer_.set_in(os::now() < pause_at ? 500ms : 1ms);
}

}  // namespace coppice::daemon
