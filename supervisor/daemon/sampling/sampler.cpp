#include "supervisor/daemon/sampling/sampler.h"

#include <algorithm>
#include <cmath>

#include "supervisor/core/model/limits.h"
#include "supervisor/daemon/processes/groups.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/host/threads.h"

namespace coppice::daemon {
namespace {

// With more workers than this, the whole tree is read first, and a worker only if that has grown.
constexpr std::size_t few_enough_to_read = 32;
// Over a shorter span, the scheduler's periods would show as swings in CPU use.
constexpr Duration shortest_cpu_span = 700ms;

constexpr const char* sharing_is_hidden =
    "Coppice may not see which pages its processes share, and counts only what is sure, so it may "
    "recycle late; give it CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE), or run it as the "
    "workers' user";

WorkerId key_of(const Worker& worker) { return worker.id; }
std::string key_of(const Pool& pool) { return pool.name; }
const Pool& pool_of(const Worker& worker) { return *worker.pool; }
const Pool& pool_of(const Pool& pool) { return pool; }  // NOLINT(*-const-ref-from-parameter)
os::Group cpu_group_of(const Worker& worker) { return leaf_group_of(worker); }
os::Group cpu_group_of(const Pool& pool) { return group_of(pool.name); }
Bounds bounds_of(const Worker& worker) { return {soft_limit(worker), worker.memory_max}; }
Bounds bounds_of(const Pool& pool) { return {pool_soft_limit(pool), pool.memory_max}; }

}  // namespace

void Sampler::add(const Worker& worker) {
  // A new worker has had no time to grow. First samples are batched, as a tick visits every worker.
  const Instant now = os::now();
  if (first_sample_due_ < now + 200ms) {
    first_sample_due_ = now + 200ms + 20us * std::ssize(state_.workers);
  }
  const Instant first = is_starting(worker) ? first_sample_due_ : now;
  workers_[worker.id] = {.routine = first, .total_growth = total_growth_};
  timer_.set_no_later_than(first);
}

void Sampler::add(const Pool& pool) {
  pools_.try_emplace(pool.name);
  refresh_soon(pool);
  // Its workers' limits may have changed.
  for (const Worker* worker : workers_in(pool)) {
    if (Schedule* schedule = find(worker->id).second) schedule->routine = {};
  }
}

void Sampler::release(WorkerId worker) {
  // The memory that its exit frees could hide another's growth, so it is counted as growth.
  if (const auto entry = workers_.extract(worker)) total_growth_ += entry.mapped().raw;
  meter_.release(worker);
  counter_.release(worker);
}

void Sampler::refresh(const Worker& worker) {
  if (Schedule* schedule = find(worker.id).second) sample(worker, *schedule);
}

// A worker's size when it becomes ready tells a leak from a limit that is too low. Its CPU count
// starts again, since start-up says nothing of later use.
void Sampler::on_ready(const Worker& worker) {
  if (Schedule* schedule = find(worker.id).second) schedule->cpu_read_at = {};
  refresh(worker);
}

void Sampler::refresh(const Pool& pool) {
  for (const Worker* worker : workers_in(pool)) refresh(*worker);
  if (Schedule* schedule = find(pool.name).second) sample(pool, *schedule);
}

void Sampler::refresh_soon(const Pool& pool) {
  Schedule* schedule = find(pool.name).second;
  if (!schedule) return;
  schedule->routine = std::min(schedule->routine, schedule->read_at + 100ms + 1ms * pool.size);
  timer_.set_no_later_than(schedule->routine);
}

std::pair<const Worker*, Sampler::Schedule*> Sampler::find(WorkerId id) {
  const auto found = workers_.find(id);
  return {find_worker(state_, id), found == workers_.end() ? nullptr : &found->second};
}

std::pair<const Pool*, Sampler::Schedule*> Sampler::find(const std::string& name) {
  const auto found = pools_.find(name);
  return {find_pool(state_, name), found == pools_.end() ? nullptr : &found->second};
}

void Sampler::tick() {
  const Instant now = os::now();
  const Duration routine_for_host = routine_interval(Duration::max(), workers_.size()) * 9 / 10;
  if (now >= std::min(host_read_at_ + routine_for_host, host_at_risk_from_)) sample_host(now);
  Instant next = never;
  // The first pass samples those that may be near a limit. The second takes routine samples, for
  // one time slice. It is skipped if none is due, since a pass is most of what an idle tick costs.
  for (const bool routine : {false, true}) {
    if (routine && next > now) break;
    next = never;
    const Instant pause_at = os::now() + time_slice;
    const auto visit = [&](auto& schedules) {
      for (auto& [key, schedule] : schedules) {
        const bool due = routine ? schedule.routine <= now : reassess_risk(schedule, now);
        // One that is past half its limit is sampled even when the time slice is over.
        const bool urgent = !routine && schedule.headroom < schedule.raw;
        if (due && (urgent || os::now() < pause_at)) sample(*find(key).first, schedule);
        next = std::min({next, schedule.routine, schedule.at_risk_from});
      }
    };
    visit(workers_);
    visit(pools_);
  }
  timer_.set(std::min(next, host_at_risk_from_));
}

void Sampler::sample_host(Instant now) {
  const std::optional<Bytes> spare = os::spare_memory();
  const bool is_confined = state_.policies.at(state_.policy)->host_memory < os::physical_memory();
  inbox_.post(core::HostSampled{spare, os::total_swap(), is_confined});
  const Duration since = now - std::exchange(host_read_at_, now);
  const Bytes reserve = settings_of(state_).keep_free.value_or(0);
  host_at_risk_from_ = never;
  if (!spare || reserve == 0) return;
  const Bytes fallen = state_.spare_memory.value_or(*spare) - *spare;
  host_at_risk_from_ = on_grid(now, host_interval(*spare, reserve, fallen, since));

  // Whom to blame depends on sizes that are newer than the fall.
  spare_at_refresh_ = std::max(spare_at_refresh_, *spare);
  if (*spare >= 3 * reserve || *spare > spare_at_refresh_ - reserve / 8) return;
  spare_at_refresh_ = *spare;
  for (auto& [id, schedule] : workers_) schedule.routine = std::min(schedule.routine, now);
}

bool Sampler::is_one_of_many(const Schedule& schedule) const {
  return schedule.is_in_tree && workers_.size() > few_enough_to_read && cgroups_.abilities().memory;
}

bool Sampler::reassess_risk(Schedule& schedule, Instant now) {
  if (schedule.at_risk_from > now) return false;
  if (!is_one_of_many(schedule)) return true;
  const Bytes left = schedule.headroom - (read_total_growth(now) - schedule.total_growth);
  if (left <= schedule.headroom / 4) return true;
  schedule.at_risk_from = on_grid(now, safe_interval(left - schedule.headroom / 8, 0));
  return false;
}

Bytes Sampler::read_total_growth(Instant now) {
  if (std::exchange(tree_read_at_, now) == now) return total_growth_;
  const std::optional<os::MemoryUse> tree = cgroups_.memory("");
  const std::optional<Bytes> charged = cgroups_.charged("");
  if (!tree || !charged) return total_growth_ += gib;
  // Both are used: memory() may lag, and charged() hides growth that displaces page cache.
  return total_growth_ += std::max<Bytes>({0, tree->bytes - std::exchange(tree_size_, tree->bytes),
                                           *charged - std::exchange(tree_charged_, *charged)});
}

template <class Measured>
void Sampler::sample(const Measured& item, Schedule& schedule) {
  const Instant now = os::now();
  Readings readings = item.readings;
  readings.at = now;
  const Duration used_before = schedule.cpu.used;
  add_cpu(cpu_group_of(item), schedule, readings);
  // What has not run has allocated nothing, and memory is the dearest figure to read.
  const bool is_idle = schedule.cpu_read_at == now && readings.cpu == 0;
  const bool is_known =
      is_idle && schedule.is_exact && schedule.at_risk_from > now && is_one_of_many(schedule);
  const Reading reading = is_known ? Reading{schedule.raw} : meter_.read(item);
  readings.memory = reading.bytes;
  if constexpr (std::is_same_v<Measured, Worker>) {
    // Without cgroups, a little CPU time may not show.
    counter_.count(item, schedule.cpu.used != used_before || workers_.size() <= few_enough_to_read);
  }

  const Bytes raw = reading.bytes.value_or(schedule.raw);
  const double growth =
      static_cast<double>(raw - schedule.raw) / to_seconds(now - schedule.read_at + 1us);
  const Bytes size = reading.least ? std::max(*reading.least, raw - schedule.overcount) : raw;
  const Bounds bounds = bounds_of(item);
  const std::optional<Bytes> headroom = bounds.headroom(size + reading.unsorted);
  const auto measured = workers_.size() + pools_.size();
  Duration interval = routine_interval(pool_of(item).needs.interval, measured);
  // Sample often while over a limit, since the rules time how long that lasts. Sample again soon if
  // CPU use is unknown, since it takes two readings.
  if (bounds.passed_by(size + reading.unsorted))
    interval = std::min<Duration>(interval, 100ms + 1ms * std::int64_t(measured));
  if (!readings.cpu) interval = std::min<Duration>(interval, 1s + 2ms * std::int64_t(measured));
  schedule.routine = on_grid(now, interval);
  schedule.at_risk_from = headroom ? on_grid(now, safe_interval(*headroom, growth)) : never;
  schedule.headroom = headroom.value_or(0);
  // Its sockets' buffers can fill while it sleeps, and that still shows in the tree's growth.
  if (!is_known) schedule.total_growth = total_growth_;
  schedule.is_exact =
      reading.bytes && !reading.least && reading.unsorted == 0 && !bounds.passed_by(size);
  schedule.read_at = now;
  schedule.raw = raw;
  schedule.is_in_tree = !pool_of(item).spec->is_attached();
  timer_.set_no_later_than(std::min(schedule.routine, schedule.at_risk_from));

  if (!reading.least) return report(item, readings);

  // A fork doubles the quick reading without using memory, so a limit is judged by a sure one.
  const bool is_sure = std::max(raw, size) <= *reading.least;
  const bool moved = std::abs(raw - schedule.raw_at_exact) > schedule.raw_at_exact / 4;
  const bool must_wait = !is_sure && (moved || bounds.passed_by(size));
  Readings estimate = readings;
  estimate.memory = size;
  if (!must_wait) report(item, estimate);
  if (must_wait || now > schedule.exact_due) {
    measure_exactly(item, schedule, readings, *reading.least, !must_wait && is_sure);
  }
}

template <class Measured>
void Sampler::measure_exactly(const Measured& item, Schedule& schedule, Readings readings,
                              Bytes least, bool reported) {
  if (std::exchange(schedule.measuring, true)) return;
  const auto timed = [measuring = meter_.plan_exact(item)] {
    const Duration before = os::thread_cpu_time();
    const os::Footprint footprint = measuring();
    return std::pair{footprint, os::thread_cpu_time() - before};
  };
  loop_.in_background(timed, [=, this, key = key_of(item)](const auto& outcome) mutable {
    const auto [footprint, cost] = outcome;
    const auto [measured, entry] = find(key);
    if (!entry) return;
    const Bytes exact = std::max(footprint.bytes, least);
    if (footprint.hidden && bounds_of(*measured).passed_by(footprint.resident)) {
      warnings_.set(pool_of(*measured).name, Topic::measuring, sharing_is_hidden);
    }
    const Instant now = os::now();
    entry->measuring = false;
    entry->raw_at_exact = *readings.memory;
    entry->overcount = *readings.memory - exact;
    entry->exact_due = now + std::clamp<Duration>(200 * cost, 1s, 1min);
    entry->headroom = bounds_of(*measured).headroom(exact).value_or(0);
    if (entry->headroom > 0) {
      entry->at_risk_from = std::min(entry->at_risk_from, now + safe_interval(entry->headroom, 0));
      timer_.set_no_later_than(entry->at_risk_from);
    }
    entry->routine = std::max(entry->routine, now + 10 * cost);
    readings.memory = exact;
    if (!reported || exact > least) report(*measured, readings);
  });
}

void Sampler::add_cpu(const os::Group& group, Schedule& schedule, Readings& readings) const {
  const Duration span = readings.at - schedule.cpu_read_at;
  if (span < shortest_cpu_span) return;
  const std::optional<os::CpuUse> use = cgroups_.cpu(group);
  const auto share = [&](Duration time) {
    return std::max(0.0, to_seconds(time) / to_seconds(span));
  };
  readings.cpu = readings.throttled = std::nullopt;
  if (use && schedule.cpu_read_at != Instant{}) {
    readings.cpu = share(use->used - schedule.cpu.used);
    if (use->throttled) {
      readings.throttled =
          std::min(1.0, share(*use->throttled - schedule.cpu.throttled.value_or(*use->throttled)));
    }
  }
  schedule.cpu_read_at = use ? readings.at : Instant{};
  schedule.cpu = use.value_or(os::CpuUse{});
}

void Sampler::report(const Worker& worker, const Readings& readings) {
  inbox_.post(core::Sampled{worker.id, with_pools_throttling(readings, *worker.pool)});
}

// Over its limit, a pool gives up the worker that frees most, so first find out which that is.
void Sampler::report(const Pool& pool, const Readings& readings) {
  const core::PoolSampled sampled{pool.name, readings};
  if (!readings.memory || !bounds_of(pool).passed_by(*readings.memory)) return inbox_.post(sampled);
  std::map<WorkerId, int> forks;
  for (const Worker* worker : workers_in(pool)) {
    refresh(*worker);
    if (worker->role == Role::forked) forks[worker->id] = worker->process->pid;
  }
  const Bytes raw = std::max(pools_.at(pool.name).raw, pools_.at(pool.name).raw_at_exact);
  if (forks.empty()) return post_if_current(sampled, raw);
  if (std::exchange(pools_.at(pool.name).measuring, true)) return;

  const auto measure_forks = [forks] {
    std::map<WorkerId, Bytes> inherited;
    for (const auto& [id, pid] : forks) {
      if (const auto bytes = inherited_by(pid)) inherited[id] = *bytes;
    }
    return inherited;
  };
  loop_.in_background(measure_forks, [this, sampled, raw](const auto& inherited) {
    for (const auto& [id, bytes] : inherited) {
      const Worker* fork = find_worker(state_, id);
      if (!fork || !fork->readings.memory) continue;
      Readings measured = fork->readings;
      measured.unshared = std::max<Bytes>(*measured.memory - bytes, 0);
      report(*fork, measured);
    }
    if (Schedule* schedule = find(sampled.pool).second) {
      schedule->measuring = false;
      schedule->routine =
          std::max(schedule->routine, os::now() + 10 * (os::now() - sampled.readings.at));
    }
    post_if_current(sampled, raw);
  });
}

// A total above pool_max has a worker killed. If it took a while to measure, and one has ended
// meanwhile, another would be killed for the same pages.
void Sampler::post_if_current(core::PoolSampled sampled, Bytes raw) {
  const Pool* pool = find_pool(state_, sampled.pool);
  Bytes& total = *sampled.readings.memory;
  if (pool && total > pool->memory_max.value_or(total)) {
    total -= std::clamp<Bytes>(raw - meter_.read(*pool).bytes.value_or(0), 0, total);
  }
  inbox_.post(std::move(sampled));
}

}  // namespace coppice::daemon
