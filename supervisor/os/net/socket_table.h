// The kernel's tables of the stream sockets in a network namespace: that of the process `pid`, or
// else ours.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "policy/spec.h"

namespace coppice::os {

struct SocketRow {
  enum class State { listening, handshake, connected };
  State state = State::connected;
  Address local;
  Address remote;
  std::uint64_t inode = 0;  // 0 while no process holds it
  uid_t owner = 0;
  std::uint8_t tcp_state = 0;  // as in <netinet/tcp.h>
  std::uint32_t queued = 0;    // of a TCP listener: connections that wait to be accepted
};

std::uint64_t network_namespace_of(int pid);  // 0 if it is hidden
// Quick however many connections the host has.
std::vector<SocketRow> read_tcp_listeners(int pid = 0);
// All but those in TIME_WAIT.
std::vector<SocketRow> read_tcp_sockets(int pid = 0);
// Those that have a path.
std::vector<SocketRow> read_unix_sockets(int pid = 0);

// /proc/net/tcp and tcp6, and /proc/net/unix. Pure.
std::vector<SocketRow> parse_tcp_table(std::string_view text);
std::vector<SocketRow> parse_unix_table(std::string_view text);

}  // namespace coppice::os
