#include "supervisor/daemon/sampling/counter.h"

#include "supervisor/daemon/processes/groups.h"
#include "supervisor/os/host/threads.h"

namespace coppice::daemon {

void Counter::count(const Worker& worker, bool has_run) {
  Entry& entry = workers_[worker.id];
  entry.is_stale = entry.is_stale || has_run;
  if (!entry.is_stale || os::now() < entry.due || !has_started(worker) || worker.exit) return;
  std::vector<int> pids = cgroups_.members(leaf_group_of(worker));
  // A new fork is not yet in its group.
  if (pids.empty() && worker.process) pids.push_back(worker.process->pid);

  const auto work = [pids, before = entry, with_demand = worker.pool->needs.run_queue] {
    Entry after = before;
    const Duration began = os::thread_cpu_time();
    const Counts counts = after.counter.count(pids, with_demand);
    after.cost = os::thread_cpu_time() - began;
    return std::pair{after, counts};
  };
  const auto done = [this, id = worker.id](std::pair<Entry, Counts> outcome) {
    take(id, std::move(outcome.first), outcome.second);
  };
  entry.due = never;
  // A thread costs more than most counts do.
  if (entry.cost < 1ms) return done(work());
  loop_.in_background(work, done);
}

void Counter::take(WorkerId worker, Entry entry, Counts counts) {
  const auto found = workers_.find(worker);
  if (found == workers_.end()) return;
  entry.due = os::now() + std::clamp<Duration>(100 * entry.cost, 700ms, 30s);
  entry.is_stale = counts.thread_demand > 0 || !counts.threads;
  found->second = std::move(entry);
  if (most_threads_)
    counts.threads_limit = std::min(*most_threads_, counts.threads_limit.value_or(*most_threads_));
  if (counts.threads) inbox_.post(core::Counted{worker, counts});
}

}  // namespace coppice::daemon
