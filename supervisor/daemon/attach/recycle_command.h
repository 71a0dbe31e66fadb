// Runs an attached pool's recycle.command. Unlike a hook it has no group that is killed afterwards,
// since what it leaves running may be the service.
#pragma once

#include "supervisor/daemon/processes/accounts.h"
#include "supervisor/daemon/processes/keeper_events.h"
#include "supervisor/daemon/processes/process_factory.h"

namespace coppice::daemon {

class RecycleCommands {
 public:
  struct Deps {
    Loop& loop;
    Inbox& inbox;
    Accounts& accounts;
    ProcessFactory& factory;
    KeeperEvents& keeper_events;
  };

  explicit RecycleCommands(Deps deps) : deps_{deps} {}

  void run(const std::shared_ptr<const PoolSpec>& spec);

 private:
  struct Running {
    os::Child child;
    Timer patience;
  };

  Result<> spawn(const std::shared_ptr<const PoolSpec>& spec, const os::Account& account);
  void finish(const PoolSpec& spec, const Result<>& outcome);

  Deps deps_;
  std::map<std::string, Running> running_;  // by pool
};

}  // namespace coppice::daemon
