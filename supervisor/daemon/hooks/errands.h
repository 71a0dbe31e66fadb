// Short commands with a deadline: hooks and probes. Each has its own group, and leaves nothing.
#pragma once

#include "supervisor/daemon/notices.h"
#include "supervisor/daemon/workers/accounts.h"
#include "supervisor/daemon/workers/groups.h"
#include "supervisor/daemon/workers/nursery.h"

namespace coppice::daemon {

struct Errand {
  std::shared_ptr<const PoolSpec> spec;  // whose user, folder and environment it gets
  Argv command;
  int slot = 0;
  Environment env;
  std::string input;
  bool logged = false;  // its output joins the pool's log, and is not thrown away
  int output = -1;      // or goes here
  Duration timeout{};
  std::function<void(Result<>)> done;
};

class Errands {
 public:
  Errands(const Context& context, Accounts& accounts, Groups& groups, Notices& notices,
          Nursery& nursery)
      : context_{context},
        accounts_{accounts},
        groups_{groups},
        notices_{notices},
        nursery_{nursery} {}

  // `done` is never called from within this.
  void run(Errand errand);

 private:
  using ErrandId = std::uint64_t;
  struct Running {
    Errand errand;
    Timer timer;
    Result<> outcome;  // if the timer ends it
    std::optional<os::Child> child;
    os::Fd pipe;
  };

  Result<> spawn(ErrandId id, const os::Account& account);
  void finish(ErrandId id, Result<> outcome);

  const Context& context_;
  Accounts& accounts_;
  Groups& groups_;
  Notices& notices_;
  Nursery& nursery_;
  std::map<ErrandId, Running> running_;
  // From the clock, so that it is unlike any worker's id, and any of an earlier daemon's.
  ErrandId newest_ = static_cast<ErrandId>(os::now().time_since_epoch().count()) | ErrandId{1}
                                                                                       << 62;
};

}  // namespace coppice::daemon
