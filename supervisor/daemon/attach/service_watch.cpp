#include "supervisor/daemon/attach/service_watch.h"

#include <csignal>

#include "supervisor/daemon/processes/groups.h"
#include "supervisor/os/host/ooms.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

const Worker* main_of(const Pool& pool) {
  const Worker* worker = pool.slots.empty() ? nullptr : occupant(pool.slots.front());
  return worker && is_service(*worker) && !worker->exit ? worker : nullptr;
}

bool may_signal_workers(const Worker& main) {
  const std::vector<Worker*> workers = visible_workers(*main.pool);
  const int pid = (workers.empty() ? main : *workers.front()).process->pid;
  return ::kill(pid, 0) == 0 || errno != EPERM;
}

}  // namespace

void ServiceWatch::configure(const Pool& pool) {
  const auto known = services_.find(pool.name);
  if (known != services_.end() && known->second.attach == pool.spec->launch.attach) return;
  drop(pool.name);
  if (!pool.spec->is_attached()) return;
  const auto look_again = [this, name = pool.name] { look(name); };
  services_.try_emplace(pool.name, loop_, *pool.spec->launch.attach, look_again)
      .first->second.timer.set(os::now());
}

void ServiceWatch::drop(const std::string& pool) {
  services_.erase(pool);
  groups_.set_cgroup(pool, std::nullopt);
}

void ServiceWatch::on_attach(const Worker& service) {
  sample(service, services_.at(service.pool_name));
}

void ServiceWatch::before_exit(const Worker& worker) {
  const auto found = services_.find(worker.pool_name);
  if (found != services_.end()) count_oom_kills(*worker.pool, found->second);
}

void ServiceWatch::look(const std::string& name) {
  const Pool* pool = find_pool(state_, name);
  if (!pool) return;
  Service& service = services_.at(name);
  if (main_of(*pool)) {
    service.forks.clear();
    for (const Worker* worker : workers_in(*pool)) {
      if (worker->role == Role::forked) service.forks.insert(*worker->process);
    }
  }
  const ServiceQuery query{service.attach, pool->spec->profile != nullptr, pool->service.last,
                           service.forks, keeper_pid_};
  service.lane.attempt([query] { return locate_service(query); },
                       [this, name, &service](const Result<LocatedService>& found) {
                         if (const Pool* still = find_pool(state_, name))
                           on_located(*still, service, found);
                       });
}

void ServiceWatch::on_located(const Pool& pool, Service& service,
                              const Result<LocatedService>& found) {
  const Worker* main = main_of(pool);
  // One that is only starting or restarting will soon be back.
  const bool is_settled = main ? os::now() > main->born + 5s : os::now() > pool.last_change + 30s;
  service.timer.set_in(is_settled ? 1s : 200ms);
  count_oom_kills(pool, service);
  if (found) groups_.set_cgroup(pool.name, service.attached = found->cgroup);
  if (found && (!main || main->process != found->main)) {
    return inbox_.post(core::ServiceEvent{
        pool.name, service.attach, core::ServiceFound{found->main, os::birth_of(found->main)}});
  }
  // It is followed for as long as it runs, even if its pid file goes.
  if (main) return sample(*main, service);
  inbox_.post(
      core::ServiceEvent{pool.name, service.attach, core::ServiceAbsent{found.error().message}});
}

void ServiceWatch::sample(const Worker& main, Service& service) {
  const auto counting = os::ForeignCgroup::of_process(main.process->pid);
  if (!counting && !os::read_resident(main.process->pid)) return;  // it is ending
  if (counting && (!service.counting || service.counting->folder() != counting->folder() ||
                   !service.oom_kills)) {
    service.counting = counting;
    service.oom_kills = counting->oom_kills();
    service.all_oom_kills = os::count_all_oom_kills();
  }
  core::ServiceSampled sampled{.may_signal = may_signal_workers(main)};
  const auto limited = counting ? counting->limited() : std::nullopt;
  if (limited) sampled.limit = limited->limit();
  sampled.is_its_own = limited && service.attached && service.attached->holds(*limited);
  if (sampled.limit && !sampled.is_its_own) {
    const Bytes ours = groups_.memory(group_of(main.pool_name)).value_or(os::MemoryUse{}).bytes;
    const Bytes others = limited->memory().value_or(0) - ours;
    sampled.is_its_own = others < *sampled.limit / 10;
    if (!sampled.is_its_own) *sampled.limit -= std::min(others, *sampled.limit);
  }
  inbox_.post(core::ServiceEvent{main.pool_name, service.attach, sampled});
}

void ServiceWatch::count_oom_kills(const Pool& pool, Service& service) {
  if (!service.counting || !service.oom_kills) return;
  const std::optional<std::int64_t> kills = service.counting->oom_kills();
  const std::optional<std::int64_t> before = std::exchange(service.oom_kills, kills);
  const std::optional<std::int64_t> all = os::count_all_oom_kills();
  const bool any_on_host = all > std::exchange(service.all_oom_kills, all);
  // A unit that has been started again has a new cgroup in the same place.
  const bool is_gone = !kills || kills < before;
  if (kills > before || (is_gone && any_on_host)) {
    inbox_.post(core::ServiceEvent{pool.name, service.attach, core::ServiceOomKilled{!is_gone}});
  }
}

}  // namespace coppice::daemon
