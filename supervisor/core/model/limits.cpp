#include "supervisor/core/model/limits.h"

#include <algorithm>

#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/queries.h"

namespace coppice::core {
namespace {

bool is_near(std::optional<Bytes> size, std::optional<Bytes> soft, std::optional<Bytes> hard) {
  if (!size || !hard) return false;
  return *size >= *hard - (*hard - std::min(soft.value_or(*hard * 4 / 5), *hard)) / 4;
}

// What is left under the pool's hard limit and on the host, or nothing if neither is known.
std::optional<Bytes> spare_for(const State& state, const Pool& pool) {
  if (!pool.memory_max) return state.spare_memory;
  const Bytes left = *pool.memory_max - pool.readings.memory.value_or(0);
  return std::min(left, state.spare_memory.value_or(left));
}

// A new master comes with a whole set of forks, and is no smaller unless the old one has bloated.
Bytes size_of_replacement(const Worker& worker) {
  const std::optional<Bytes> fresh = worker.pool->fresh_size;
  if (worker.role != Role::master) return fresh.value_or(would_free(worker) / 2);
  Bytes total = std::min(would_free(worker), soft_limit(worker).value_or(would_free(worker)));
  for (const Worker* fork : forks_of(worker)) total += fresh.value_or(would_free(*fork));
  // Each fork's figure has the pages that it shares with the others.
  return std::min(total, worker.pool->readings.memory.value_or(total));
}

}  // namespace

const Experience* experience_for(const Worker& worker) {
  return worker.role == Role::master ? nullptr : &worker.pool->experience;
}

std::optional<Bytes> soft_limit(const Worker& worker) {
  const Pool& pool = *worker.pool;
  const bool is_warm = worker.ready <= worker.readings.at - pool.needs.warmup;
  return recycle_size(*pool.spec, worker.role, experience_for(worker), is_warm);
}

std::optional<Bytes> pool_soft_limit(const Pool& pool) {
  const MemorySpec& memory = pool.spec->memory;
  if (pool.spec->is_attached() && pool.memory_max) {
    const Bytes below_its_own = *pool.memory_max * 9 / 10;
    return std::min(below_its_own, memory.pool_recycle_at.value_or(below_its_own));
  }
  if (!lags_hard_limit(pool) || !memory.pool_max) return memory.pool_recycle_at;
  // A lowered pool_max is set only once the pool fits under it, so recycle until it does.
  return std::min(*memory.pool_max * 9 / 10, memory.pool_recycle_at.value_or(*memory.pool_max));
}

std::optional<Bytes> hard_limit(const PoolSpec& spec, Role role) {
  return spec.enforce && role != Role::master ? spec.memory.max : std::nullopt;
}

bool lags_hard_limit(const Worker& worker) {
  return worker.memory_max != hard_limit(*worker.pool->spec, worker.role);
}

bool lags_hard_limit(const Pool& pool) {
  const PoolSpec& spec = *pool.spec;
  return spec.enforce && !spec.is_attached() && pool.memory_max != spec.memory.pool_max;
}

bool fits_under(std::optional<Bytes> limit, std::optional<Bytes> in_force,
                std::optional<Bytes> size) {
  if (!limit || (in_force && *in_force <= *limit)) return true;
  return size && *size <= *limit * 9 / 10;  // an unknown size may be any size
}

bool nears_hard_limit(const Worker& worker) {
  return is_near(worker.readings.memory, soft_limit(worker), worker.memory_max);
}

bool nears_hard_limit(const Pool& pool) {
  return is_near(pool.readings.memory, pool_soft_limit(pool), pool.memory_max);
}

std::optional<std::string> left_behind_note(const Pool& pool) {
  if (!pool.left_behind) return std::nullopt;
  const std::string& where = pool.left_behind->where;
  return fmt::format(
      "at least {} of shared memory was left behind by workers that have gone. It counts against "
      "{} until "
      "it is deleted, and no recycle frees it; look {}",
      format_bytes(pool.left_behind->bytes), pool.name,
      where.empty() ? "at `ipcs -m`, and in each tmpfs" : "at the files in " + where);
}

Bytes would_free(const Worker& worker) {
  return worker.readings.unshared.value_or(worker.readings.memory.value_or(0));
}

Worker* largest_of(const std::vector<Worker*>& workers) {
  Worker* largest = nullptr;
  for (Worker* worker : workers) {
    if (!worker->readings.memory) continue;
    if (!largest || would_free(*worker) > would_free(*largest)) largest = worker;
  }
  return largest;
}

bool has_room_for_surge(const State& state, const Worker& worker) {
  const Pool& pool = *worker.pool;
  const std::optional<Bytes> spare = spare_for(state, pool);
  if (!spare) return true;
  // Other replacements take their share too, if they were not ready when memory was last read.
  const Instant read_at = std::min(pool.memory_max ? pool.readings.at : never,
                                   state.spare_memory ? state.spare_read_at : never);
  const auto others = std::ranges::count_if(active_slots(pool), [&](const Slot& slot) {
    if (!has_serving_worker(slot)) return false;
    return is_in<AwaitingReplacement>(*occupant(slot)) ||
           (slot.workers.size() > 1 && occupant(slot)->ready >= read_at);
  });
  return size_of_replacement(worker) * 5 / 4 * (others + 1) <= *spare;
}

// A runtime that dumps itself may need many times its own size to do so.
std::optional<Bytes> room_for_dump(const State& state, const Worker& worker) {
  const Bytes size = worker.readings.memory.value_or(0);
  const std::optional<Bytes> spare = spare_for(state, *worker.pool);
  const Bytes room = spare ? *spare * 2 / 3 : 4 * size;
  return room >= size ? std::optional{room} : std::nullopt;
}

}  // namespace coppice::core
