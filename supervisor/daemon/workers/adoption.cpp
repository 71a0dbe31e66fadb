#include "supervisor/daemon/workers/adoption.h"

#include <thread>

#include "supervisor/daemon/workers/groups.h"
#include "supervisor/daemon/workers/listeners.h"
#include "supervisor/daemon/workers/output.h"
#include "supervisor/os/files.h"
#include "supervisor/os/kernel_text.h"
#include "supervisor/os/process.h"

namespace coppice::daemon {
namespace {

std::optional<os::ProcessStat> living(const Worker& worker) {
  auto stat = worker.process ? os::read_stat(worker.process->pid) : std::nullopt;
  return stat && stat->id == *worker.process && !stat->dead() ? stat : std::nullopt;
}

// A server may have moved it to another number.
Result<os::Fd> borrow_socket(int pid, std::uint64_t inode) {
  const auto stat = os::read_stat(pid);
  const os::Process process = TRY(os::Process::open(stat ? stat->id : ProcessId{pid}));
  for (const std::string& name : TRY(os::list_folder(fmt::format("/proc/{}/fd", pid)))) {
    os::Fd copy;
    if (Result<os::Fd> borrowed = process.borrow(os::parse_integer<int>(name).value_or(-1))) {
      copy = std::move(*borrowed);
    } else if (borrowed.error().os_code != EBADF) {
      return borrowed;
    }
    if (inode_of(copy.get()) == inode) return copy;
  }
  return fail("process {} no longer holds it", pid);
}

// From whichever of a worker's processes still has it.
Result<> recover(const Context& context, const Worker& worker, const Descriptors::Table& lost,
                 const std::string& name, Result<os::Fd> (*fetch)(int, std::uint64_t)) {
  const auto held = lost.find(name);
  if (held == lost.end() || context.descriptors.find(name) >= 0) return {};
  Result<os::Fd> fd = fetch(worker.process->pid, held->second.inode);
  for (const int pid : fd ? std::vector<int>{} : context.cgroups.members(group_of(worker))) {
    Result<os::Fd> other = fetch(pid, held->second.inode);
    if (!other) continue;
    fd = std::move(other);
    break;
  }
  context.descriptors.keep(name, TRY(std::move(fd)));
  return {};
}

void adopt_pool(const Context& context, const Pool& pool, const Descriptors::Table& lost) {
  std::map<std::string, Error> missing;
  Result<> output;
  int adopted = 0;
  for (const Worker* worker : workers_in(pool)) {
    if (worker->role == Role::forked || !living(*worker)) continue;
    ++adopted;
    for (const Address& address : worker->launched_as->launch.listen) {
      const std::string name = listener_name(address);
      const Result<> socket = recover(context, *worker, lost, name, borrow_socket);
      if (socket) missing.erase(name);
      if (!socket) missing.emplace(name, socket.error());
    }
    const Result<> pipe =
        recover(context, *worker, lost, output_name(worker->id), logs::recover_output_pipe);
    if (!pipe) output = pipe;
  }
  if (adopted == 0) return;
  context.inbox.reports.push_back(
      {.event = "adopt",
       .message = fmt::format("{} is adopted from an earlier supervisor, with {} running",
                              pool.name, adopted),
       .pool = pool.name});
  if (missing.empty() && output) return;

  // A port cannot be bound again until its last holder has gone.
  const bool overlap = missing.empty() && !pool.spec->profile;
  context.inbox.warn(
      pool.name, fmt::format("{} is replaced gracefully, since its {} cannot be adopted: {}",
                             pool.name, missing.empty() ? "output" : "sockets",
                             (missing.empty() ? output.error() : missing.begin()->second).message));
  context.inbox.post(core::Requested{.verb = overlap ? core::Verb::recycle : core::Verb::restart,
                                     .target = {pool.name}});
}

}  // namespace

std::set<WorkerId> find_running(const core::State& state) {
  std::set<WorkerId> running;
  const Instant give_up_at = os::now() + 300ms;
  for (const auto& [id, worker] : state.workers) {
    if (worker.running) continue;
    auto stat = living(worker);
    for (; stat && !stat->has_execed && os::now() < give_up_at; stat = living(worker)) {
      std::this_thread::sleep_for(1ms);
    }
    if (stat && stat->has_execed) running.insert(id);
  }
  return running;
}

void adopt_workers(const Context& context, const Descriptors::Table& lost) {
  for (const auto& [name, pool] : context.state.pools) adopt_pool(context, pool, lost);
}

}  // namespace coppice::daemon
