#include "supervisor/core/arbiter/learning.h"

#include "supervisor/core/model/limits.h"

namespace coppice::core {
namespace {

using Evidence = Experience::Growth;

bool runs_current_release(const Worker& worker) {
  const WorkerId launched = worker.role == Role::forked ? worker.master : worker.id;
  return experience_for(worker) && launched >= worker.pool->experience.first_worker;
}

Experience& edit_experience(const Transaction& tx, Pool& pool) {
  tx.state.unsaved.experience = true;
  return tx.edit(pool).experience;
}

// A worker that is on its way out may be draining or dumping.
bool teaches(const Worker& worker) {
  return runs_current_release(worker) && is_steady(worker) && !worker.loading &&
         worker.readings.memory;
}

const Worker* worker_on_trial(const State& state, const Pool& pool) {
  const Worker* worker = find_worker(state, pool.experience.on_trial);
  return worker && is_steady(*worker) ? worker : nullptr;
}

// It comes after the worker that raised the suspicion, and has a graceful limit to run on to.
bool is_in_doubt(const Candidate& candidate) {
  const Worker& worker = *candidate.worker;
  const Pool& pool = *worker.pool;
  return candidate.urgency == Urgency::forecast && candidate.pressure == Pressure::none &&
         runs_current_release(worker) && pool.experience.growth == Evidence::suspected &&
         worker.id > pool.experience.suspected_after &&
         (soft_limit(worker) || (!worker.memory_max && pool_soft_limit(pool)));
}

Bytes graceful_limit(const Worker& worker) {
  return soft_limit(worker).value_or(pool_soft_limit(*worker.pool).value_or(0));
}

// A cache that did not fit under the old limit may level off under a higher one.
void doubt_if_limit_rose(const Transaction& tx, const Worker& worker) {
  const Experience& known = worker.pool->experience;
  if (known.growth != Evidence::proven || graceful_limit(worker) <= known.proven_up_to * 11 / 10) {
    return;
  }
  Experience& experience = edit_experience(tx, *worker.pool);
  experience.growth = Evidence::suspected;
  experience.suspected_after = 0;
}

// A daemon that starts later finds it in the history.
Bytes size_when_warm(const Worker& worker, const History& history) {
  const Instant warm = worker.ready + worker.pool->needs.warmup;
  Bytes size = *worker.readings.memory;
  for (const History::Point& point : history.points()) {
    if (point.from >= warm) size = std::min(size, point.high);
  }
  return size;
}

void learn_plateau(const Transaction& tx, Worker& worker, const History& history) {
  Pool& pool = *worker.pool;
  // The search is the costly part, and a worker spends most of its life where it came to rest.
  if (*worker.readings.memory < worker.lessons.plateau * 21 / 20) return;
  std::optional<Plateau> plateau = find_plateau(
      history, {worker.ready, pool.needs.warmup, pool.needs.histories.at(Measure::memory)});
  if (!plateau || plateau->floor < worker.lessons.plateau * 21 / 20 + 1) return;
  worker.lessons.plateau = plateau->floor;
  plateau->worker = worker.id;
  Experience& experience = edit_experience(tx, pool);
  experience.add(*plateau);
  if (experience.on_trial != worker.id || !plateau->grew || is_seen_to_grow(worker)) return;
  experience.growth = Evidence::unseen;
  experience.on_trial = 0;
  tx.unsettle_slots(pool);
  tx.report(worker, {.event = EventKind::warning,
                     .message = fmt::format("has levelled off at {}, so growth up to there is now "
                                            "taken for warm-up",
                                            format_bytes(plateau->floor))});
}

}  // namespace

void learn_from(const Transaction& tx, Worker& worker, bool history_grew) {
  if (!teaches(worker) || tx.now < worker.ready + worker.pool->needs.warmup) return;
  doubt_if_limit_rose(tx, worker);
  const auto history = worker.histories.find(Measure::memory);
  if (history == worker.histories.end()) return;
  // One that was attached late may have been leaking for weeks.
  const Needs& needs = worker.pool->needs;
  const Instant in_time = worker.ready + needs.warmup + needs.histories.at(Measure::memory);
  if (is_attached(worker) && history->second.points().front().from > in_time) return;
  if (!std::exchange(worker.lessons.warmed, true)) {
    edit_experience(tx, *worker.pool).add_warmed(size_when_warm(worker, history->second));
  }
  if (history_grew) learn_plateau(tx, worker, history->second);
}

void learn_from(const Transaction& tx, const Candidate& candidate) {
  const Worker& worker = *candidate.worker;
  const Evidence known = worker.pool->experience.growth;
  if (!runs_current_release(worker) || !is_seen_to_grow(worker) || known == Evidence::proven)
    return;
  const bool met_limit = candidate.is_over_soft_limit() ||
                         candidate.source == Candidate::Source::pool_limit ||
                         candidate.source == Candidate::Source::host;
  if (!met_limit && (candidate.urgency != Urgency::forecast || known != Evidence::unseen)) return;
  Experience& experience = edit_experience(tx, *worker.pool);
  experience.growth = met_limit ? Evidence::proven : Evidence::suspected;
  experience.proven_up_to = met_limit ? graceful_limit(worker) : 0;
  experience.suspected_after = tx.state.newest_worker;
  experience.on_trial = 0;
  tx.unsettle_slots(*worker.pool);
}

void choose_for_trial(const Transaction& tx, const Candidate& candidate) {
  const Worker& worker = *candidate.worker;
  if (!is_in_doubt(candidate) || worker_on_trial(tx.state, *worker.pool)) return;
  edit_experience(tx, *worker.pool).on_trial = worker.id;
  tx.report(worker,
            {.event = EventKind::warning,
             .message = "grows as an earlier worker did, and is left to run on towards its limit, "
                        "to find out whether that is a leak or a cache that fills"});
}

std::optional<Obstacle> trial_obstacle(const State& state, const Candidate& candidate) {
  const Worker& worker = *candidate.worker;
  // Its verdict may be older than the lesson.
  const std::optional<Plateau> plateau = worker.pool->experience.warm_up(worker.id);
  if (candidate.urgency == Urgency::forecast && candidate.pressure == Pressure::none &&
      runs_current_release(worker) && plateau && worker.readings.memory <= plateau->floor) {
    return Obstacle{"another worker has grown as far, and levelled off"};
  }
  const Worker* tried = worker_on_trial(state, *worker.pool);
  if (!tried || !is_in_doubt(candidate)) return std::nullopt;
  if (tried == &worker) return Obstacle{"it is left to run on, to find out whether it levels off"};
  // Those that keep up with it go as usual, or all would reach the limit together.
  const bool is_behind = would_free(worker) < would_free(*tried) * 9 / 10;
  if (!is_behind && tried->due_since != never) return std::nullopt;
  return Obstacle{"a larger worker is left to run on, to find out whether this growth levels off"};
}

void handle(const Transaction& tx, Worker& worker, const ReleaseSeen& event) {
  const Experience& known = worker.pool->experience;
  if (known.release == event.release || worker.id < known.first_worker) return;
  Experience& experience = edit_experience(tx, *worker.pool);
  if (!experience.release.empty()) experience = {.first_worker = worker.id};
  experience.release = event.release;
}

// The workers that it names were another supervisor's, whose ids have begun again.
void handle(const Transaction& tx, const Remembered& event) {
  const auto found = tx.state.pools.find(event.pool);
  if (found == tx.state.pools.end() || found->second.experience != Experience{}) return;
  Experience& experience = tx.edit(found->second).experience = event.experience;
  experience.first_worker = experience.suspected_after = experience.on_trial = 0;
  for (Plateau& plateau : experience.plateaus) plateau.worker = 0;
}

std::vector<std::string> lessons_of(const State& state, const Pool& pool) {
  const Experience& experience = pool.experience;
  std::vector<std::string> lessons;
  if (const std::optional<Bytes> usual = experience.usual_size()) {
    lessons.push_back(
        fmt::format("A worker's usual size is {} once warmed up{}.", format_bytes(*usual),
                    experience.plateaus.empty() ? ", but none has levelled off yet" : ""));
  }
  if (const std::optional<Plateau> plateau = experience.warm_up()) {
    lessons.push_back(
        fmt::format("Workers level off at {} after about {}, and growth up to there is warm-up.",
                    format_bytes(plateau->floor), in_words(plateau->age)));
  }
  if (experience.growth == Evidence::proven) {
    lessons.emplace_back("A worker has grown all the way to its limit, so forecasts are acted on.");
  } else if (const Worker* tried = worker_on_trial(state, pool)) {
    lessons.push_back(name_of(*tried) + " is left to run on, to find out whether it levels off.");
  } else if (experience.growth == Evidence::suspected) {
    lessons.emplace_back(
        "A worker was recycled on a forecast. If a later one grows too, it is left to run on.");
  }
  return lessons;
}

}  // namespace coppice::core
