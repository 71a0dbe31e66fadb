// The loop of `top`. It never waits for the supervisor, so keys work whatever that is doing.
#pragma once

#include "supervisor/cli/client/client.h"
#include "supervisor/cli/top/model.h"

namespace coppice::cli::top {

Request status_request(const std::optional<std::string>& target);

// Returns when the operator leaves.
Result<> run_live(const std::string& socket, const std::optional<std::string>& target,
                  Duration interval, Model model);

}  // namespace coppice::cli::top
