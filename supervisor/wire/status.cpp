// The result of `status`.
#include <algorithm>

#include "supervisor/core/queries.h"
#include "supervisor/wire/json.h"
#include "supervisor/wire/standing.h"

namespace coppice::wire {
namespace {

constexpr std::size_t trend_points = 20;

Json blank_row(int slot, std::string_view state, const std::optional<std::string>& reason) {
  Json row;
  for (const char* unknown :
       {"pid", "memory_bytes", "cpu_cores", "cpu_throttled", "uptime_seconds", "start_seconds",
        "growth_bytes_per_second", "seconds_to_limit", "status_text"}) {
    row[unknown] = nullptr;
  }
  row["slot"] = slot;
  row["state"] = state;
  row["reason"] = or_null(reason);
  return row;
}

Json trend_of(const core::Worker& worker) {
  const std::vector<History::Point> points = worker.history.points();
  Json trend = Json::array();
  for (const auto& point : std::span{points}.last(std::min(points.size(), trend_points))) {
    trend.push_back(point.high);
  }
  return trend;
}

Json worker_row(const Scene& scene, const core::Worker& worker) {
  Json row = blank_row(worker.slot, state_of(worker), reason_of(scene, worker));
  if (worker.process) row["pid"] = worker.process->pid;
  row["memory_bytes"] = or_null(worker.vitals.memory);
  row["cpu_cores"] = or_null(worker.vitals.cpu);
  row["cpu_throttled"] = or_null(worker.vitals.throttled);
  row["uptime_seconds"] = to_seconds(scene.now - worker.born);
  if (worker.ready != never && worker.role != Role::forked) {
    row["start_seconds"] = to_seconds(worker.ready - worker.born);
  }
  if (!worker.status_text.empty()) row["status_text"] = worker.status_text;
  for (const Verdict& verdict : worker.verdicts) {
    if (verdict.growth <= 0) continue;
    row["growth_bytes_per_second"] = verdict.growth;
    if (verdict.due == never) continue;
    row["seconds_to_limit"] = std::max(0.0, to_seconds(verdict.due - scene.now));
  }
  return row;
}

Json worker_rows(const Scene& scene, const core::Pool& pool, std::optional<int> only, bool trend) {
  Json rows = Json::array();
  for (const core::Slot& slot : visible_slots(pool)) {
    if (only.value_or(slot.index) != slot.index) continue;
    if (slot.workers.empty() && (!slot.forked || slot.recycling)) {
      rows.push_back(blank_row(slot.index, state_of(slot), reason_of(scene, pool, slot)));
    }
    std::vector<core::Worker*> workers = slot.workers;
    if (workers.size() > 1 && workers.back() == occupant(slot)) std::ranges::reverse(workers);
    for (const core::Worker* worker : workers) {
      rows.push_back(worker_row(scene, *worker));
      if (trend) rows.back()["trend"] = trend_of(*worker);
    }
  }
  return rows;
}

Json limits_of(const PoolSpec& spec) {
  return {{"recycle_at", or_null(spec.memory.recycle_at)},
          {"max", or_null(spec.memory.max)},
          {"pool_recycle_at", or_null(spec.memory.pool_recycle_at)},
          {"pool_max", or_null(spec.memory.pool_max)},
          {"cpu_max", or_null(spec.cpu.max)},
          {"cpu_pool_max", or_null(spec.cpu.pool_max)}};
}

Json pool_row(const Scene& scene, const core::Pool& pool) {
  const Standing standing = standing_of(pool, scene.now);
  const core::Worker* master = master_of(pool);
  return {{"name", pool.name},
          {"state", standing.state},
          {"wanted", standing.wanted},
          {"ready", standing.ready},
          {"recycles", pool.recycles},
          {"crashes", pool.crashes},
          {"ooms", pool.ooms},
          {"profile", pool.spec->profile ? Json(pool.spec->profile->name) : Json()},
          {"master_pid", master && master->process ? Json(master->process->pid) : Json()},
          {"master_memory_bytes", master ? or_null(master->vitals.memory) : Json()},
          {"enforce", pool.spec->enforce},
          {"memory_bytes", or_null(pool.vitals.memory)},
          {"cpu_cores", or_null(pool.vitals.cpu)},
          {"dropped_log_bytes", scene.dropped_log_bytes(pool.name)},
          {"limits", limits_of(*pool.spec)},
          {"notes", notes_on(scene, pool)}};
}

}  // namespace

Result<Json> status_view(const Scene& scene, const core::Target& target, bool trend) {
  const core::State& state = scene.core.state();
  if (!target.pool.empty()) TRY(find_target(state, target));
  Json status = {{"pools", Json::array()},
                 {"supervisor",
                  {{"pid", scene.pid},
                   {"keeper_pid", scene.keeper_pid},
                   {"version", COPPICE_VERSION},
                   {"cgroups", scene.cgroups},
                   {"uptime_seconds", to_seconds(scene.uptime)},
                   {"daemon_restarts", scene.daemon_restarts},
                   {"notes", scene.notes("")}}}};
  Json& pools = status["pools"];
  for (const auto& [name, pool] : state.pools) {
    if (!target.pool.empty() && name != target.pool) continue;
    pools.push_back(pool_row(scene, pool));
    pools.back()["workers"] = worker_rows(scene, pool, target.slot, trend);
  }
  return status;
}

}  // namespace coppice::wire
