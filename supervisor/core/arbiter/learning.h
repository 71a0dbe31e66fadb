// What a pool learns from its workers: their usual size, where they level off, and whether growth
// that was recycled on a forecast would have gone on.
#pragma once

#include "supervisor/core/arbiter/candidate.h"
#include "supervisor/core/model/events.h"
#include "supervisor/core/workers/machine.h"

namespace coppice::core {

// Takes in the latest sample of a worker that serves.
void learn_from(const Transaction& tx, Worker& worker, bool history_grew);
// Takes in a recycle that begins.
void learn_from(const Transaction& tx, const Candidate& candidate);

// A replacement that grows as its predecessor did is left to run on, and those behind it wait.
void choose_for_trial(const Transaction& tx, const Candidate& candidate);
std::optional<Obstacle> trial_obstacle(const State& state, const Candidate& candidate);

void handle(const Transaction& tx, Worker& worker, const ReleaseSeen& event);
void handle(const Transaction& tx, const Remembered& event);

// For `explain`, as sentences.
std::vector<std::string> lessons_of(const State& state, const Pool& pool);

}  // namespace coppice::core
