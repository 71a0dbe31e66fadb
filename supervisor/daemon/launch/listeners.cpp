#include "supervisor/daemon/launch/listeners.h"

#include <algorithm>

#include "policy/address.h"
#include "supervisor/daemon/launch/replacement.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/service.h"
#include "supervisor/os/net/sockets.h"

namespace coppice::daemon {
namespace {

constexpr std::string_view listener_prefix = "listen ";
constexpr int first_listen_fd = 3;
constexpr unsigned open_to_all = 0666;
constexpr Duration time_between_losses = 10min;

}  // namespace

std::string listener_name(const Address& address) {
  return fmt::format("{}{}", listener_prefix, address.text());
}

Result<int> Listeners::open(const Address& address) {
  const std::string name = listener_name(address);
  if (const int fd = descriptors_.find(name); fd >= 0) return fd;
  if (const auto passed = os::activated_socket(keeper_pid_, address)) {
    os::Fd copy{::fcntl(*passed, F_DUPFD_CLOEXEC, 0)};
    if (!copy) return os::failure("cannot use the socket that was passed for {}", address.text());
    return descriptors_.keep(name, std::move(copy));
  }
  return descriptors_.keep(name, TRY(os::listen_on(address, {})));
}

const Address* Listeners::unopened_file(const PoolSpec& spec) const {
  const auto found = std::ranges::find_if(spec.launch.listen, [&](const Address& address) {
    return os::is_socket_path(address) && descriptors_.find(listener_name(address)) < 0 &&
           !os::activated_socket(keeper_pid_, address);
  });
  return found == spec.launch.listen.end() ? nullptr : &*found;
}

void Listeners::open_file(const Address& address, const PoolSpec& spec, const os::Account& account,
                          Done done) {
  opening_[address.path].push_back(std::move(done));
  if (opening_[address.path].size() > 1) return;
  os::SocketFile file{.mode = spec.listen_mode.value_or(open_to_all)};
  if (spec.launch.user || spec.launch.group) {
    file.owner = account.uid;
    file.group = account.gid;
  }
  files_.listen(address, file, [this, address](Result<os::Fd> socket) {
    const Result<> opened = std::move(socket).map([&](os::Fd fd) {
      descriptors_.keep(listener_name(address), std::move(fd));
      watch(address);
    });
    prune_requested_ = true;  // its pool may have stopped meanwhile
    const auto waiters = opening_.extract(address.path);
    for (const Done& waiter : waiters.mapped()) waiter(opened);
  });
}

void Listeners::resume() {
  for (const std::string& name : descriptors_.names(listener_prefix)) {
    const Result<Address> address = parse_address(name.substr(listener_prefix.size()), "/");
    if (address && !os::activated_socket(keeper_pid_, *address)) watch(*address);
  }
}

void Listeners::watch(const Address& address) {
  files_.watch(address, [this, address] { on_loss(address); });
}

// A socket cannot be given a new file, so its workers are replaced by ones that get a new socket.
void Listeners::on_loss(const Address& address) {
  std::set<std::string> pools;
  for (const auto& [id, worker] : state_.workers) {
    if (std::ranges::count(worker.launched_as->launch.listen, address) == 0) continue;
    // One that is on its way in or out may be binding or removing the file itself.
    if (is_starting(worker) || is_leaving(worker)) return;
    pools.insert(worker.pool_name);
  }
  files_.unwatch(address);
  descriptors_.take(listener_name(address));
  // A program that removes the file as it exits would undo each recycle, so the second time the
  // old workers go first.
  const auto [last, first_time] = last_lost_.try_emplace(address.path);
  const bool again = !first_time && os::now() < last->second + time_between_losses;
  last->second = os::now();
  for (const std::string& name : pools) {
    const Pool& pool = *find_pool(state_, name);
    const bool overlap = !again && !pool.spec->profile;
    inbox_.warn(name, fmt::format("{} is {}, since no client can reach it: its socket {} is gone",
                                  name, overlap ? "recycled" : "restarted", address.path));
    order_replacement(inbox_, pool, overlap ? core::Verb::recycle : core::Verb::restart);
  }
}

Result<> Listeners::provide(const PoolSpec& spec, os::SpawnPlan& plan) {
  const std::vector<Address>& addresses = spec.launch.listen;
  if (addresses.empty()) return {};
  int number = first_listen_fd;
  for (const Address& each : addresses) plan.descriptors[number++] = TRY(open(each));
  plan.pid_variables.emplace_back("LISTEN_PID");
  plan.env["LISTEN_FDS"] = std::to_string(addresses.size());
  plan.env["LISTEN_FDNAMES"] = join(std::vector(addresses.size(), spec.name), ":");
  return {};
}

Result<> Listeners::reserve(const Policy& policy) {
  prune_requested_ = true;
  for (const auto& spec : policy.pools) {
    const Pool* running = find_pool(state_, spec->name);
    if (!spec->autostart || (running && running->spec->launch.listen == spec->launch.listen)) {
      continue;
    }
    for (const Address& address : spec->launch.listen) {
      if (!address.is_unix()) TRY(open(address));
    }
  }
  return {};
}

bool Listeners::must_wait_for_port(const PoolSpec& spec) const {
  return std::ranges::any_of(spec.launch.listen, [&](const Address& address) {
    if (descriptors_.find(listener_name(address)) >= 0) return false;
    return std::ranges::any_of(state_.workers, [&](const auto& entry) {
      const Worker& worker = entry.second;
      return has_started(worker) && is_leaving(worker) &&
             std::ranges::count(worker.launched_as->launch.listen, address) > 0;
    });
  });
}

void Listeners::apply_modes(const Policy& policy) const {
  for (const auto& spec : policy.pools) {
    const Pool* running = find_pool(state_, spec->name);
    if (!running || running->spec->listen_mode == spec->listen_mode) continue;
    for (const Address& address : spec->launch.listen) {
      if (descriptors_.find(listener_name(address)) < 0) continue;
      files_.set_mode(address, spec->listen_mode.value_or(open_to_all),
                      [this, pool = spec->name](const Result<>& set) {
                        if (!set) inbox_.warn(pool, set.error().message);
                      });
    }
  }
}

void Listeners::prune() {
  // A policy's ports are reserved before the core has it.
  const auto brings_policy = [](const core::Event& event) {
    return std::holds_alternative<core::PolicyApplied>(event);
  };
  if (!prune_requested_ || std::ranges::any_of(inbox_.events, brings_policy)) return;
  prune_requested_ = false;
  if (descriptors_.names(listener_prefix).empty()) return;
  std::set<std::string> needed;
  const auto need = [&](const PoolSpec& spec) {
    for (const Address& address : spec.launch.listen) needed.insert(listener_name(address));
  };
  for (const auto& entry : state_.pools) {
    const Pool& pool = entry.second;
    const auto wanted = [&](const core::Slot& slot) { return is_wanted(pool, slot); };
    if (std::ranges::none_of(pool.slots, wanted)) continue;
    need(*pool.spec);
    if (pool.fallback != 0) need(*core::find_spec(*state_.policies.at(pool.fallback), pool.name));
  }
  // This runs at each exit, so the workers are looked at only if a socket may be closed.
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  if (std::ranges::all_of(descriptors_.names(listener_prefix), is_needed)) return;
  std::set<const PoolSpec*> launched_as;
  for (const auto& [id, worker] : state_.workers) launched_as.insert(worker.launched_as.get());
  for (const PoolSpec* spec : launched_as) need(*spec);
  close_all_but(needed);
}

void Listeners::close_all_but(const std::set<std::string>& needed) {
  for (const std::string& name : descriptors_.names(listener_prefix)) {
    if (needed.contains(name)) continue;
    descriptors_.take(name);
    const Result<Address> address = parse_address(name.substr(listener_prefix.size()), "/");
    // The file of an activated socket is systemd's.
    if (address && !os::activated_socket(keeper_pid_, *address)) files_.remove(*address);
  }
}

}  // namespace coppice::daemon
