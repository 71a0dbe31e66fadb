#include "supervisor/daemon/handover/steering.h"

#include <algorithm>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/net/reuse_port.h"
#include "supervisor/os/net/socket_table.h"

namespace coppice::daemon {
namespace {

// A worker may close its listener well before it exits, and nothing tells us of that.
constexpr Duration steering_check_interval = 50ms;

bool is_changing(const Pool& pool) {
  return std::ranges::any_of(active_slots(pool), [](const core::Slot& slot) {
    return slot.workers.size() > 1 || (!slot.workers.empty() && !is_steady(*slot.workers.front()));
  });
}

}  // namespace

void Steering::add(WorkerId worker, const core::Listener& listener) {
  Member& member = members_.try_emplace(listener.inode, Member{worker, listener}).first->second;
  member.listener.from_start = member.listener.from_start || listener.from_start;
}

void Steering::update() {
  std::erase_if(members_,
                [&](const auto& each) { return !find_worker(state_, each.second.worker); });
  if (members_.empty()) return ports_.clear();
  if (os::out_of_descriptors()) return timer_.set_in(steering_check_interval);

  const std::vector<os::SocketRow> listeners = os::read_tcp_listeners();
  std::map<Address, Inodes> open;
  for (const os::SocketRow& row : listeners) {
    open[row.local].insert(row.inode);
    if (!knows(row.inode)) continue;
    ports_[row.local].owner = row.owner;
    members_.at(row.inode).listener.port = row.local.port;
  }
  std::erase_if(ports_, [&](const auto& entry) { return !open.contains(entry.first); });
  for (auto& [address, port] : ports_) {
    if (port.order.empty()) {
      port.order = saved_order(address, open);
      if (port.order.empty() && open.at(address).size() == 1) port.steered_to.emplace();
    }
    follow_listeners(port.order, open.at(address));
    const std::vector<int> chosen = choose(port);
    if (!chosen.empty()) timer_.set_no_later_than(os::now() + steering_check_interval);
    if (std::exchange(port.steered_to, chosen) == chosen) continue;
    port.outcome = os::steer_connections(address, port.owner, chosen);
  }
  save();
}

// What an earlier daemon knew. Those whose index it did not know count too, and those that have
// closed since, as their number says which of the others can have moved.
ListenerOrder Steering::saved_order(const Address& address,
                                    const std::map<Address, Inodes>& open) const {
  ListenerOrder order;
  for (const auto& [inode, member] : members_) {
    const auto& saved = find_worker(state_, member.worker)->listeners;
    const auto found = std::ranges::find(saved, inode, &core::Listener::inode);
    if (found == saved.end() || found->port != address.port) continue;
    const bool is_elsewhere = std::ranges::any_of(open, [&](const auto& each) {
      return each.first != address && each.second.contains(found->inode);
    });
    if (!is_elsewhere) order[inode] = found->index;
  }
  return order;
}

// Empty when there is nothing to choose, or nobody to prefer.
std::vector<int> Steering::choose(const Port& port) const {
  Inodes wanted;
  const Pool* pool = nullptr;
  for (const auto& [inode, index] : port.order) {
    if (!knows(inode)) continue;
    const Worker& worker = *find_worker(state_, members_.at(inode).worker);
    pool = worker.pool;
    if (takes_connections(worker)) wanted.insert(inode);
  }
  return pool && is_changing(*pool) ? indexes_of(port.order, wanted) : std::vector<int>{};
}

void Steering::save() const {
  std::map<WorkerId, std::vector<core::Listener>> lists;
  for (const auto& [inode, member] : members_) lists[member.worker];
  for (const auto& [address, port] : ports_) {
    for (const auto& [inode, index] : port.order) {
      if (!knows(inode)) continue;
      const Member& member = members_.at(inode);
      lists[member.worker].emplace_back(member.listener).index = index;
    }
  }
  for (auto& [id, list] : lists) {
    if (find_worker(state_, id)->listeners == list) continue;
    inbox_.post(core::ListenersChanged{id, std::move(list)});
  }
}

Result<> Steering::check_shared(const Address& address) {
  const auto found = ports_.find(address);
  if (found == ports_.end()) return {};
  Port& port = found->second;
  if (!port.outcome || port.steered_to->empty()) {
    port.outcome = os::steer_connections(address, port.owner, *port.steered_to);
  }
  return port.outcome;
}

bool Steering::avoids(std::uint64_t inode, const Address& address) const {
  const auto found = ports_.find(address);
  return found != ports_.end() && found->second.order.contains(inode) && found->second.outcome &&
         !found->second.steered_to->empty();
}

}  // namespace coppice::daemon
