#include "supervisor/daemon/handover/port_notice.h"

#include "supervisor/daemon/handover/fixed_ports.h"
#include "supervisor/daemon/processes/groups.h"

namespace coppice::daemon {
namespace {

constexpr Duration first_port_look = 500ms;
constexpr Duration last_port_look = 2min;

bool closes_its_port(const PoolSpec& spec) {
  return !spec.profile && !spec.is_attached() && !spec.recycle.handover && spec.recycle.surge == 0;
}

}  // namespace

void PortNotice::add(const Pool& pool) {
  if (!closes_its_port(*pool.spec) || pools_.contains(pool.name)) return;
  Timer timer{loop_, [this, name = pool.name] { look(name); }};
  timer.set_in(first_port_look);
  pools_.emplace(pool.name, Watched{std::move(timer), first_port_look});
}

void PortNotice::look(const std::string& name) {
  const Pool* pool = find_pool(state_, name);
  if (!pool || !closes_its_port(*pool->spec)) return;
  const Worker* worker = pool->slots.empty() ? nullptr : occupant(pool->slots.front());
  const auto find_port = [pids =
                              worker ? cgroups_.members(group_of(*worker)) : std::vector<int>{}] {
    const Result<os::ServerSockets> sockets = read_own_listeners(pids);
    if (!sockets || sockets->listeners.empty()) return 0;
    return int{on_fixed_ports(*sockets, [](auto) { return false; }).begin()->second.address.port};
  };
  loop_.in_background(find_port, [this, name](int port) {
    if (!pools_.contains(name)) return;
    if (port != 0) return tell(name, port);
    Watched& watched = pools_.at(name);
    watched.pause *= 4;
    if (watched.pause <= last_port_look) watched.timer.set_in(watched.pause);
  });
}

void PortNotice::tell(const std::string& name, int port) {
  inbox_.warn(
      name, fmt::format("{} listens on port {} by itself, so each recycle will close that "
                        "port for a while; if two copies may run at once, {}",
                        name, port, is_wrap_ ? "pass --handover" : "set recycle.handover = true"));
}

}  // namespace coppice::daemon
