#include "supervisor/os/net/accepting.h"

#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/net/socket_table.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

struct OpenFiles {
  std::map<int, std::uint64_t> sockets;  // the inode, by descriptor
  std::vector<int> epolls;
};

std::optional<OpenFiles> read_open_files(int pid) {
  const auto folder = open_at(AT_FDCWD, fmt::format("/proc/{}/fd", pid), O_PATH | O_DIRECTORY);
  if (!folder) return std::nullopt;
  const auto names = list_folder(".", folder->get());
  if (!names) return std::nullopt;
  OpenFiles files;
  for (const std::string& name : *names) {
    std::array<char, 64> buffer{};
    const ssize_t size = ::readlinkat(folder->get(), name.c_str(), buffer.data(), buffer.size());
    if (size < 0 && errno == ENOENT) continue;  // closed meanwhile
    if (size < 0) return std::nullopt;
    const std::string_view target{buffer.data(), static_cast<std::size_t>(size)};
    const int fd = parse_integer<int>(name).value_or(-1);
    if (const auto inode = parse_socket_link(target)) files.sockets[fd] = *inode;
    if (target == "anon_inode:[eventpoll]") files.epolls.push_back(fd);
  }
  return files;
}

std::set<std::uint64_t> sockets_in_epolls(int pid, const OpenFiles& files) {
  std::set<std::uint64_t> inodes;
  for (const int fd : files.epolls) {
    const std::string text = read_file(fmt::format("/proc/{}/fdinfo/{}", pid, fd)).value_or("");
    for (const int target : parse_epoll_targets(text)) {
      if (files.sockets.contains(target)) inodes.insert(files.sockets.at(target));
    }
  }
  return inodes;
}

// The array that a blocked call was given. Empty if it cannot be read.
template <class Item>
std::vector<Item> read_argument(int pid, std::uint64_t address, std::size_t count) {
  std::vector<Item> items(count);
  const iovec here{items.data(), count * sizeof(Item)};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
  const iovec there{reinterpret_cast<void*>(address), here.iov_len};
  if (::process_vm_readv(pid, &here, 1, &there, 1, 0) != static_cast<ssize_t>(here.iov_len)) {
    items.clear();
  }
  return items;
}

bool call_waits_on(int pid, const SystemCall& call, int listener) {
  constexpr std::uint64_t most_polled = 4096;
  constexpr std::size_t word_bits = 8 * sizeof(unsigned long);
  const auto fd = static_cast<std::size_t>(listener);
  switch (call.number) {
    case SYS_accept:
    case SYS_accept4: return static_cast<int>(call.first) == listener;
#ifdef SYS_poll  // newer architectures have only ppoll and pselect6
    case SYS_poll:
#endif
    case SYS_ppoll:
      return std::ranges::any_of(
          read_argument<pollfd>(pid, call.first, std::min(call.second, most_polled)),
          [&](const pollfd& each) { return each.fd == listener; });
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6: {
      if (static_cast<int>(call.first) <= listener || call.second == 0) return false;
      const auto words = read_argument<unsigned long>(pid, call.second, fd / word_bits + 1);
      return !words.empty() && (words.back() >> fd % word_bits & 1) != 0;
    }
    default: return false;
  }
}

// Yama hides a thread's call, but not whether it sleeps, nor in which function of the kernel.
bool may_await_a_connection(const std::string& thread) {
  const std::optional<ProcessStat> stat = read_stat(parse_integer<int>(thread).value_or(0));
  if (!stat || stat->state != 'S') return false;
  const std::string function = read_file(fmt::format("/proc/{}/wchan", thread)).value_or("");
  constexpr std::array others{"nanosleep", "futex", "pipe", "do_wait", "ep_poll", "epoll"};
  return std::ranges::none_of(
      others, [&](const char* other) { return function.find(other) != function.npos; });
}

std::optional<bool> any_thread_waits_on(int pid, const std::map<int, std::uint64_t>& listeners) {
  const std::string tasks = fmt::format("/proc/{}/task", pid);
  for (const std::string& thread : list_folder(tasks).value_or(std::vector<std::string>{})) {
    const Result<std::string> text = read_file(fmt::format("{}/{}/syscall", tasks, thread));
    if (!text && (text.error().os_code == EPERM || text.error().os_code == EACCES)) {
      if (may_await_a_connection(thread)) return std::nullopt;
    }
    const std::optional<SystemCall> call = parse_blocked_call(text.value_or(""));
    const auto is_awaited = [&](const auto& each) { return call_waits_on(pid, *call, each.first); };
    if (call && std::ranges::any_of(listeners, is_awaited)) return true;
  }
  return false;
}

}  // namespace

void AcceptCheck::read_tables_of(int pid) {
  if (!namespaces_.insert(network_namespace_of(pid)).second) return;
  for (const std::vector<SocketRow>& table : {read_tcp_sockets(pid), read_unix_sockets(pid)}) {
    for (const SocketRow& row : table) {
      sockets_[row.inode] = {row.state == SocketRow::State::listening, row.local.port,
                             row.local.path};
    }
  }
}

const AcceptCheck::Socket* AcceptCheck::find(std::uint64_t inode) const {
  const auto found = sockets_.find(inode);
  return found == sockets_.end() ? nullptr : &found->second;
}

std::optional<bool> AcceptCheck::operator()(int pid, int master) {
  const std::optional<OpenFiles> files = read_open_files(pid);
  if (!files) return std::nullopt;
  if (!files->sockets.empty()) read_tables_of(pid);
  const OpenFiles masters = read_open_files(master).value_or(OpenFiles{});
  const auto is_inherited = [&](const auto& held) {
    return std::ranges::any_of(masters.sockets,
                               [&](const auto& each) { return each.second == held.second; });
  };
  std::map<int, std::uint64_t> listeners = files->sockets;
  std::erase_if(listeners, [&](const auto& held) {
    return !find(held.second) || !find(held.second)->listening;
  });
  // An app may open a port of its own while it loads, such as one for metrics.
  if (std::ranges::any_of(listeners, is_inherited)) {
    std::erase_if(listeners, [&](const auto& held) { return !is_inherited(held); });
  }

  const std::set<std::uint64_t> watched = sockets_in_epolls(pid, *files);
  const std::set<std::uint64_t> watched_by_master = sockets_in_epolls(master, masters);
  for (const auto& [fd, inode] : listeners) {
    if (watched.contains(inode) && !watched_by_master.contains(inode)) return true;
    // Under full load it may never be seen to wait.
    const Socket accepted{false, find(inode)->port, find(inode)->path};
    const auto came_by_it = [&](const auto& held) {
      return find(held.second) && *find(held.second) == accepted && !is_inherited(held);
    };
    if (std::ranges::any_of(files->sockets, came_by_it)) return true;
  }
  return any_thread_waits_on(pid, listeners);
}

}  // namespace coppice::os
