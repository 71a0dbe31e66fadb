// Memory limits: which apply to a worker or a pool, and how near it is to them.
#pragma once

#include "supervisor/core/model/state.h"

namespace coppice::core {

// Null for a master, which is not like its workers.
const Experience* experience_for(const Worker& worker);
// The size at which it is recycled.
std::optional<Bytes> soft_limit(const Worker& worker);
std::optional<Bytes> pool_soft_limit(const Pool& pool);
// The memory.max that the policy asks for. The one in force may lag behind it.
std::optional<Bytes> hard_limit(const PoolSpec& spec, Role role);
bool lags_hard_limit(const Worker& worker);
bool lags_hard_limit(const Pool& pool);
// Whether a new hard limit can be set without the kernel killing at once what is under it.
bool fits_under(std::optional<Bytes> limit, std::optional<Bytes> in_force,
                std::optional<Bytes> size);
// In the last quarter of the way from its soft limit to its hard one.
bool nears_hard_limit(const Worker& worker);
bool nears_hard_limit(const Pool& pool);
// Says what takes up its limits though no worker holds it, if anything does.
std::optional<std::string> left_behind_note(const Pool& pool);

// What a worker's exit would give back.
Bytes would_free(const Worker& worker);
// The one that would free most, or null if none has been measured.
Worker* largest_of(const std::vector<Worker*>& workers);
// Whether its pool and the host can hold its replacement beside it.
bool has_room_for_surge(const State& state, const Worker& worker);
// How much a dump may add to it, or nothing if its pool or the host cannot spare enough.
std::optional<Bytes> room_for_dump(const State& state, const Worker& worker);

}  // namespace coppice::core
