// The loop that keeps top's screen up to date.
#pragma once

#include "supervisor/cli/client/connection.h"
#include "supervisor/cli/top/model.h"

namespace coppice::cli::top {

Request status_request(const std::optional<std::string>& target);
// Until the operator quits. It never waits for the supervisor, so keys work whatever that is doing.
Result<> run_live(const std::string& socket, const std::optional<std::string>& target,
                  Duration interval, Model model);

}  // namespace coppice::cli::top
