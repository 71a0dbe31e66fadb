#include "supervisor/daemon/manager.h"

#include "supervisor/keeper/keeper.h"
#include "supervisor/os/kernel_text.h"

namespace coppice::daemon {

void tell_manager(const keeper::Link& link, std::string_view message) {
  if (!std::getenv("NOTIFY_SOCKET")) return;
  keeper::send_order(link, fmt::format("{}{}", keeper::notify_order, message));
}

Manager::Manager(const Context& context)
    : context_{context}, watchdog_{context.loop, [this] { pet_watchdog(); }} {
  pet_watchdog();
}

// The message passes through the keeper, so it vouches for both processes.
void Manager::pet_watchdog() {
  const char* period = std::getenv("WATCHDOG_USEC");
  const char* pid = std::getenv("WATCHDOG_PID");
  const auto microseconds = os::parse_integer(period ? period : "");
  if (!(microseconds > 0) || (pid && os::parse_integer(pid) != context_.link.keeper_pid)) return;
  tell_manager(context_.link, "WATCHDOG=1");
  watchdog_.set_in(std::min<Duration>(Duration{*microseconds / 3}, 1h));
}

void Manager::update() {
  const core::State& state = context_.state;
  if (!said_ready_ && (!context_.mission.wrap || is_up(state.pools.begin()->second))) {
    said_ready_ = true;
    tell_manager(context_.link, "READY=1");
  }
  if (state.shutting_down && !std::exchange(said_stopping_, true)) {
    tell_manager(context_.link, "STOPPING=1");
  }
}

}  // namespace coppice::daemon
