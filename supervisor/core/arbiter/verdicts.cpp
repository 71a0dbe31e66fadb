#include "supervisor/core/arbiter/verdicts.h"

#include "policy/rules/rule_set.h"
#include "supervisor/core/model/findings.h"
#include "supervisor/core/model/limits.h"

namespace coppice::core {

Subject subject_of(const Worker& worker, bool history_grew) {
  const Pool& pool = *worker.pool;
  const MemorySpec& memory = pool.spec->memory;
  std::optional<Bytes> limit = memory.pool_recycle_at ? memory.pool_recycle_at : memory.pool_max;
  const std::optional<Bytes> of_service = pool.service_facts.limit;
  if (of_service) limit = std::min(*of_service, limit.value_or(*of_service));
  const std::optional<Bytes> total = pool.readings.memory;
  double own_growth = 0;
  for (const Verdict& verdict : worker.verdicts) own_growth += verdict.growth;
  return {.spec = *pool.spec,
          .role = worker.role,
          .id = worker.id,
          .born = worker.born,
          .ready = worker.ready,
          .readings = worker.readings,
          .histories = worker.histories,
          .history_grew = history_grew,
          .pool_headroom = limit && total ? std::optional{*limit - *total} : std::nullopt,
          .siblings_growth = std::max(0.0, pool.growth - own_growth),
          .experience = experience_for(worker),
          .warmup = pool.needs.warmup,
          .service_limit = limit == of_service ? of_service : std::nullopt,
          .pool_threads = pool.threads,
          .pool_workers = std::max(static_cast<int>(pool.slots.size() + pool.forks.size()), 1),
          .short_lives = with_slot(worker, [](const auto& slot) { return slot.short_lives; })};
}

void consult_rules(const Transaction& tx, Worker& worker, bool history_grew) {
  const std::span<const Rule> rules = tx.rules.all();
  const bool first = worker.verdicts.empty();
  worker.verdicts.resize(rules.size());
  const Subject subject = subject_of(worker, history_grew || first);
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const Verdict before = worker.verdicts[i];
    const Verdict& verdict = worker.verdicts[i] = rules[i].judge(subject, before, tx.now);
    worker.pool->growth += verdict.growth - before.growth;
    if (auto finding = new_finding(rules[i], subject, before, verdict, tx.now)) {
      tx.report(worker, std::move(*finding));
    }
    if (verdict.finding == Finding::recycle || before.finding == Finding::recycle) {
      tx.unsettle(worker);
    }
  }
}

}  // namespace coppice::core
