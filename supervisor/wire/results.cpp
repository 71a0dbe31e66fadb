// The results of `explain`, `history` and `reload`, as JSON.
#include "supervisor/core/arbiter/host_memory.h"
#include "supervisor/core/arbiter/learning.h"
#include "supervisor/core/arbiter/verdicts.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/wire/condition.h"
#include "supervisor/wire/json.h"
#include "supervisor/wire/names.h"

namespace coppice::wire {
namespace {

std::vector<const core::Worker*> subjects_of(const core::Pool& pool, const core::Target& target) {
  if (names_helper(target)) return {};
  std::vector<const core::Worker*> workers;
  if (target.part.empty()) workers = occupants(pool, target.slot);
  // A slot's newer worker stands for it, but the one that drains is what a recycle waits for.
  for (const core::Worker* worker : visible_workers(pool, target.slot)) {
    if (target.part.empty() && is_draining(*worker) && replacement_of(*worker)) {
      workers.push_back(worker);
    }
  }
  if (const core::Worker* master = master_of(pool); master && !target.slot) {
    workers.push_back(master);
  }
  return workers;
}

Json points_of(const Histories& histories, Instant born) {
  Json points = Json::array();
  for (const History::Point& point : history_of(histories, Measure::memory).points()) {
    points.push_back({to_seconds(point.at - born), point.low, point.high});
  }
  return points;
}

Json history_row(const core::Worker& worker) {
  return {{"pool", worker.pool_name},
          {"slot", or_null(slot_number(worker))},
          {"pid", worker.process ? Json(worker.process->pid) : Json()},
          {"points", points_of(worker.histories, worker.born)}};
}

Json history_row(const core::Worker& master, const core::Helper& helper) {
  return {{"pool", master.pool_name},
          {"name", helper.name},
          {"pid", helper.process ? Json(helper.process->pid) : Json()},
          {"points", points_of(evidence_of(master, helper).histories, helper.born)}};
}

Json verdict_rows(const ViewSource& source, const std::string& name, const Subject& subject,
                  std::span<const Verdict> verdicts) {
  Json rows = Json::array();
  const std::span<const Rule> rules = source.core.rules().all();
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const bool judged = i < verdicts.size();
    const std::string message = judged ? rules[i].describe(subject, verdicts[i], source.now)
                                       : "is not judged until it is ready";
    rows.push_back({{"rule", rules[i].name},
                    {"verdict", word_for(judged ? verdicts[i].finding : Finding::undecided)},
                    {"message", fmt::format("{} {}", name, message)}});
  }
  return rows;
}

Json explain_helper(const ViewSource& source, const core::Worker& master,
                    const core::Helper& helper) {
  const core::HelperEvidence& evidence = evidence_of(master, helper);
  Json row = history_row(master, helper);
  row["state"] = state_of(helper);
  row["replaceable"] = helper.signal.has_value();
  row["memory_bytes"] = or_null(evidence.readings.memory);
  row["limit_bytes"] = or_null(master.pool->spec->master.helper_recycle_at);
  row["rules"] =
      verdict_rows(source, name_of(master, helper), subject_of(master, helper), evidence.verdicts);
  row["reason"] = or_null(reason_of(source, master, helper));
  row["postponed"] = evidence.postponed.empty() ? Json() : Json(evidence.postponed);
  return row;
}

std::string_view wait_of(const core::Worker& worker) {
  if (core::is_in<core::RunningHook>(worker)) return "its before_recycle hook is running";
  if (core::is_in<core::AwaitingReplacement, core::AwaitingExtraFork>(worker)) {
    return "its replacement is not ready yet";
  }
  if (core::is_in<core::Dumping>(worker)) return "its dump hook is running";
  if (is_draining(worker)) return "it still has connections";
  if (awaits_idle(worker)) return "it has had no idle moment yet";
  return worker.postponed;
}

}  // namespace

Result<Json> explain_view(const ViewSource& source, const core::Target& target) {
  const core::Pool& pool = *TRY(find_target(source.core.state(), target));
  std::vector<std::string> notes = notes_on(source, pool);
  with_visible_slots(pool, [&](const auto& slots) {
    for (const auto& slot : slots) {
      if (!target.part.empty() || target.slot.value_or(slot.index) != slot.index) continue;
      const std::optional<Vacancy> vacancy = vacancy_of(source, pool, slot);
      if (vacancy && vacancy->reason) notes.push_back(*vacancy->reason);
    }
  });
  Json rows = Json::array();
  for (const core::Worker* worker : subjects_of(pool, target)) {
    Json& row = rows.emplace_back(history_row(*worker));
    row["state"] = state_of(*worker);
    row["memory_bytes"] = or_null(worker->readings.memory);
    row["limit_bytes"] = or_null(soft_limit(*worker) ? soft_limit(*worker) : worker->memory_max);
    row["rules"] = verdict_rows(source, name_of(*worker), subject_of(*worker), worker->verdicts);
    row["reason"] = or_null(reason_of(source, *worker));
    row["postponed"] = wait_of(*worker).empty() ? Json() : Json(wait_of(*worker));
  }
  Json helpers = Json::array();
  for (const core::Helper* helper : helpers_in(pool, target)) {
    helpers.push_back(explain_helper(source, *master_of(pool), *helper));
  }
  const core::State& state = source.core.state();
  if (auto note = shortage_note(state)) notes.push_back(std::move(*note));
  return Json{{"notes", notes},
              {"learned", lessons_of(state, pool)},
              {"workers", std::move(rows)},
              {"helpers", std::move(helpers)}};
}

Result<Json> history_view(const ViewSource& source, const core::Target& target) {
  const core::Pool& pool = *TRY(find_target(source.core.state(), target));
  Json rows = Json::array();
  for (const core::Worker* worker : subjects_of(pool, target)) rows.push_back(history_row(*worker));
  Json helpers = Json::array();
  for (const core::Helper* helper : helpers_in(pool, target)) {
    helpers.push_back(history_row(*master_of(pool), *helper));
  }
  return Json{{"workers", std::move(rows)}, {"helpers", std::move(helpers)}};
}

Json plan_view(const std::vector<core::PoolChange>& changes,
               const std::vector<std::string>& warnings, bool changed, bool dry_run) {
  constexpr Names<5> actions{"none", "add", "remove", "update", "roll"};
  Json pools = Json::array();
  for (const core::PoolChange& change : changes) {
    pools.push_back({{"name", change.pool},
                     {"action", actions.at(static_cast<std::size_t>(change.action))},
                     {"keys", change.keys},
                     {"message", change.message}});
  }
  return {{"changed", changed},
          {"dry_run", dry_run},
          {"warnings", warnings},
          {"pools", std::move(pools)}};
}

}  // namespace coppice::wire
