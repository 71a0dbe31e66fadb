#include "tests/simulation/promises.h"

#include <algorithm>

#include "supervisor/core/model/limits.h"
#include "supervisor/core/model/masters.h"
#include "supervisor/core/model/queries.h"
#include "supervisor/core/workers/last_look.h"

namespace coppice::simulation {
namespace {

using namespace core;

[[noreturn]] void broken(const std::string& subject, std::string_view what) {
  throw BrokenPromise{fmt::format("{} {}", subject, what)};
}

// One that waits for its replacement, or for a turn to start one, borrows that start's deadline.
bool waits_on_a_start(const Worker& worker) {
  return std::ranges::any_of(worker.pool->slots, [&](const Slot& slot) {
    if (slot.index == worker.slot && slot.state == Slot::State::backoff) return true;
    return std::ranges::any_of(slot.workers, [&](const Worker* other) {
      return is_starting(*other) || (other != &worker && other->slot == worker.slot);
    });
  });
}

bool has_endless_wait(const Worker& worker) {
  if (deadline_of(worker) != never) return false;
  if (is_in<Serving, Stuck>(worker)) return false;
  return !is_in<AwaitingReplacement>(worker) || worker.role == Role::forked ||
         !waits_on_a_start(worker);
}

// Each gives the end of the slot's wait, if it is waiting.
std::optional<Instant> end_of_wait(const Pool& pool, const Slot& slot) {
  const bool waits = slot.state == Slot::State::backoff && slot.index < pool.size;
  return waits ? std::optional{slot.until} : std::nullopt;
}

std::optional<Instant> end_of_wait(const Pool& pool, const ForkSlot& slot) {
  const Worker* master = owner_of(pool, slot);
  const bool vacated = slot.workers.empty() || is_steady(*slot.workers.front());
  if (!slot.recycle || !master || is_leaving(*master) || !vacated) return std::nullopt;
  const auto deadline = [](const auto& step) {
    if constexpr (requires { step.deadline; }) return step.deadline;
    return never;
  };
  return std::visit(deadline, slot.recycle->step);
}

void check_slot_deadlines(const Pool& pool, const auto& slots, Instant wakes) {
  for (const auto& slot : slots) {
    const std::optional<Instant> until = end_of_wait(pool, slot);
    if (until && (*until == never || *until < wakes)) {
      broken(name_of(Target{pool.name, slot.index}), "is a slot that waits with no deadline");
    }
  }
}

// Its replacement is ready, or the report says why it could not wait for that.
bool is_explained(const Worker& worker, const Effects& effects) {
  return std::ranges::any_of(effects, [&](const Effect& effect) {
    const auto* report = std::get_if<Report>(&effect);
    return report && report->pool == worker.pool_name && report->slot == worker.slot &&
           (report->event == core::EventKind::ready || report->event == core::EventKind::warning);
  });
}

bool is_replaced(const State& state, const WorkerRecord& recycled) {
  // A master's worker counts until it has gone, since the master need not replace it.
  if (recycled.role == Role::forked) {
    return !state.workers.contains(recycled.id) || is_leaving(state.workers.at(recycled.master));
  }
  const auto found = state.pools.find(recycled.pool_name);
  if (found == state.pools.end() || recycled.slot >= found->second.size) return true;
  const Slot& slot = found->second.slots.at(static_cast<std::size_t>(recycled.slot));
  return !is_wanted(found->second, slot) ||
         (has_serving_worker(slot) &&
          (occupant(slot)->id != recycled.id || !recycle_cause(*occupant(slot))));
}

bool skipped_the_queue(const WorkerRecord& worker) {
  const Cause* cause = recycle_cause(worker);
  return cause && cause->message.ends_with("grows too fast to wait any longer");
}

bool is_over_a_soft_limit(const Worker& worker) {
  const Bytes size = worker.readings.memory.value_or(0);
  return size > soft_limit(worker).value_or(size) || worker.pool->over_since != never ||
         size > worker.memory_max.value_or(2 * size) * 4 / 5;
}

// One at twice its limit does not wait for a recycle that keeps failing, and so not for its gap.
bool passes_a_failing_recycle(const Worker& worker) {
  const Bytes size = worker.readings.memory.value_or(0);
  const auto fails = [&](const Slot& slot) {
    return slot.recycling && is_failing(slot) && occupant(slot) != &worker;
  };
  return size > 2 * soft_limit(worker).value_or(size) &&
         std::ranges::any_of(worker.pool->slots, fails);
}

bool begins_its_recycle(const Step& step, const Worker& worker) {
  const auto before = step.before.workers.find(worker.id);
  return recycle_cause(worker) &&
         (before == step.before.workers.end() || !recycle_cause(before->second));
}

}  // namespace

void check_overlap(const State& state, const Machine& machine) {
  for (const auto& [name, pool] : state.pools) {
    const int surge = master_of(pool) ? 1 : pool.spec->recycle.surge;
    std::vector<int> slots;
    for (const auto& [pid, process] : machine.processes) {
      if (process.role == Role::forked || process.pool != name) continue;
      const Worker* worker = find_worker(state, process.worker);
      const bool is_extra =
          worker && (is_draining(*worker) || is_leaving(*worker) || skipped_the_queue(*worker));
      if (!is_extra || surge == 0) slots.push_back(process.slot);
    }
    std::ranges::sort(slots);
    const auto doubled = std::ssize(std::ranges::unique(slots));
    if (doubled > surge) {
      broken(name, "has more workers than its size and its surge");
    }
  }
}

void check_deadlines(const Step& step) {
  const State& state = step.core.state();
  const Instant wakes = step.core.next_deadline();
  if (wakes <= step.now) broken("the core", "has left a deadline in the past");
  for (const auto& [id, worker] : state.workers) {
    if (deadline_of(worker) < wakes) broken(name_of(worker), "has a deadline that will be missed");
    if (worker.loading && worker.loading->deadline < wakes) {
      broken(name_of(worker), "loads with a deadline that will be missed");
    }
    for (const Helper& helper : worker.helpers) {
      if (helper.recycle && helper.recycle->deadline < wakes && !is_leaving(worker)) {
        broken(name_of(worker), "has a helper with a deadline that will be missed");
      }
    }
    if (has_endless_wait(worker) && !state.shutting_down) {
      broken(name_of(worker), "waits with no deadline");
    }
  }
  if (state.shutting_down) return;
  for (const auto& [name, pool] : state.pools) {
    check_slot_deadlines(pool, pool.slots, wakes);
    check_slot_deadlines(pool, pool.forks, wakes);
  }
}

void check_surges(const Step& step) {
  for (const auto& [id, worker] : step.core.state().workers) {
    if (worker.role != Role::own || !recycle_cause(worker)) continue;
    if (!is_in<Draining, Signalling, Stopping>(worker)) continue;
    const Pool& pool = *worker.pool;
    const auto before = step.before.workers.find(id);
    const bool leaves_now = before != step.before.workers.end() && !is_leaving(before->second);
    const bool by_recycle =
        !worker.exit && pool.slots.at(static_cast<std::size_t>(worker.slot)).recycling;
    if (leaves_now && by_recycle && pool.spec->recycle.surge > 0 && !pool.spec->profile &&
        !is_in<Dumping, Draining>(before->second) && !is_explained(worker, step.effects)) {
      broken(name_of(worker), "was stopped before its replacement was ready");
    }
  }
}

void check_masters(const Step& step) {
  for (const auto& [id, master] : step.core.state().workers) {
    const auto before = step.before.workers.find(id);
    if (master.role != Role::master || before == step.before.workers.end()) continue;
    const Slot& slot = master.pool->slots.front();
    const bool is_sent_off = is_in<AwaitingReplacement>(before->second) && slot.recycling &&
                             is_in<Dumping, Draining, Signalling>(master) && !master.exit;
    if (!is_sent_off || (replacement_of(master) && has_come_up(*replacement_of(master)))) continue;
    const auto explains = [&](const Effect& effect) {
      const auto* report = std::get_if<Report>(&effect);
      return report && report->pool == before->second.pool_name && !report->slot &&
             report->event == core::EventKind::warning;
    };
    if (std::ranges::none_of(step.effects, explains)) {
      broken(name_of(master), "was sent off before its replacement had come up");
    }
  }
}

void check_pacing(const Step& step) {
  for (const auto& [id, worker] : step.core.state().workers) {
    if (!begins_its_recycle(step, worker) || skipped_the_queue(worker)) continue;
    const Pool& pool = *worker.pool;
    const auto saved = step.before.pools.find(pool.name);
    if (saved == step.before.pools.end() || saved->second.record.policy != pool.policy) continue;
    const PoolRecord& before = saved->second.record;
    if (worker.role != Role::master && before.gap_ends != never && step.now < before.gap_ends &&
        !passes_a_failing_recycle(worker)) {
      broken(name_of(worker), "is recycled within recycle.gap of the last");
    }
    const bool is_sound = !worker.fails_checks && !is_over_a_soft_limit(worker);
    const bool waits = pool.canary && pool.canary == before.canary && pool.canary->until != never &&
                       id <= pool.canary->newest_before;
    if (waits && is_sound && worker.role == Role::own && is_stale(worker) && !pool.roll_halted) {
      broken(name_of(worker), "is rolled before the canary has lasted");
    }
  }
}

void check_last_worker(const Step& step) {
  for (const auto& [id, worker] : step.core.state().workers) {
    if (worker.role != Role::own || !begins_its_recycle(step, worker) || !is_leaving(worker) ||
        worker.requested || nears_hard_limit(worker)) {
      continue;
    }
    const Pool& pool = *worker.pool;
    const auto keeps_failing = [&, own = worker.slot](const Slot& slot) {
      return slot.index != own && is_wanted(pool, slot) && slot.failures > 0;
    };
    const auto goes_too = [&, own = id](const Worker* other) {
      return other->id != own && begins_its_recycle(step, *other);
    };
    if (std::ranges::any_of(workers_in(pool), goes_too)) continue;
    if (std::ranges::any_of(pool.slots, keeps_failing) &&
        std::ranges::none_of(pool.slots, has_serving_worker) && !worker.exit) {
      broken(name_of(worker), "was the last that served, and was taken while others kept failing");
    }
  }
}

void check_looks(const Step& step) {
  for (const auto& [id, worker] : step.core.state().workers) {
    // A pass that was put off has not seen the latest readings.
    if (worker.postponed != waits_for_look || worker.pool->settled != step.now) continue;
    if (!is_steady(worker) || !worker.place) continue;
    if (worker.look_until > step.now + longest_wait_for_look) {
      broken(name_of(worker), "waits too long for a look");
    }
    if (worker.place->urgency == Urgency::immediate || worker.place->pressure != Pressure::none ||
        worker.requested || !worker.pool->spec->diagnose) {
      broken(name_of(worker), "waits for a look, though it is to go now");
    }
  }
}

void check_target(const Effect& effect, const SavedState& saved, Machine& machine) {
  const auto subject = [](const auto& about) -> WorkerId {
    if constexpr (requires { about.worker; }) return about.worker;
    return 0;
  };
  const WorkerId id = std::visit(subject, effect);
  if (id == 0) return;
  const Process* process = machine.process_of(id);
  if (std::holds_alternative<Forget>(effect)) {
    if (process) broken(process->pool, "has a live process that is forgotten");
    return;
  }
  if (!saved.workers.contains(id)) broken("an effect", "names a worker that has no record");
  const WorkerRecord& worker = saved.workers.at(id);
  if (std::holds_alternative<Spawn>(effect)) {
    if (process) broken(name_of(worker), "is spawned twice");
    if (worker.role == Role::forked) broken(name_of(worker), "is its master's to start");
    const auto is_master = [&](const auto& entry) {
      return entry.second.role == Role::master && entry.second.pool == worker.pool_name;
    };
    const auto awaits_it = [&](const auto& entry) {
      return entry.second.pool_name == worker.pool_name && is_in<AwaitingReplacement>(entry.second);
    };
    if (std::ranges::any_of(machine.processes, is_master) &&
        std::ranges::none_of(saved.workers, awaits_it)) {
      broken(name_of(worker), "is started beside a master that is not waiting for that");
    }
    if (worker.slot >= saved.pools.at(worker.pool_name).record.size) {
      broken(name_of(worker), "is beyond the size of its pool");
    }
    return;
  }
  if (std::holds_alternative<SignalMaster>(effect) && worker.role != Role::master) {
    broken(name_of(worker), "gets a signal that is meant for a master");
  }
  if (const auto* signal = std::get_if<SignalHelper>(&effect)) {
    const auto helper = std::ranges::find(worker.helpers, signal->helper, &Helper::process);
    if (helper == worker.helpers.end() || !helper->signal || !helper->recycle) {
      broken(name_of(worker), "has a helper signalled that was not saved as being replaced");
    }
  }
  // A kill goes to the whole tree, and so needs no pid.
  if (std::holds_alternative<Kill>(effect) || !process ||
      process->stage == Process::Stage::outlived) {
    return;
  }
  if (worker.process != ProcessId{process->pid}) {
    broken(name_of(worker), "is acted on by a pid that was not saved as its own");
  }
}

void CapacityCheck::check(const Step& step) {
  const State& state = step.core.state();
  std::erase_if(recycled_, [&](const WorkerRecord& each) { return is_replaced(state, each); });
  for (const auto& [id, worker] : state.workers) {
    if (!begins_its_recycle(step, worker) || worker.role == Role::master) continue;
    excuse({worker.pool_name, worker.slot});  // a slot counts once
    if (skipped_the_queue(worker)) {
      if (!is_over_a_soft_limit(worker) && worker.blame.empty()) {
        broken(name_of(worker), "skips the queue in no danger");
      }
      continue;
    }
    recycled_.push_back(worker);
    const bool passes_failing_slots = soft_limit(worker) &&
                                      worker.readings.memory > 2 * *soft_limit(worker) &&
                                      std::ranges::any_of(worker.pool->slots, is_failing);
    if (passes_failing_slots) continue;
    if (std::ranges::count(recycled_, worker.pool_name, &WorkerRecord::pool_name) >
        worker.pool->spec->recycle.parallel) {
      broken(name_of(worker), "is one recycle more than recycle.parallel allows");
    }
  }
}

void CapacityCheck::excuse(const Target& target) {
  std::erase_if(recycled_, [&](const WorkerRecord& each) {
    return each.pool_name == target.pool && target.slot.value_or(each.slot) == each.slot;
  });
}

}  // namespace coppice::simulation
