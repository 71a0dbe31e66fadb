// Whether a server's process has begun to take connections.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace coppice::os {

// The kernel's tables of sockets are slow to read, so each instance reads them at most once.
class AcceptCheck {
 public:
  // True if it waits on a listening socket, or holds a connection that came in by one. If it
  // shares any with `master`, only those count. Missing if we may not look.
  std::optional<bool> operator()(int pid, int master);

 private:
  struct Socket {
    bool listening = false;
    int port = 0;
    std::string path;  // an accepted Unix socket has its listener's
    bool operator==(const Socket&) const = default;
  };

  void read_tables_of(int pid);
  const Socket* find(std::uint64_t inode) const;

  std::set<std::uint64_t> namespaces_;       // whose tables have been read
  std::map<std::uint64_t, Socket> sockets_;  // by inode
};

}  // namespace coppice::os
