// The status, in Prometheus's text format. docs/monitoring.md lists the series.
#pragma once

#include <string>

#include "supervisor/wire/status.h"

namespace coppice::wire {

// A value that is not known has no series.
std::string render_metrics(const Status& status);

}  // namespace coppice::wire
