// Starts workers: a slice of time's worth in each turn, each held at its gate until it is saved.
#pragma once

#include <deque>

#include "supervisor/daemon/workers/accounts.h"
#include "supervisor/daemon/workers/groups.h"
#include "supervisor/daemon/workers/listeners.h"
#include "supervisor/daemon/workers/notify.h"
#include "supervisor/daemon/workers/nursery.h"
#include "supervisor/daemon/workers/output.h"

namespace coppice::daemon {

class Launcher {
 public:
  // What a worker is given before it starts.
  struct Suppliers {
    Accounts& accounts;
    Groups& groups;
    Listeners& listeners;
    NotifySockets& notify;
    Nursery& nursery;
    Output& output;
  };
  using OnSpawned = std::function<void(WorkerId, ProcessId)>;

  Launcher(const Context& context, Suppliers suppliers, OnSpawned on_spawned);

  void enqueue(const Worker& worker);
  void open_gate(WorkerId worker);
  // Its process has ended, so whatever it had to say about its start has been said.
  void conclude(WorkerId worker);
  void release(WorkerId worker);

 private:
  struct Queued {
    WorkerId worker;
    std::shared_ptr<const os::Account> account;
  };
  struct Launching {
    os::Launch launch;
    Watch watch;
  };

  void work();
  Result<> spawn(const Worker& worker, const os::Account& account);
  Result<const os::Sandbox*> sandbox_of(const SandboxSpec& spec);
  void follow(WorkerId worker, bool ended);

  const Context& context_;
  Suppliers suppliers_;
  OnSpawned on_spawned_;
  std::deque<Queued> queue_;
  std::vector<Queued> parked_;  // until a worker has gone, and its port with it
  std::map<WorkerId, Launching> launches_;
  std::optional<std::pair<SandboxSpec, os::Sandbox>> last_sandbox_;
  Chore chore_;
};

}  // namespace coppice::daemon
