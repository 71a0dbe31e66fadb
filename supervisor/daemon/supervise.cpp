#include "supervisor/daemon/supervise.h"

#include <malloc.h>

#include <thread>

#include "supervisor/daemon/daemon.h"
#include "supervisor/keeper/keeper.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/host/threads.h"

namespace coppice::daemon {
namespace {

// Returns only if it cannot begin.
Result<> run_daemon(const Invocation& invocation, const keeper::Link& link) {
  ::mallopt(M_ARENA_MAX, 1);  // our few threads would each keep an arena's worth of pages
  std::signal(SIGPIPE, SIG_IGN);
  os::enable_threads();
  os::keep_code_resident();
  StartupState startup = TRY(load_startup_state(invocation, link));
  Loop loop = TRY(Loop::open());
  // The events are what a watch is run for.
  const int log = invocation.is_watch() ? STDOUT_FILENO : STDERR_FILENO;
  const std::unique_ptr<logs::Pump> pump = TRY(logs::Pump::start(STDOUT_FILENO, log));
  Result<> refusal = Daemon{invocation, link, startup, loop, *pump}.run();
  if (startup.snapshot.state.workers.empty()) std::ignore = startup.cgroups->dismantle();
  return refusal;
}

bool is_shortage(const Error& error) {
  const int code = error.os_code;
  return code == EAGAIN || code == EMFILE || code == ENFILE || code == ENOMEM;
}

}  // namespace

Result<int> supervise(const Invocation& invocation) {
  const auto daemon = [&](const keeper::Link& link) {
    const bool first = link.restarts == 0 && !link.upgraded;
    const Error error = run_daemon(invocation, link).error();
    const int status = invocation.report_error(error);
    if (!first && is_shortage(error)) {
      // The keeper gives up on daemons that keep failing, but not on those that are killed.
      std::this_thread::sleep_for(250ms);
      std::raise(SIGKILL);
    }
    // Only the first daemon ends the keeper. A later one that fails is retried, as after a crash.
    if (first) keeper::send_order(link, keeper::order_to_end({Exit::Kind::exited, status}));
  };
  return keeper::run_keeper(
      daemon, invocation.is_init() ? std::optional{invocation.wrap->wrapping} : std::nullopt);
}

}  // namespace coppice::daemon
