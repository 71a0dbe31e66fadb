#include "supervisor/tools/measure/sampling/sampler.h"

#include <algorithm>
#include <utility>

#include "supervisor/os/clock.h"
#include "supervisor/os/host/threads.h"
#include "supervisor/os/proc/footprint.h"
#include "supervisor/tools/measure/sampling/holders.h"

namespace coppice::measure {
namespace {

constexpr Duration shortest_rest = 5ms;

}  // namespace

Sampler::Sampler(os::Cgroups& cgroups, os::Group group, int first_pid, Measurement& measured)
    : cgroups_{cgroups},
      group_{std::move(group)},
      first_pid_{first_pid},
      measured_{measured},
      began_{os::now()} {}

Duration Sampler::elapsed() const { return os::now() - began_; }
Duration Sampler::time_to_next_sample() const { return std::max(sample_due_ - elapsed(), 0us); }

std::optional<Bytes> Sampler::read_memory() {
  const std::optional<os::MemoryUse> use = cgroups_.memory(group_);
  if (!use) return std::nullopt;
  if (use->overstated) return os::footprint_of(cgroups_.members(group_)).bytes;
  return use->bytes;
}

std::vector<Holder> Sampler::read_holders() {
  return holders_among(cgroups_.members(group_), first_pid_);
}

std::optional<Bytes> Sampler::sample(const Tail& output) {
  const Duration spent = os::thread_cpu_time();
  const std::optional<Bytes> memory = read_memory();
  if (const auto cpu = cgroups_.cpu(group_)) measured_.cpu = std::max(measured_.cpu, cpu->used);
  const auto processes = static_cast<int>(cgroups_.members(group_).size());
  const Duration at = elapsed();
  sample_due_ = at + std::max(shortest_rest, rest_per_work * (os::thread_cpu_time() - spent));
  if (!memory) return std::nullopt;

  const Sample sample{at, *memory, processes, measured_.cpu};
  timeline_.add(sample);
  jumps_.add(sample, output);
  if (sample.memory > measured_.peak.memory) measured_.peak = sample;
  measured_.most_processes = std::max(measured_.most_processes, processes);
  const Bytes counted = measured_.breakdown.memory;
  if (*memory > counted + counted / 100 && at >= breakdown_due_) take_breakdown(*memory);
  return memory;
}

void Sampler::take_breakdown(Bytes memory) {
  const Duration spent = os::thread_cpu_time();
  const std::vector<int> pids = cgroups_.members(group_);
  Breakdown breakdown{.at = elapsed(), .holders = holders_among(pids, first_pid_)};
  // If the job shrank during the breakdown, an earlier one may be nearer to the peak.
  breakdown.memory = std::min(memory, read_memory().value_or(0));
  breakdown.memory = explained_by(breakdown.holders, pids, breakdown.memory);
  if (breakdown.memory > measured_.breakdown.memory) measured_.breakdown = std::move(breakdown);
  breakdown_due_ = elapsed() + rest_per_work * (os::thread_cpu_time() - spent);
}

void Sampler::finish() {
  if (const auto cpu = cgroups_.cpu(group_)) measured_.cpu = std::max(measured_.cpu, cpu->used);
  measured_.peak_with_cache = cgroups_.peak_memory(group_);
  measured_.timeline = timeline_.samples();
  measured_.jumps = jumps_.finish(measured_.peak.memory);
}

}  // namespace coppice::measure
