// Joins the core to the world. Each turn: tell it what happened, save its state, do what it asks.
#pragma once

#include <malloc.h>

#include "plugins/rules/catalog.h"
#include "supervisor/daemon/attach/recycle_command.h"
#include "supervisor/daemon/attach/service_watch.h"
#include "supervisor/daemon/control/control.h"
#include "supervisor/daemon/control/metrics_endpoint.h"
#include "supervisor/daemon/exits/leftovers.h"
#include "supervisor/daemon/exits/oom_watcher.h"
#include "supervisor/daemon/handover/drainer.h"
#include "supervisor/daemon/handover/handover.h"
#include "supervisor/daemon/handover/listen_wait.h"
#include "supervisor/daemon/handover/port_notice.h"
#include "supervisor/daemon/hooks/alerts.h"
#include "supervisor/daemon/launch/heap_check.h"
#include "supervisor/daemon/launch/launcher.h"
#include "supervisor/daemon/launch/release_check.h"
#include "supervisor/daemon/logger.h"
#include "supervisor/daemon/looks/unasked.h"
#include "supervisor/daemon/masters/helper_watch.h"
#include "supervisor/daemon/masters/idle_wait.h"
#include "supervisor/daemon/masters/orphans.h"
#include "supervisor/daemon/masters/queue_pauses.h"
#include "supervisor/daemon/masters/ready_watch.h"
#include "supervisor/daemon/notify/service_manager.h"
#include "supervisor/daemon/probes/accept_watch.h"
#include "supervisor/daemon/probes/failed_starts.h"
#include "supervisor/daemon/probes/prober.h"
#include "supervisor/daemon/processes/tracers.h"
#include "supervisor/daemon/startup.h"
#include "supervisor/daemon/state/snapshot_store.h"
#include "supervisor/os/cgroups/cgroups.h"

namespace coppice::daemon {

class Daemon {
 public:
  Daemon(const Invocation& invocation, const keeper::Link& link, StartupState& startup, Loop& loop,
         logs::Pump& pump)
      : invocation_{invocation}, link_{link}, startup_{startup}, loop_{loop}, pump_{pump} {}

  // Returns only if it cannot begin.
  Result<> run();

 private:
  void take_over();
  void resume_workers(bool new_supervisor);
  Result<> apply_settings(const SupervisorSpec& settings, const Access& access,
                          os::Fd metrics_socket);
  void turn();
  void announce(core::Report report);
  void before_exit(const Worker& worker, Exit exit);
  void on_orphan_exit(int pid);
  void on_signal(int signal);
  void take_own_signals();
  void upgrade(ClientId client);
  void hand_over(ClientId client);
  void finish_if_done();
  [[noreturn]] void leave(std::string_view order);

  // These are in effects.cpp.
  void perform(const core::Spawn& effect);
  void perform(const core::Release& effect);
  void perform(const core::Track& effect);
  void perform(const core::Attach& effect);
  void perform(const core::RunCommand& effect);
  void perform(const core::AskToStop& effect);
  void perform(const core::SignalMaster& effect);
  void perform(const core::SignalHelper& effect);
  void perform(const core::Kill& effect);
  void perform(const core::RunRecycleHook& effect);
  void perform(const core::RunDumpHook& effect);
  void perform(const core::TakeLastLook& effect);
  void perform(const core::Drain& effect);
  void perform(const core::Forget& effect);
  void perform(const core::Configure& effect);
  void perform(const core::DropPool& effect);
  // Takes the samples that a report calls for, and adds to it what the core does not know.
  void on_report(core::Report& report);
  // Shows a sample or an OOM kill, once the core has it, to the incidents and the unasked looks.
  void after_step(const core::WorkerEvent& event);
  // Begins to sample and probe a worker, and to look for its forks if it is a master.
  void observe(const Worker& worker);

  const Invocation& invocation_;
  const keeper::Link& link_;
  StartupState& startup_;
  Loop& loop_;
  logs::Pump& pump_;
  wire::DaemonRecord& daemon_record_ = startup_.snapshot.daemon_record;
  const bool is_wrap_ = invocation_.wrap.has_value();

  core::Core core_{rules::catalog()};
  const core::State& state_ = core_.state();
  AttachedGroups cgroups_{state_, *startup_.cgroups, link_.keeper_pid};
  Inbox inbox_;
  Warnings warnings_{inbox_};
  Descriptors descriptors_{daemon_record_.descriptors};
  StateFolder state_folder_{{loop_, warnings_, descriptors_, daemon_record_},
                            is_wrap_ ? "" : startup_.settings.state_dir,
                            [this] {
                              store_.rewrite_at_next_save();
                              journal_.write();
                              experience_file_.write_soon();
                            }};
  SocketFiles socket_files_{loop_};
  SnapshotStore store_{
      {link_, state_, loop_, warnings_, descriptors_, daemon_record_, state_folder_},
      startup_.snapshot.generation};
  Journal journal_{loop_, inbox_, warnings_, state_folder_};
  ExperienceFile experience_file_{state_, loop_, state_folder_};
  Logger logger_{state_, pump_, invocation_};
  ServiceManager service_manager_{link_, state_, loop_, invocation_.is_init()};

  // Each part is given what it uses. It reaches one that is declared later only by a callback.
  Accounts accounts_{loop_, inbox_};
  Groups groups_{state_, loop_, warnings_, cgroups_};
  ProcessFactory factory_{invocation_, link_, cgroups_};
  KeeperEvents keeper_events_{link_, loop_, inbox_, [this](int signal) { on_signal(signal); },
                              [this](int pid) { on_orphan_exit(pid); }};
  HelperCommands helpers_{{loop_, cgroups_, pump_, accounts_, groups_, factory_, keeper_events_}};
  Tracers tracers_{link_, loop_, keeper_events_};
  TracingCheck tracing_check_{state_, loop_, warnings_, accounts_, link_.keeper_pid};
  Output output_{{state_, loop_, inbox_, descriptors_, pump_, is_wrap_},
                 [this](const logs::Line& line) { control_.publish(line); }};
  OomWatcher oom_{state_, loop_, inbox_, cgroups_};
  Leftovers leftovers_{state_, loop_, inbox_, cgroups_};
  ExitWatcher exits_{{link_, state_, loop_, inbox_, cgroups_, keeper_events_, output_},
                     std::bind_front(&Daemon::before_exit, this)};
  NotifySockets notify_{
      {link_, state_, loop_, inbox_, descriptors_, cgroups_, exits_, socket_files_, is_wrap_}};
  Listeners listeners_{state_, inbox_, descriptors_, socket_files_, link_.keeper_pid};
  Launcher launcher_{
      {state_, loop_, inbox_, accounts_, groups_, factory_, output_, exits_, notify_, listeners_}};
  Steering steering_{state_, loop_, inbox_};
  ListenWait listen_wait_{state_, loop_, inbox_, cgroups_, steering_};
  Handover handover_{{state_, loop_, inbox_, cgroups_, tracers_, tracing_check_, steering_,
                      [this](WorkerId worker) { launcher_.open_gate(worker); },
                      [this](WorkerId worker) { listen_wait_.look_now(worker); }}};
  Drainer drainer_{{state_, loop_, inbox_, cgroups_, tracers_, tracing_check_, steering_}};
  PortNotice port_notice_{state_, loop_, inbox_, cgroups_, is_wrap_};
  Sampler sampler_{state_, loop_, inbox_, warnings_, cgroups_};
  Prober prober_{state_, loop_, inbox_, warnings_, cgroups_, helpers_};
  AcceptWatch accept_watch_{state_, loop_, warnings_, descriptors_};
  FailedStarts failed_starts_{state_, loop_, inbox_, warnings_, pump_};
  HeapCheck heap_check_{state_, loop_, warnings_, cgroups_};
  ReleaseCheck release_check_{loop_, inbox_};
  ServiceWatch services_{state_, loop_, inbox_, cgroups_, link_.keeper_pid};
  RecycleCommands commands_{{loop_, inbox_, accounts_, factory_, keeper_events_}};
  ForkTracker forks_{{state_, loop_, inbox_, warnings_, cgroups_, groups_, exits_, is_wrap_}};
  ReadyWatch ready_watch_{state_, loop_, inbox_};
  HelperWatch helper_watch_{state_, loop_, inbox_};
  Orphans orphans_{state_, loop_, inbox_, cgroups_};
  IdleWait idle_{state_, loop_, inbox_, warnings_, forks_};
  QueuePauses queue_pauses_{{state_, loop_, inbox_, tracers_, tracing_check_, forks_, idle_}};
  Hooks hooks_{state_, inbox_, helpers_, is_wrap_};
  Alerts alerts_{state_, core_.rules(), loop_, pump_, hooks_};
  Capture capture_{state_, loop_, cgroups_, hooks_, !is_wrap_};
  Incidents incidents_{state_, core_.rules(), inbox_, state_folder_};
  Looks looks_{{link_, state_, loop_, cgroups_, keeper_events_}};
  UnaskedLooks unasked_{{state_, core_.rules(), loop_, inbox_, looks_, incidents_}};
  OnDemandLooks on_demand_{state_, loop_, looks_, incidents_};

  QueryHandler queries_{{link_, core_, warnings_, cgroups_, pump_, journal_, incidents_, loop_}};
  Reloader reloader_{{invocation_, link_, state_, core_.rules(), loop_, inbox_, daemon_record_,
                      accounts_, listeners_, sampler_, socket_files_},
                     std::bind_front(&Daemon::apply_settings, this)};
  Control control_{{state_, loop_, inbox_, warnings_, descriptors_, pump_, capture_, on_demand_,
                    queries_, reloader_, socket_files_},
                   [this](ClientId client) { upgrade(client); }};
  MetricsEndpoint metrics_{loop_, descriptors_, queries_, socket_files_, warnings_};

  os::Fd own_signals_;
  Watch own_signals_watch_;
  Timer deadline_{loop_, [] {}};  // only wakes the loop
  // Without this, one burst of work would set the daemon's size for good.
  Timer trim_heap_{loop_, [] { ::malloc_trim(0); }};
  std::optional<int> exit_status_;
  Instant leave_by_ = never;
};

}  // namespace coppice::daemon
