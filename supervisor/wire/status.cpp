#include "supervisor/wire/status.h"

#include <algorithm>

#include "supervisor/core/arbiter/host_memory.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/core/model/queries.h"
#include "supervisor/wire/condition.h"
#include "supervisor/wire/json_encoder.h"

namespace coppice::wire {
namespace {

constexpr std::size_t trend_points = 20;

std::vector<Bytes> trend_of(const Histories& histories) {
  const std::vector<History::Point> points = history_of(histories, Measure::memory).points();
  std::vector<Bytes> trend;
  for (const auto& point : std::span{points}.last(std::min(points.size(), trend_points))) {
    trend.push_back(point.high);
  }
  return trend;
}

// A worker that has not been judged has the same fields, with no values.
void add_figures(const ViewSource& source, std::span<const Verdict> verdicts, auto& status) {
  const std::span<const Rule> rules = source.core.rules().all();
  for (std::size_t i = 0; i < rules.size(); ++i) {
    for (const Figure& figure : rules[i].figures) {
      status.figures.emplace_back(
          &figure, verdicts.empty() ? std::nullopt : figure.of(verdicts[i], source.now));
    }
  }
}

void add_counts(const Counts& counts, auto& status) {
  status.open_files = counts.files;
  status.open_files_limit = counts.files_limit;
  status.threads = counts.threads;
}

LearnedStatus learned_status(const Experience& experience) {
  LearnedStatus status{.usual_bytes = experience.usual_size(),
                       .workers_at_rest = static_cast<int>(experience.plateaus.size()),
                       .growth = word_for(experience.growth)};
  for (const Plateau& plateau : experience.plateaus) {
    status.peak_bytes = std::max(status.peak_bytes.value_or(0), plateau.peak);
  }
  if (const std::optional<Plateau> plateau = experience.warm_up()) {
    status.warm_up_bytes = plateau->floor;
    status.warm_up_seconds = to_seconds(plateau->age);
  }
  return status;
}

WorkerStatus worker_status(const ViewSource& source, const core::Worker& worker) {
  WorkerStatus status{.slot = worker.slot,
                      .state = state_of(worker),
                      .memory_bytes = worker.readings.memory,
                      .cpu_cores = worker.readings.cpu,
                      .cpu_throttled = worker.readings.throttled,
                      .uptime_seconds = to_seconds(source.now - worker.born),
                      .reason = reason_of(source, worker)};
  if (worker.process) status.pid = worker.process->pid;
  // A fork's is known only if it has shown its sign.
  const bool is_found = worker.role == Role::forked || is_attached(worker);
  if (worker.ready != never && (!is_found || worker.ready > worker.born)) {
    status.start_seconds = to_seconds(worker.ready - worker.born);
  }
  if (is_draining(worker)) status.connections = worker.connections;
  if (!worker.status_text.empty()) status.status_text = worker.status_text;
  add_counts(worker.readings.counts, status);
  add_figures(source, worker.verdicts, status);
  return status;
}

HelperStatus helper_status(const ViewSource& source, const core::Worker& master,
                           const core::Helper& helper, bool trend) {
  const core::HelperEvidence& evidence = evidence_of(master, helper);
  HelperStatus status{.name = helper.name,
                      .state = state_of(helper),
                      .replaceable = helper.signal.has_value(),
                      .memory_bytes = evidence.readings.memory,
                      .cpu_cores = evidence.readings.cpu,
                      .reason = reason_of(source, master, helper)};
  if (helper.process) {
    status.pid = helper.process->pid;
    status.uptime_seconds = to_seconds(source.now - helper.born);
  }
  if (trend) status.trend = trend_of(evidence.histories);
  add_counts(evidence.readings.counts, status);
  add_figures(source, evidence.verdicts, status);
  return status;
}

std::vector<WorkerStatus> worker_statuses(const ViewSource& source, const core::Pool& pool,
                                          const auto& slots, std::optional<int> only, bool trend) {
  std::vector<WorkerStatus> rows;
  rows.reserve(only ? 1 : slots.size());
  for (const auto& slot : slots) {
    if (only.value_or(slot.index) != slot.index) continue;
    if (auto vacancy = vacancy_of(source, pool, slot)) {
      rows.push_back(
          {.slot = slot.index, .state = vacancy->state, .reason = std::move(vacancy->reason)});
      add_figures(source, {}, rows.back());
    }
    std::vector<core::Worker*> workers = slot.workers;
    if (workers.size() > 1 && workers.back() == occupant(slot)) std::ranges::reverse(workers);
    for (const core::Worker* worker : workers) {
      rows.push_back(worker_status(source, *worker));
      if (trend) rows.back().trend = trend_of(worker->histories);
    }
  }
  return rows;
}

PoolStatus pool_status(const ViewSource& source, const core::Pool& pool, const core::Target& target,
                       bool trend) {
  const PoolSpec& spec = *pool.spec;
  const Condition condition = condition_of(pool, source.now);
  PoolStatus status{.name = pool.name,
                    .state = condition.state,
                    .wanted = condition.wanted,
                    .ready = condition.ready,
                    .recycles = pool.recycles,
                    .forced_recycles = pool.forced_recycles,
                    .crashes = pool.crashes,
                    .ooms = pool.ooms,
                    .enforce = spec.enforce,
                    .memory_bytes = pool.readings.memory,
                    .cpu_cores = pool.readings.cpu,
                    .dropped_log_bytes = source.dropped_log_bytes(pool.name),
                    .surge = spec.recycle.surge,
                    .limits = {.recycle_at = recycle_size(spec, Role::own, &pool.experience, true),
                               .max = spec.memory.max,
                               .pool_recycle_at = spec.memory.pool_recycle_at,
                               .pool_max = spec.memory.pool_max,
                               .cpu_max = spec.cpu.max,
                               .cpu_pool_max = spec.cpu.pool_max,
                               .helper_recycle_at = spec.master.helper_recycle_at},
                    .learned = learned_status(pool.experience),
                    .notes = notes_on(source, pool)};
  if (target.part.empty()) {
    status.workers = with_visible_slots(pool, [&](const auto& slots) {
      return worker_statuses(source, pool, slots, target.slot, trend);
    });
  }
  if (spec.is_attached()) {
    status.attached_to = spec.launch.attach->text();
    status.limits.pool_recycle_at = pool_soft_limit(pool);
    status.limits.pool_max = pool.service_facts.limit;
  }
  if (spec.profile) status.profile = spec.profile->name;
  if (const core::Worker* master = master_of(pool)) {
    if (master->process) status.master_pid = master->process->pid;
    status.master_memory_bytes = master->readings.memory;
    status.master_state =
        is_serving(*master) && !has_come_up(*master) ? "starting" : state_of(*master);
    for (const core::Helper* helper : helpers_in(pool, target)) {
      status.helpers.push_back(helper_status(source, *master, *helper, trend));
    }
  }
  return status;
}

}  // namespace

Result<Status> status_of(const ViewSource& source, const core::Target& target, bool trend) {
  const core::State& state = source.core.state();
  if (!target.pool.empty()) TRY(find_target(state, target));
  Status status{.supervisor = {.pid = source.pid,
                               .keeper_pid = source.keeper_pid,
                               .cgroups = source.cgroups,
                               .uptime_seconds = to_seconds(source.uptime),
                               .daemon_restarts = source.daemon_restarts,
                               .spare_memory_bytes = state.spare_memory,
                               .notes = source.notes("")}};
  if (const auto policy = state.policies.find(state.policy); policy != state.policies.end()) {
    status.supervisor.memory_bytes = policy->second->host_memory;
    status.supervisor.keep_free_bytes = policy->second->supervisor.keep_free;
  }
  if (auto note = shortage_note(state)) status.supervisor.notes.push_back(std::move(*note));
  for (const auto& [name, pool] : state.pools) {
    if (!target.pool.empty() && name != target.pool) continue;
    status.pools.push_back(pool_status(source, pool, target, trend));
  }
  return status;
}

// The names that the protocol promises.
void each_field(const WorkerStatus& worker, auto& field) {
  field("slot", worker.slot);
  field("pid", worker.pid);
  field("state", worker.state);
  field("memory_bytes", worker.memory_bytes);
  field("cpu_cores", worker.cpu_cores);
  field("cpu_throttled", worker.cpu_throttled);
  field("uptime_seconds", worker.uptime_seconds);
  field("start_seconds", worker.start_seconds);
  field("connections", worker.connections);
  field("open_files", worker.open_files);
  field("open_files_limit", worker.open_files_limit);
  field("threads", worker.threads);
  for (const auto& [figure, value] : worker.figures) field(figure->name, value);
  field("status_text", worker.status_text);
  field("reason", worker.reason);
  if (worker.trend) field("trend", worker.trend);
}

void each_field(const HelperStatus& helper, auto& field) {
  field("name", helper.name);
  field("pid", helper.pid);
  field("state", helper.state);
  field("replaceable", helper.replaceable);
  field("memory_bytes", helper.memory_bytes);
  field("cpu_cores", helper.cpu_cores);
  field("uptime_seconds", helper.uptime_seconds);
  field("open_files", helper.open_files);
  field("open_files_limit", helper.open_files_limit);
  field("threads", helper.threads);
  for (const auto& [figure, value] : helper.figures) field(figure->name, value);
  field("reason", helper.reason);
  if (helper.trend) field("trend", helper.trend);
}

void each_field(const LimitsStatus& limits, auto& field) {
  field("recycle_at", limits.recycle_at);
  field("max", limits.max);
  field("pool_recycle_at", limits.pool_recycle_at);
  field("pool_max", limits.pool_max);
  field("cpu_max", limits.cpu_max);
  field("cpu_pool_max", limits.cpu_pool_max);
  field("helper_recycle_at", limits.helper_recycle_at);
}

void each_field(const LearnedStatus& learned, auto& field) {
  field("usual_bytes", learned.usual_bytes);
  field("peak_bytes", learned.peak_bytes);
  field("warm_up_bytes", learned.warm_up_bytes);
  field("warm_up_seconds", learned.warm_up_seconds);
  field("workers_at_rest", learned.workers_at_rest);
  field("growth", learned.growth);
}

void each_field(const PoolStatus& pool, auto& field) {
  field("name", pool.name);
  field("state", pool.state);
  field("wanted", pool.wanted);
  field("ready", pool.ready);
  field("recycles", pool.recycles);
  field("forced_recycles", pool.forced_recycles);
  field("crashes", pool.crashes);
  field("ooms", pool.ooms);
  field("profile", pool.profile);
  field("attached_to", pool.attached_to);
  field("master_pid", pool.master_pid);
  field("master_memory_bytes", pool.master_memory_bytes);
  field("master_state", pool.master_state);
  field("enforce", pool.enforce);
  field("memory_bytes", pool.memory_bytes);
  field("cpu_cores", pool.cpu_cores);
  field("dropped_log_bytes", pool.dropped_log_bytes);
  field("surge", pool.surge);
  field("limits", pool.limits);
  field("learned", pool.learned);
  field("notes", pool.notes);
  field("workers", pool.workers);
  field("helpers", pool.helpers);
}

void each_field(const SupervisorStatus& supervisor, auto& field) {
  field("pid", supervisor.pid);
  field("keeper_pid", supervisor.keeper_pid);
  field("version", supervisor.version);
  field("cgroups", supervisor.cgroups);
  field("uptime_seconds", supervisor.uptime_seconds);
  field("daemon_restarts", supervisor.daemon_restarts);
  field("memory_bytes", supervisor.memory_bytes);
  field("spare_memory_bytes", supervisor.spare_memory_bytes);
  field("keep_free_bytes", supervisor.keep_free_bytes);
  field("notes", supervisor.notes);
}

void each_field(const Status& status, auto& field) {
  field("supervisor", status.supervisor);
  field("pools", status.pools);
}

std::string status_line(const Status& status) {
  OrderedJson reply;
  reply["ok"] = true;
  reply["result"] = JsonEncoder{}.encode(status);
  return to_line(reply);
}

}  // namespace coppice::wire
