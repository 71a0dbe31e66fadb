// Joins the core to the world. Each turn: tell it what happened, save its state, do what it asks.
#pragma once

#include "supervisor/daemon/control/control.h"
#include "supervisor/daemon/control/metrics_endpoint.h"
#include "supervisor/daemon/crew.h"
#include "supervisor/daemon/logbook.h"
#include "supervisor/daemon/manager.h"
#include "supervisor/daemon/startup.h"
#include "supervisor/daemon/state/store.h"
#include "supervisor/daemon/trimmer.h"

namespace coppice::daemon {

class Daemon {
 public:
  Daemon(const Mission& mission, const keeper::Link& link, Inheritance& inherited, Loop& loop,
         logs::Pump& pump);

  // Returns only if it cannot begin.
  Result<> run();

 private:
  void take_over();
  Result<> apply_settings(const SupervisorSpec& settings, const Access& access);
  void turn();
  void announce(core::Report report);
  void on_signal(int signal);
  void take_own_signals();
  void upgrade(ClientId client);
  void finish_if_done();
  [[noreturn]] void leave(std::string_view order);

  Inheritance& inherited_;
  core::Core core_;
  Inbox inbox_;
  Notes notes_;
  Descriptors descriptors_;
  Context context_;
  Store store_;
  Journal journal_;
  Logbook logbook_;
  Manager manager_;
  Crew crew_;
  Observer observer_;
  Reloader reloader_;
  Control control_;
  MetricsEndpoint metrics_;
  os::Fd own_signals_;
  Watch own_signals_watch_;
  Timer deadline_;
  Trimmer trimmer_;
  std::optional<int> exit_status_;
  Instant leave_by_ = never;
};

}  // namespace coppice::daemon
