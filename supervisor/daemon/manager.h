// What we tell systemd, or whatever else gave us a NOTIFY_SOCKET.
#pragma once

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

void tell_manager(const keeper::Link& link, std::string_view message);

class Manager {
 public:
  explicit Manager(const Context& context);

  // After each turn. `run` is ready once it answers, and a wrap once its command is.
  void update();

 private:
  void pet_watchdog();
  void ask_for_time();

  const Context& context_;
  Timer watchdog_;
  bool said_ready_ = false;
  bool said_stopping_ = false;
  Instant asked_until_;
};

}  // namespace coppice::daemon
