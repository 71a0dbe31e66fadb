// Runs short commands with a deadline, such as hooks and probes. Each has its own group, which is
// killed when the command ends.
#pragma once

#include "supervisor/daemon/processes/accounts.h"
#include "supervisor/daemon/processes/groups.h"
#include "supervisor/daemon/processes/keeper_events.h"
#include "supervisor/daemon/processes/process_factory.h"
#include "supervisor/logs/pump.h"
#include "supervisor/os/cgroups/cgroups.h"

namespace coppice::daemon {

struct HelperCommand {
  std::shared_ptr<const PoolSpec> spec;  // whose user, folder and environment it gets
  Argv command;
  int slot = 0;
  Environment env;
  std::string input;
  bool logged = false;  // its output joins the pool's log
  int output = -1;      // if not, it goes here, or nowhere
  Duration timeout{};
  std::function<void(Result<>)> done;
};

// Fails, with the cause, unless the program ran and exited with 0.
Result<> outcome_of(const std::string& program, os::Launch& launch, Exit exit);

class HelperCommands {
 public:
  struct Deps {
    Loop& loop;
    os::Cgroups& cgroups;
    logs::Pump& pump;
    Accounts& accounts;
    Groups& groups;
    ProcessFactory& factory;
    KeeperEvents& keeper_events;
  };

  explicit HelperCommands(Deps deps) : deps_{deps} {}

  // `done` is never called from within this.
  void run(HelperCommand helper);

 private:
  using HelperId = std::uint64_t;
  struct Running {
    HelperCommand helper;
    Timer timer;
    Result<> outcome;  // if the timer ends it
    std::optional<os::Child> child;
    os::Fd pipe;
  };

  Result<> spawn(HelperId id, const os::Account& account);
  void finish(HelperId id, Result<> outcome);

  Deps deps_;
  std::map<HelperId, Running> running_;
  // A helper's id names its log source and its cgroup. This bit keeps it from being a worker's id,
  // and counting from the clock keeps it from being one that an earlier daemon used.
  static constexpr HelperId id_flag = HelperId{1} << 62;
  HelperId newest_ = id_flag | static_cast<HelperId>(os::now().time_since_epoch().count());
};

}  // namespace coppice::daemon
