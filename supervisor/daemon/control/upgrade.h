// The two ends of `coppice upgrade`: vetting the installed binary, and answering from it.
#pragma once

#include "supervisor/daemon/hooks/errands.h"

namespace coppice::daemon {

// Runs it on the snapshot, and passes only if it says that it can take over.
void vet_installed_binary(const Context& context, Errands& errands, std::string snapshot,
                          const std::function<void(Result<>)>& done);

// Keeps the connection for the next daemon to answer.
void defer_upgrade_reply(const Context& context, os::Fd connection);
void answer_upgrade(const Context& context);

}  // namespace coppice::daemon
