// Measures the memory of a worker, a master or a pool.
#pragma once

#include "supervisor/daemon/base/core_types.h"
#include "supervisor/daemon/sampling/kernel_memory.h"
#include "supervisor/os/host/container.h"
#include "supervisor/os/proc/footprint.h"

namespace coppice::daemon {

// A reading whose cost does not grow with the memory that it measures.
struct Reading {
  std::optional<Bytes> bytes;
  // Set if `bytes` may count a page twice, or miss a memfd. It is what is surely in use.
  std::optional<Bytes> least;
  Bytes unsorted = 0;  // kernel memory that is left out, since it may be only a cache
};

// Corrects a reading that has a `least`. It walks page tables, so it is for another thread.
using ExactMeasurement = std::function<os::Footprint()>;

class Meter {
 public:
  Meter(const core::State& state, Loop& loop, os::Cgroups& cgroups)
      : state_{state}, cgroups_{cgroups}, kernel_{loop, cgroups} {}

  Reading read(const Worker& worker);
  Reading read(const Pool& pool);
  ExactMeasurement plan_exact(const Worker& worker);
  ExactMeasurement plan_exact(const Pool& pool);
  void release(WorkerId worker) { kernel_.release(worker); }

 private:
  Reading read_group(const os::Group& group, const Pool& pool);
  Reading read_fork(const Worker& fork);
  Reading read_master(const Worker& master);
  Bytes charged_to_fork(const Worker& fork);
  ExactMeasurement plan_for_group(const os::Group& group, const Pool& pool);
  bool needs_search(const Pool& pool) const;

  const core::State& state_;
  os::Cgroups& cgroups_;
  KernelMemory kernel_;
  os::Container container_;
};

// The part of a process's own memory that its exit would not free. It is for another thread.
std::optional<Bytes> inherited_by(int pid);

// The kernel counts what cpu.pool_max holds back against the pool alone. Each worker is given a
// part of that in proportion to its use, so that an idle one is not taken for a runaway.
Readings with_pools_throttling(Readings readings, const Pool& pool);

}  // namespace coppice::daemon
