#include "supervisor/daemon/launch/adoption.h"

#include <thread>

#include "supervisor/daemon/launch/listeners.h"
#include "supervisor/daemon/launch/replacement.h"
#include "supervisor/daemon/processes/groups.h"
#include "supervisor/daemon/processes/output.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/shell.h"
#include "supervisor/os/proc/kernel_text.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

bool is_living(const Worker& worker) {
  const auto stat = worker.process ? os::read_stat(worker.process->pid) : std::nullopt;
  return stat && stat->id == *worker.process && !stat->dead();
}

// Whether a child got past exec. Unknown while it has neither run exec nor died, and between the
// keeper's reaping it and reporting its exit.
std::optional<bool> has_run(ProcessId process, const keeper::Link& link) {
  if (const auto stat = os::read_stat(process.pid); stat && stat->id == process) {
    return stat->has_execed || stat->dead() ? std::optional{stat->has_execed} : std::nullopt;
  }
  if (link.restarts == 0 && !link.upgraded) return false;  // an earlier keeper reaped it
  for (const auto& [pid, status] : keeper::peek_backlog(link)) {
    if (pid == process.pid) return os::exit_from_wait_status(status).status() != os::own_failure;
  }
  return std::nullopt;
}

// Searches by inode, since a server may have moved the socket to another descriptor.
Result<os::Fd> borrow_socket(int pid, std::uint64_t inode) {
  const auto stat = os::read_stat(pid);
  const os::Process process = TRY(os::Process::open(stat ? stat->id : ProcessId{pid}));
  for (const std::string& name : TRY(os::list_folder(fmt::format("/proc/{}/fd", pid)))) {
    os::Fd copy;
    if (Result<os::Fd> borrowed = process.copy_fd(os::parse_integer<int>(name).value_or(-1))) {
      copy = std::move(*borrowed);
    } else if (borrowed.error().os_code != EBADF) {
      return borrowed;
    }
    if (inode_of(copy.get()) == inode) return copy;
  }
  return fail(Fault::not_found, "process {} no longer holds it", pid);
}

bool means_absence(const Error& error) {
  return error.fault == Fault::not_found || error.os_code == ESRCH || error.os_code == ENOENT;
}

// Gets a descriptor back from any process of the worker. If none holds it, that is no error.
Result<> recover(const Adoption& adoption, const Worker& worker, const std::string& name,
                 Result<os::Fd> (*fetch)(int, std::uint64_t)) {
  const auto held = adoption.lost.find(name);
  if (held == adoption.lost.end() || adoption.descriptors.find(name) >= 0) return {};
  std::vector<int> pids = adoption.cgroups.members(group_of(worker));
  if (is_living(worker)) pids.insert(pids.begin(), worker.process->pid);
  Result<> outcome;
  for (const int pid : pids) {
    Result<os::Fd> fd = fetch(pid, held->second.inode);
    if (fd) {
      adoption.descriptors.keep(name, std::move(*fd));
      return {};
    }
    if (!means_absence(fd.error())) outcome = Failure{fd.error()};
  }
  return outcome;
}

std::vector<os::Group> unclaimed_groups(const core::State& state, os::Cgroups& cgroups) {
  std::set<os::Group> claimed;
  for (const auto& [name, pool] : state.pools) claimed.insert(group_of(name));
  for (const auto& [id, worker] : state.workers) claimed.insert(group_of(worker));
  std::vector<os::Group> groups;
  for (const os::Group& pool : cgroups.subgroups("")) {
    if (!pool.starts_with(group_of(""))) continue;
    for (const std::string& name : cgroups.subgroups(pool)) {
      groups.push_back(fmt::format("{}/{}", pool, name));
    }
    groups.push_back(pool);
  }
  std::erase_if(groups, [&](const os::Group& group) { return claimed.contains(group); });
  return groups;
}

}  // namespace

void adopt_pool(const Adoption& adoption, const Pool& pool) {
  std::map<std::string, Error> missing;
  Result<> output;
  int adopted = 0;
  for (const Worker* worker : workers_in(pool)) {
    if (worker->role == Role::forked || is_attached(*worker)) continue;
    adopted += is_living(*worker) ? 1 : 0;
    for (const Address& address : worker->launched_as->launch.listen) {
      const std::string name = listener_name(address);
      const Result<> socket = recover(adoption, *worker, name, borrow_socket);
      if (!socket) missing.emplace(name, socket.error());
    }
    const Result<> pipe =
        recover(adoption, *worker, output_name(worker->id), logs::recover_output_pipe);
    if (!pipe) output = pipe;
  }
  std::erase_if(missing,
                [&](const auto& each) { return adoption.descriptors.find(each.first) >= 0; });
  if (adopted == 0) return;
  adoption.inbox.reports.push_back(
      {.event = core::EventKind::adopt,
       .message = fmt::format("{} is adopted from an earlier supervisor, with {} running",
                              pool.name, adopted),
       .pool = pool.name});
  if (missing.empty() && output) return;

  adoption.inbox.warn(
      pool.name, fmt::format("{} is replaced gracefully, since its {} cannot be adopted: {}",
                             pool.name, missing.empty() ? "output" : "sockets",
                             (missing.empty() ? output.error() : missing.begin()->second).message));
  // A port cannot be bound again until its last holder has gone.
  const bool overlap = missing.empty() && !pool.spec->profile;
  order_replacement(adoption.inbox, pool, overlap ? core::Verb::recycle : core::Verb::restart);
}

std::set<WorkerId> find_running(const core::State& state, const keeper::Link& link) {
  std::set<WorkerId> running;
  const Instant give_up_at = os::now() + 2s;
  for (const auto& [id, worker] : state.workers) {
    if (has_started(worker) || !worker.process || !is_starting(worker)) continue;
    std::optional<bool> ran;
    while (!(ran = has_run(*worker.process, link)) && os::now() < give_up_at) {
      std::this_thread::sleep_for(1ms);
    }
    if (ran == true) running.insert(id);
  }
  return running;
}

void clear_strays(const core::State& state, os::Cgroups& cgroups, Inbox& inbox,
                  bool new_supervisor) {
  constexpr Duration stray_grace = 5s;
  std::vector<os::Group> groups = unclaimed_groups(state, cgroups);
  std::vector<int> groupless = new_supervisor ? cgroups.groupless() : std::vector<int>{};
  std::set<int> signalled{groupless.begin(), groupless.end()};
  for (const os::Group& group : groups) {
    for (const int pid : cgroups.members(group)) signalled.insert(pid);
  }
  for (const int pid : signalled) ::kill(pid, SIGTERM);

  const Instant kill_at = os::now() + stray_grace;
  while (os::now() < kill_at + stray_grace) {
    std::erase_if(groups,
                  [&](const os::Group& group) { return cgroups.remove(group).has_value(); });
    if (!groupless.empty()) groupless = cgroups.groupless();
    if (groups.empty() && groupless.empty()) break;
    if (os::now() >= kill_at) {
      for (const os::Group& group : groups) cgroups.kill(group);
      for (const int pid : groupless) ::kill(pid, SIGKILL);
    }
    std::this_thread::sleep_for(10ms);
  }
  if (signalled.empty()) return;
  inbox.warn("", fmt::format("stopped {} that an earlier supervisor left, and "
                             "that its saved state does not account for",
                             counted(std::ssize(signalled), "process", "processes")));
}

}  // namespace coppice::daemon
