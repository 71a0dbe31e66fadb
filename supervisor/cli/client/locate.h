// Finds the control socket that a command line means.
#pragma once

#include <string>

#include "supervisor/base/error.h"
#include "supervisor/cli/arguments/command.h"

namespace coppice::cli {

// --socket, else that of -c FILE, else $COPPICE_SOCKET, else that of the default policy.
Result<std::string> locate_socket(const Arguments& arguments);

// The socket that this text of a policy file sets, or `otherwise`. Mistakes on other lines do not
// matter: whoever has just broken the file still needs `status`, and the verdict of `reload`.
Result<std::string> socket_in_policy(std::string_view text, const std::string& path,
                                     const std::string& otherwise);
// A watch leaves the default socket to a supervisor that may be started later.
std::string watch_socket(int pid);

}  // namespace coppice::cli
