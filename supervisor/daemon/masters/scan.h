// Reads a master's descendants from /proc, to find its workers.
#pragma once

#include <set>

#include "supervisor/daemon/masters/match.h"

namespace coppice::daemon {

// The kernel's table of sockets is slow to read, so each instance reads it at most once.
class ListenCheck {
 public:
  // Whether the process holds a listening TCP socket. Missing if we may not look.
  std::optional<bool> operator()(int pid);

 private:
  std::optional<std::set<std::uint64_t>> inodes_;
};

Matches find_workers(ProcessId master, const Profile& profile, ListenCheck& listens);
Matches find_matching(ProcessId master, const WorkerMatch& match, ListenCheck& listens);
// Whether one process meets the conditions that need no siblings. Missing if we may not look.
std::optional<bool> process_fits(int pid, const WorkerMatch& match);
std::vector<int> descendants_to(int master, int depth);
// The descendants that a profile could take for workers. It is quick, and changes when they do.
std::vector<int> list_candidates(int master, const Profile& profile);

}  // namespace coppice::daemon
