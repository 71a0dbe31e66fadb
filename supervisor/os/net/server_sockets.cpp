#include "supervisor/os/net/server_sockets.h"

#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

struct SocketHolder {
  int pid;
  int fd;
};
using SocketHolders = std::multimap<std::uint64_t, SocketHolder>;

Result<SocketHolders> read_socket_holders(const std::vector<int>& pids) {
  SocketHolders holders;
  for (const int pid : pids) {
    const auto sockets = read_socket_descriptors(pid);
    if (!sockets && read_resident(pid)) {
      return fail(
          "Coppice may not see the sockets of process {}; run it as that process's user, "
          "or give it CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE)",
          pid);
    }
    if (!sockets) continue;
    for (const auto& [fd, inode] : *sockets) holders.emplace(inode, SocketHolder{pid, fd});
  }
  return holders;
}

// A connection was accepted, and not made, if something listens on its own end's port or path.
ServerSockets sort_out(const SocketHolders& holders, const std::vector<SocketRow>& table) {
  ServerSockets found;
  std::set<std::pair<int, std::string_view>> served;
  std::set<int> own_ports;
  for (const SocketRow& row : table) {
    if (row.state != SocketRow::State::listening) continue;
    served.emplace(row.local.port, row.local.path);
    if (holders.contains(row.inode)) own_ports.insert(row.local.port);
  }
  for (const SocketRow& row : table) {
    if (row.state == SocketRow::State::handshake && own_ports.contains(row.local.port)) {
      found.handshakes.emplace(row.local.port, row.remote);
    }
    if (!served.contains({row.local.port, row.local.path})) continue;
    for (auto [each, end] = holders.equal_range(row.inode); each != end; ++each) {
      const auto [pid, fd] = each->second;
      found.holders.insert(pid);
      if (row.state == SocketRow::State::listening) {
        found.listeners.try_emplace(row.inode, HeldListener{pid, fd, row.local, row.queued});
      } else {
        found.connections.insert(row.inode);
      }
    }
  }
  return found;
}

}  // namespace

void ServerSockets::leave_out_listeners_of(int pid) {
  if (listeners.empty()) return;
  for (const std::uint64_t inode : read_socket_inodes(pid).value_or(std::vector<std::uint64_t>{})) {
    listeners.erase(inode);
  }
}

Result<ServerSockets> read_tcp_listeners_of(const std::vector<int>& pids) {
  const SocketHolders holders = TRY(read_socket_holders(pids));
  return sort_out(holders,
                  holders.empty() ? std::vector<SocketRow>{} : read_tcp_listeners(pids.front()));
}

// A connection goes from a handshake to a queue to a process, so they are read in that order.
Result<ServerSockets> read_server_sockets(const std::vector<int>& pids) {
  const int any = pids.empty() ? 0 : pids.back();
  std::vector<SocketRow> table = read_tcp_sockets(any);
  std::ranges::move(read_unix_sockets(any), std::back_inserter(table));
  return sort_out(TRY(read_socket_holders(pids)), table);
}

}  // namespace coppice::os
