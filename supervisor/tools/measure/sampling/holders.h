// Breaks a job's memory down by command line.
#pragma once

#include <span>
#include <vector>

#include "supervisor/tools/measure/measurement.h"

namespace coppice::measure {

// Largest first.
std::vector<Holder> holders_among(std::span<const int> pids, int first_pid);

// The part of the job's `memory` that these holders of `pids` can explain. A process that is
// exiting shows none of its memory, though its cgroup still counts it.
Bytes explained_by(std::span<const Holder> holders, std::span<const int> pids, Bytes memory);

}  // namespace coppice::measure
