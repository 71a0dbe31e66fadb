#include "policy/rules/verdict.h"

#include <algorithm>
#include <cmath>

namespace coppice {

std::optional<Bytes> recycle_size(const PoolSpec& spec, Role role, const Experience* experience,
                                  bool is_warm) {
  if (role == Role::master) return spec.master.recycle_at;
  if (role == Role::helper) return spec.master.helper_recycle_at;
  const MemorySpec& memory = spec.memory;
  if (!memory.recycle_multiple || !experience || !is_warm) return memory.recycle_at;
  const std::optional<Bytes> usual = experience->usual_size();
  if (!usual) return memory.recycle_at;
  // A few MiB are a multiple of a tiny worker, and one buffer of any.
  constexpr Bytes least_room = 8 * mib;
  const Bytes size = std::max<Bytes>(
      std::llround(*memory.recycle_multiple * static_cast<double>(*usual)), *usual + least_room);
  return std::min(size, memory.recycle_at.value_or(size));
}

std::optional<Bytes> recycle_size(const Subject& subject, Instant now) {
  return recycle_size(subject.spec, subject.role, subject.experience,
                      now - subject.ready >= subject.warmup);
}

}  // namespace coppice
