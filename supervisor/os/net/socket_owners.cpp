// Asking the kernel which socket is at the far end of a connection.
#include "supervisor/os/net/socket_owners.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "supervisor/os/net/socket_table.h"
#include "supervisor/os/net/sockets.h"

namespace coppice::os {
namespace {

union InetName {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

// One question about one socket, as in sock_diag(7). The kernel has answered when send returns.
template <class Answer, class Question>
std::optional<Answer> ask_sock_diag(const Question& question) {
  const Fd link{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  const struct {
    nlmsghdr header;
    Question body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, question};
  struct {
    nlmsghdr header;
    Answer body;
  } reply{};
  if (!link || ::send(link.get(), &request, sizeof request, 0) < 0 ||
      ::recv(link.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return reply.body;
}

// Only those that some process holds.
std::vector<SocketRow> tcp_sockets(int pid = 0) {
  std::vector<SocketRow> rows = read_tcp_sockets(pid);
  std::erase_if(rows, [](const SocketRow& row) { return row.inode == 0; });
  return rows;
}

bool is_listener(const SocketRow& row) { return row.state == SocketRow::State::listening; }

// This and tcp_peer_inode() return 0 until the connection is accepted.
std::uint64_t unix_peer_inode(int connection) {
  struct PeerAnswer {
    unix_diag_msg socket;
    rtattr attribute;
    std::uint32_t peer;
  };
  struct stat own{};
  if (::fstat(connection, &own) != 0) return 0;
  const auto answer = ask_sock_diag<PeerAnswer>(
      unix_diag_req{.sdiag_family = AF_UNIX,
                    .udiag_ino = static_cast<std::uint32_t>(own.st_ino),
                    .udiag_show = UDIAG_SHOW_PEER,
                    .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}});
  return answer && answer->attribute.rta_type == UNIX_DIAG_PEER ? answer->peer : 0;
}

// The far end of this connection. If there is none, the listener that would take it.
std::optional<inet_diag_msg> ask_about_far_end(const InetName& near, const InetName& far) {
  inet_diag_req_v2 question{.sdiag_family = static_cast<std::uint8_t>(near.any.sa_family),
                            .sdiag_protocol = IPPROTO_TCP,
                            .id = {.idiag_sport = far.v4.sin_port,  // v6 has it in the same place
                                   .idiag_dport = near.v4.sin_port,
                                   .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  if (near.any.sa_family == AF_INET) {
    question.id.idiag_src[0] = far.v4.sin_addr.s_addr;
    question.id.idiag_dst[0] = near.v4.sin_addr.s_addr;
  } else {
    std::memcpy(question.id.idiag_src, &far.v6.sin6_addr, sizeof far.v6.sin6_addr);
    std::memcpy(question.id.idiag_dst, &near.v6.sin6_addr, sizeof near.v6.sin6_addr);
  }
  return ask_sock_diag<inet_diag_msg>(question);
}

std::uint64_t tcp_peer_inode(const InetName& near, const InetName& far) {
  if (const auto answer = ask_about_far_end(near, far)) {
    return answer->idiag_state == TCP_LISTEN ? 0 : answer->idiag_inode;
  }
  // sock_diag is a module, and a container may be refused netlink. The table is much slower.
  for (const SocketRow& socket : tcp_sockets()) {
    if (socket.local.port == ntohs(far.v4.sin_port) &&
        socket.remote.port == ntohs(near.v4.sin_port)) {
      return socket.inode;
    }
  }
  return 0;
}

bool read_ends(int connection, InetName& near, InetName& far) {
  socklen_t near_size = sizeof near;
  socklen_t far_size = sizeof far;
  return ::getsockname(connection, &near.any, &near_size) == 0 &&
         ::getpeername(connection, &far.any, &far_size) == 0;
}

// A connection to one of this host's addresses comes from that address, or from 127.0.0.1.
bool stays_on_this_host(const InetName& near, const InetName& far) {
  if (near.any.sa_family == AF_INET6) {
    return std::memcmp(&near.v6.sin6_addr, &far.v6.sin6_addr, sizeof(in6_addr)) == 0;
  }
  return near.v4.sin_addr.s_addr == far.v4.sin_addr.s_addr ||
         near.v4.sin_addr.s_addr == htonl(INADDR_LOOPBACK);
}

std::uint64_t tcp_listener_inode(InetName near, const InetName& far) {
  near.v4.sin_port = 0;  // no connection comes from this port
  if (const auto answer = ask_about_far_end(near, far)) return answer->idiag_inode;
  std::vector<SocketRow> listeners = read_tcp_listeners();
  std::erase_if(listeners, [&](const SocketRow& socket) {
    return socket.local.port != ntohs(far.v4.sin_port);
  });
  return listeners.size() == 1 ? listeners.front().inode : 0;
}

}  // namespace

std::optional<ListenerId> listener_behind(int connection) {
  InetName near{};
  InetName far{};
  if (!read_ends(connection, near, far)) return std::nullopt;
  ListenerId listener;
  if (near.any.sa_family == AF_UNIX) {
    ucred maker{};
    socklen_t size = sizeof maker;
    ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &maker, &size);
    listener.pid = maker.pid;
  } else if (stays_on_this_host(near, far)) {
    listener.inode = tcp_listener_inode(near, far);
  }
  return listener == ListenerId{} ? std::nullopt : std::optional{listener};
}

std::optional<bool> has_accepted_connections(const Address& address) {
  const std::vector<SocketRow> sockets = address.is_unix() ? read_unix_sockets() : tcp_sockets();
  if (sockets.empty()) return std::nullopt;
  return std::ranges::any_of(sockets, [&](const SocketRow& socket) {
    return !is_listener(socket) && socket.inode != 0 && socket.local.port == address.port &&
           socket.local.path == address.path;
  });
}

std::optional<std::uint64_t> accepted_inode(int connection) {
  InetName near{};
  InetName far{};
  if (!read_ends(connection, near, far)) return std::nullopt;
  const std::uint64_t inode =
      near.any.sa_family == AF_UNIX ? unix_peer_inode(connection) : tcp_peer_inode(near, far);
  return inode == 0 ? std::nullopt : std::optional{inode};
}

TcpInodes read_tcp_inodes(int pid) {
  TcpInodes inodes;
  for (const SocketRow& socket : tcp_sockets(pid)) {
    (is_listener(socket) ? inodes.listening : inodes.connected).insert(socket.inode);
  }
  return inodes;
}

}  // namespace coppice::os
