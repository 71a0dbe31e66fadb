// Listening and connecting, and asking the kernel who holds a connection.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>

#include "policy/spec.h"
#include "supervisor/base/error.h"
#include "supervisor/os/fd.h"

namespace coppice::os {

struct SocketFile {
  mode_t mode = 0600;
  std::optional<uid_t> owner;
  std::optional<gid_t> group;
};

// Whether it names a file, which an abstract socket does not.
bool is_socket_path(const Address& address);
// Those at which no socket is bound: the file is gone, stale or of another kind.
std::vector<std::string> lost_sockets(const std::vector<std::string>& paths);

// A blocking stream socket with the longest backlog. For a Unix path it makes the folder, and
// replaces a socket file that nobody listens on, but no other file.
Result<Fd> listen_on(const Address& address, const SocketFile& file);
// A non-blocking Unix datagram socket that receives its senders' credentials.
Result<Fd> bind_datagram(const Address& address, const SocketFile& file);
// Fails unless a socket is there.
Result<> set_socket_file(const std::string& path, const SocketFile& file);
// Does nothing unless the address is a path and a socket is there.
void remove_socket_file(const Address& address);
// Does nothing unless the address is a path.
Result<> set_socket_mode(const Address& address, mode_t mode);

// Empty if it is not an IP or a Unix socket.
Address bound_address(int socket);

// Two connected Unix sockets. `attempt` opens the error's message.
Result<std::pair<Fd, Fd>> socket_pair(int type, std::string_view attempt);

// A non-blocking stream socket, which is writable once the attempt has an outcome.
Result<Fd> start_connecting(const Address& address, std::optional<int> hop_limit = {});

// The inode of the far end of our TCP or Unix connection. Missing until someone on this host has
// accepted it.
std::optional<std::uint64_t> accepted_inode(int connection);

struct TcpInodes {
  std::set<std::uint64_t> listening;
  std::set<std::uint64_t> connected;
};
TcpInodes read_tcp_inodes(int pid = 0);  // in that process's network namespace

}  // namespace coppice::os
