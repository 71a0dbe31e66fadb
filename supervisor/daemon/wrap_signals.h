// What a wrap with a policy does with the signals that it gets, and with its command's end.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

void pass_signal_on(const Context& context, int signal);
int wrap_exit_status(const Context& context);

}  // namespace coppice::daemon
