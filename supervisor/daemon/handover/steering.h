// While a pool's workers start or leave, sends its ports' new connections to those that stay.
// Between recycles nothing is attached, and the kernel spreads them as it does by itself.
#pragma once

#include "supervisor/daemon/base/inbox.h"
#include "supervisor/daemon/handover/listener_order.h"

namespace coppice::daemon {

class Steering {
 public:
  Steering(const core::State& state, Loop& loop, Inbox& inbox)
      : state_{state}, loop_{loop}, inbox_{inbox} {}

  // The listener is this worker's. It takes effect at the next update().
  void add(WorkerId worker, const core::Listener& listener);
  bool knows(std::uint64_t inode) const { return members_.contains(inode); }
  void update();
  // Whether another listener could join this address.
  Result<> check_shared(const Address& address);
  // For the listener of a worker that drains: whether others get its address's connections.
  bool avoids(std::uint64_t inode, const Address& address) const;

 private:
  struct Member {
    WorkerId worker = 0;
    core::Listener listener;
  };
  struct Port {
    uid_t owner = 0;
    ListenerOrder order;
    std::optional<std::vector<int>> steered_to;  // missing: an earlier daemon may have set any
    Result<> outcome;
  };

  ListenerOrder saved_order(const Address& address, const std::map<Address, Inodes>& open) const;
  std::vector<int> choose(const Port& port) const;
  void save() const;

  const core::State& state_;
  Loop& loop_;
  Inbox& inbox_;
  std::map<std::uint64_t, Member> members_;
  std::map<Address, Port> ports_;
  Timer timer_{loop_, [this] { update(); }};
};

}  // namespace coppice::daemon
