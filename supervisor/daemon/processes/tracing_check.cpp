#include "supervisor/daemon/processes/tracing_check.h"

#include <span>

#include "supervisor/tracer/rights.h"

namespace coppice::daemon {

void TracingCheck::look_soon(const Pool& pool) {
  const bool only_watches = pool.spec->is_attached() && !pool.spec->enforce;
  if (only_watches || tracer::loss_without_tracing(*pool.spec).empty()) return note(pool, {});
  due_.insert(pool.name);
  // A new fork may have yet to change its user.
  timer_.set_no_later_than(os::now() + 500ms);
}

void TracingCheck::note(const Pool& pool, const Result<>& outcome) {
  const std::string_view loss = tracer::loss_without_tracing(*pool.spec);
  warnings_.set(pool.name, Topic::tracing,
                outcome || loss.empty() ? ""
                                        : fmt::format("its workers cannot be traced, so {}: {}",
                                                      loss, outcome.error().message));
}

void TracingCheck::look() {
  for (const std::string& name : std::exchange(due_, {})) {
    const Pool* pool = find_pool(state_, name);
    if (!pool) continue;
    accounts_.find(pool->spec->launch, [this, name](const Accounts::Found& account) {
      const Pool* still = find_pool(state_, name);
      if (still && account) note(*still, check(*still, **account));
    });
  }
}

Result<> TracingCheck::check(const Pool& pool, const os::Account& account) const {
  constexpr std::size_t most_looked_at = 16;
  TRY(tracer::check_pool(pool.spec->launch.sandbox, account.uid));
  const std::vector<Worker*> workers = workers_in(pool);
  for (const Worker* worker : std::span{workers}.first(std::min(workers.size(), most_looked_at))) {
    if (is_steady(*worker)) TRY(tracer::check_process(worker->process->pid, keeper_pid_));
  }
  return {};
}

}  // namespace coppice::daemon
