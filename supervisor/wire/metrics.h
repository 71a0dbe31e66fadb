// The status, in Prometheus's text format. docs/monitoring.md lists the series.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace coppice::wire {

// `status` is the result of a status request. A value that it does not know has no series.
std::string render_metrics(const nlohmann::json& status);

}  // namespace coppice::wire
