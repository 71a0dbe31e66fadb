#include "supervisor/wire/condition.h"

#include "supervisor/core/arbiter/candidate.h"
#include "supervisor/core/arbiter/futility.h"
#include "supervisor/core/forks/master.h"
#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/core/model/queries.h"
#include "supervisor/wire/names.h"

namespace coppice::wire {
namespace {

using SlotState = core::Slot::State;

// A master's pool wants the workers that it has, and the successors that it awaits.
void count_forks(const core::Pool& pool, Instant now, Condition& condition) {
  condition.wanted = condition.ready = 0;
  for (const core::ForkSlot& slot : pool.forks) {
    if (owner_of(pool, slot) != master_of(pool)) continue;
    const bool present = has_serving_worker(slot);
    const bool serves = present && has_come_up(*occupant(slot));
    // A fork that was made on demand is no shortfall while it starts.
    const bool is_owed = is_recycling(slot) || (present && !pool.spec->profile->forks_on_demand);
    condition.ready += serves ? 1 : 0;
    condition.wanted += serves || is_owed ? 1 : 0;
  }
  const core::Worker* master = master_of(pool);
  if (!master) return;
  const core::Cause* cause = recycle_cause(*master);
  const bool stays_short = pool.successor_missed && pool.spec->is_attached();
  if (stays_short || has_lost_its_forks(pool, now) ||
      (cause && cause->reason == core::Reason::no_successor)) {
    condition.state = "degraded";
  }
  const bool forking = !has_come_up(*master);
  if (condition.state == "running" && (forking || condition.ready < condition.wanted)) {
    condition.state = "starting";
  }
}

std::optional<std::string> why_down(const ViewSource& source, const core::Pool& pool,
                                    const core::Slot& slot) {
  if (!slot.reason.empty()) return slot.reason;
  const core::Pool* awaited =
      pool.dependencies_met ? nullptr : awaited_pool(source.core.state(), pool);
  if (!awaited || slot.state != SlotState::open) return std::nullopt;
  return fmt::format("it starts after {}, which is not ready", awaited->name);
}

void note_masters(const core::Pool& pool, std::vector<std::string>& notes) {
  const core::Worker* current = master_of(pool);
  if (!current) return;
  for (const core::Worker* master : masters_in(pool)) {
    if (master == current || !master->process) continue;
    const int pid = master->process->pid;
    if (is_on_trial(*master)) {
      notes.push_back(
          fmt::format("a new master, process {}, takes over once its workers serve", pid));
    } else {
      notes.push_back(fmt::format("{} master, process {}, is leaving with its workers",
                                  master->id < current->id ? "the old" : "a failed", pid));
    }
  }
  if (is_meant_to_overlap(*current) && !can_overlap(*current) && !current->exclusive.empty()) {
    notes.push_back(fmt::format(
        "its master {}, so it is stopped before the next one starts; set master.overlap to true if "
        "two can run at once, or to false",
        current->exclusive));
  }
  const std::string& failure = pool.slots.front().reason;
  if (is_serving(*current) && !failure.empty()) {
    notes.push_back("the last replacement of its master failed: " + failure);
  }
}

}  // namespace

Condition condition_of(const core::Pool& pool, Instant now) {
  Condition condition;
  bool held = false;
  bool failing = false;
  for (const core::Slot& slot : pool.slots) {
    if (slot.index >= pool.size) continue;
    held = held || slot.state == SlotState::held;
    if (!is_wanted(pool, slot) && slot.state != SlotState::held) continue;
    ++condition.wanted;
    condition.ready += has_serving_worker(slot) ? 1 : 0;
    failing = failing || (!has_serving_worker(slot) && slot.failures > 0);
  }
  condition.state = condition.ready == condition.wanted ? "running" : "starting";
  if (failing || (pool.spec->is_attached() && is_vacant(pool))) condition.state = "degraded";
  if (condition.wanted == 0) condition.state = "stopped";
  if (held) condition.state = "held";
  if (pool.spec->profile) count_forks(pool, now, condition);
  return condition;
}

std::vector<std::string> notes_on(const ViewSource& source, const core::Pool& pool) {
  std::vector<std::string> notes = source.notes(pool.name);
  if (auto note = futility_note(pool)) notes.push_back(std::move(*note));
  if (auto note = left_behind_note(pool)) notes.push_back(std::move(*note));
  if (!pool.service_facts.may_signal) {
    notes.emplace_back(
        "Coppice may watch it, and no more. To recycle its workers or say what they leak, run "
        "Coppice as root or as their user");
  }
  if (pool.successor_missed && pool.spec->is_attached()) {
    notes.emplace_back(
        "its master did not replace a worker that was recycled; restart the service to get that "
        "back");
  } else if (pool.successor_missed) {
    notes.emplace_back(
        "its master did not replace a worker that was recycled, so each recycle restarts the whole "
        "pool; use a version that does, or let Coppice start the workers");
  }
  for (const core::Helper* helper : helpers_in(pool, {})) {
    if (helper->failure.empty()) continue;
    notes.push_back(name_of(*master_of(pool), *helper) + " " + helper->failure);
  }
  if (pool.roll_halted) {
    notes.emplace_back(
        "its new settings failed to start, so it keeps to the earlier ones; fix "
        "them, and reload");
  }
  const auto cannot_replace = [](const core::Slot& slot) {
    return slot.failures > 1 && !slot.reason.empty() && has_serving_worker(slot);
  };
  if (pool.spec->recycle.handover && std::ranges::any_of(active_slots(pool), cannot_replace)) {
    notes.emplace_back(
        "its replacements keep failing, and count as its crashes; see its log, and if two copies "
        "cannot run at once, as with a lock file, turn recycle.handover off");
  }
  note_masters(pool, notes);
  if (is_removed(source.core.state(), pool)) notes.emplace_back("it is no longer in the policy");
  // A master has no row of its own to say this in.
  if (pool.spec->profile && !pool.slots.empty() && !has_serving_worker(pool.slots.front())) {
    const core::Worker* master = master_of(pool);
    if (master && !master->status_text.empty()) {
      notes.push_back("its master says: " + master->status_text);
    }
    if (auto why = why_down(source, pool, pool.slots.front())) notes.push_back(std::move(*why));
  }
  return notes;
}

std::string_view state_of(const core::Worker& worker) {
  // The forks of a second master come and go with it.
  if (worker.role == Role::forked && !is_leaving(worker)) {
    const core::Pool& pool = *worker.pool;
    const core::Worker* master =
        owner_of(pool, pool.forks.at(static_cast<std::size_t>(worker.slot)));
    if (master != master_of(pool)) return is_on_trial(*master) ? "starting" : "draining";
  }
  if (is_starting(worker) || (worker.loading && is_steady(worker))) return "starting";
  if (is_serving(worker) && !is_draining(worker)) return "ready";
  if (!is_being_killed(worker)) return "draining";
  return core::is_in<core::Stuck>(worker) ? "stuck" : "killing";
}

std::optional<std::string> reason_of(const ViewSource& source, const core::Worker& worker) {
  const auto cause = pending_cause(worker, source.core.rules(), source.now);
  if (!cause) return std::nullopt;
  return name_of(worker) + " " + cause->message;
}

std::string_view state_of(const core::Helper& helper) {
  if (!helper.process) return helper.recycle ? "waiting" : "exited";
  if (!helper.recycle) return "ready";
  return helper.recycle->killed ? "killing" : "draining";
}

std::optional<std::string> reason_of(const ViewSource& source, const core::Worker& master,
                                     const core::Helper& helper) {
  const auto cause = pending_cause(master, helper, source.core.rules(), source.now);
  if (!cause) return std::nullopt;
  return name_of(master, helper) + " " + cause->message;
}

std::optional<Vacancy> vacancy_of(const ViewSource& source, const core::Pool& pool,
                                  const core::Slot& slot) {
  if (!slot.workers.empty()) return std::nullopt;
  Vacancy vacancy{word_for(slot.state), why_down(source, pool, slot)};
  if (slot.state == SlotState::open) vacancy.state = "waiting";
  if (slot.state == SlotState::finished) vacancy.state = "exited";
  return vacancy;
}

std::optional<Vacancy> vacancy_of(const ViewSource& /*source*/, const core::Pool& /*pool*/,
                                  const core::ForkSlot& slot) {
  if (!slot.workers.empty() || !is_recycling(slot)) return std::nullopt;
  return Vacancy{"waiting", "its master is to fork a successor"};
}

}  // namespace coppice::wire
