// The keys of a pool, in the order they are read: each may depend only on those before it.
#include <algorithm>
#include <cmath>

#include "policy/load/keys.h"

namespace coppice::load {
namespace {

constexpr KeyOf<PoolSpec> pool_key;
using PoolCondition = Condition<PoolSpec>;

constexpr PoolCondition with_master{
    [](const PoolSpec& pool, const Value&) { return pool.profile != nullptr; }, Severity::open,
    "this is for a master's pool, and there is no profile; name one, or remove the key"};
constexpr PoolCondition without_master{
    [](const PoolSpec& pool, const Value&) { return pool.profile == nullptr; }, Severity::error,
    "with a profile the master starts the workers; remove the key, and tell the master"};

bool is_share(const Value& value) { return trim(value.text).ends_with('%'); }

std::optional<Bytes> share_of(std::optional<Bytes> whole, double share) {
  if (!whole) return std::nullopt;
  return std::min<Bytes>(std::llround(static_cast<double>(*whole) * share), *whole - 1);
}

bool has_memory_limit(const PoolSpec& pool) {
  const MemorySpec& memory = pool.memory;
  return memory.recycle_at || memory.max || memory.pool_recycle_at || memory.pool_max;
}

Keys<PoolSpec> launch_keys() {
  constexpr PoolCondition with_unix_socket{
      [](const PoolSpec& pool, const Value&) {
        return std::ranges::any_of(pool.launch.listen, &Address::is_unix);
      },
      Severity::open, "the pool listens on no Unix socket; remove the key"};
  return {
      pool_key("command", FIELD(launch.command), argv(),
               "The program and its arguments. No shell runs."),
      pool_key("profile", FIELD(launch.profile), plain_name(),
               "The kind of master that the command is: a profile's name, or its file."),
      pool_key("workers", FIELD(workers), integer(1, max_workers), "How many workers to run.")
          .only(without_master),
      pool_key("user", FIELD(launch.user), maybe(plain_name()), "The user to run as."),
      pool_key("group", FIELD(launch.group), maybe(plain_name()), "The group to run as."),
      pool_key("directory", FIELD(launch.directory), file_path(), "The working directory."),
      pool_key("umask", FIELD(launch.umask), file_mode(), "The file creation mask, in octal."),
      pool_key("env_file", FIELD(launch.env), environment_files(),
               "Files of NAME=VALUE lines. One that starts with - may be missing."),
      pool_key("env", FIELD(launch.env), environment(), "Environment variables."),
      pool_key("pass_env", FIELD(launch.pass_env), list_of(plain_name()),
               R"(Variables to take from Coppice's own environment, by name or as "APP_*".)"),
      pool_key("limits", FIELD(launch.limits), resource_limits(),
               R"(Resource limits, each an amount, "SOFT:HARD" or "unlimited".)"),
      pool_key("oom_score_adj", FIELD(launch.oom_score_adj), maybe(integer(-1000, 1000)),
               "How readily the kernel picks a worker when memory runs out."),
      pool_key("listen", FIELD(launch.listen), list_of(address()),
               "Sockets that Coppice holds, and passes to each worker by LISTEN_FDS."),
      pool_key("listen_mode", FIELD(listen_mode), maybe(file_mode()),
               "The permissions of the Unix sockets, in octal.")
          .only(with_unix_socket),
  };
}

Keys<PoolSpec> lifecycle_keys() {
  return {
      pool_key("restart", FIELD(restart),
               one_of<PoolSpec::Restart>({"always", "on-failure", "never"}),
               "When to restart a worker that has ended."),
      pool_key("success_codes", FIELD(success_codes), list_of(integer(0, 255)),
               "The exit statuses that are not failures."),
      pool_key("autostart", FIELD(autostart), boolean(), "Whether to start with the supervisor."),
      pool_key("enforce", FIELD(enforce), boolean(),
               "If false, set no limit and recycle nothing, but report what would be done."),
      pool_key("after", FIELD(after), list_of(plain_name()),
               "Start once these pools are ready, and stop before them."),
      pool_key("essential", FIELD(essential), boolean(),
               "If true, Coppice exits with this pool's status when it ends for good."),
      pool_key("start.ready", FIELD(start.ready), readiness(),
               "How to tell that a worker is ready."),
      pool_key("start.timeout", FIELD(start.timeout), positive_duration(),
               "How long a worker may take to be ready."),
      pool_key("start.parallel", FIELD(start.parallel), or_off(integer(1, max_workers)),
               "How many workers may be starting at once.")
          .only(without_master),
      pool_key("stop.signal", FIELD(stop.signal), signal_name(),
               "The signal that asks for a stop."),
      pool_key("stop.scope", FIELD(stop.scope), one_of<StopSpec::Scope>({"main", "tree"}),
               "Whether the first process gets the signal before the rest, or all at once."),
      pool_key("stop.timeout", FIELD(stop.timeout), duration(),
               "How long to wait before the whole tree is killed."),
  };
}

Keys<PoolSpec> memory_keys() {
  const auto of_host = or_off(size_or_share(
      [](const Reading& reading) { return std::optional{reading.loader.context.host.memory}; }));
  const auto of_max =
      or_off(size_or_share([](const Reading& reading) { return reading.pool->memory.max; }));
  const auto of_pool_max =
      or_off(size_or_share([](const Reading& reading) { return reading.pool->memory.pool_max; }));
  constexpr PoolCondition share_has_max{
      [](const PoolSpec& pool, const Value& value) { return !is_share(value) || pool.memory.max; },
      Severity::open, "this is a share of memory.max, which is not set; set it, or write a size",
      true};
  constexpr PoolCondition share_has_pool_max{
      [](const PoolSpec& pool, const Value& value) {
        return !is_share(value) || pool.memory.pool_max;
      },
      Severity::open,
      "this is a share of memory.pool_max, which is not set; set it, or write a size", true};
  constexpr PoolCondition with_threshold{
      [](const PoolSpec& pool, const Value&) {
        return pool.memory.recycle_at || pool.memory.pool_recycle_at || pool.master.recycle_at;
      },
      Severity::open, "there is no limit to stay above; set memory.recycle_at, or remove the key"};
  return {
      pool_key("memory.max", FIELD(memory.max), of_host, "The hard limit for each worker."),
      pool_key("memory.recycle_at", FIELD(memory.recycle_at), of_max,
               "Replace a worker gracefully above this size.")
          .only(share_has_max)
          .otherwise(
              [](PoolSpec& pool) { pool.memory.recycle_at = share_of(pool.memory.max, 0.8); }),
      pool_key("memory.pool_max", FIELD(memory.pool_max), of_host,
               "The hard limit for the whole pool, master included."),
      pool_key("memory.pool_recycle_at", FIELD(memory.pool_recycle_at), of_pool_max,
               "Above this size for the whole pool, replace the worker that frees most.")
          .only(share_has_pool_max)
          .otherwise([](PoolSpec& pool) {
            pool.memory.pool_recycle_at = share_of(pool.memory.pool_max, 0.9);
          }),
      pool_key("master.recycle_at", FIELD(master.recycle_at), of_pool_max,
               "Restart the pool gracefully when the master and its helpers are above this size.")
          .only(with_master)
          .only(share_has_pool_max),
      pool_key("memory.sustain", FIELD(memory.sustain), duration(),
               "How long memory must stay above a recycle_at.")
          .only(with_threshold),
      pool_key("memory.swap_max", FIELD(memory.swap_max), or_off(size()),
               "How much may be swapped out.")
          .otherwise([](PoolSpec& pool) {
            if (pool.memory.max || pool.memory.pool_max) pool.memory.swap_max = 0;
          }),
      pool_key("memory.on_oom", FIELD(memory.on_oom),
               one_of<MemorySpec::OnOom>({"restart", "hold"}),
               "What follows when a worker is killed for memory."),
  };
}

Keys<PoolSpec> cpu_keys() {
  constexpr PoolCondition with_threshold{[](const PoolSpec& pool, const Value&) {
                                           return pool.cpu.recycle_above || pool.cpu.warn_above;
                                         },
                                         Severity::open,
                                         "there is no limit to stay above; set cpu.recycle_above "
                                         "or cpu.warn_above, or remove the key"};
  return {
      pool_key("cpu.max", FIELD(cpu.max), or_off(cores()), "The hard limit for each worker."),
      pool_key("cpu.pool_max", FIELD(cpu.pool_max), or_off(cores()),
               "The hard limit for the whole pool."),
      pool_key("master.cpu_max", FIELD(master.cpu_max), or_off(cores()),
               "The hard limit for the master and its helpers together.")
          .only(with_master),
      pool_key("cpu.weight", FIELD(cpu.weight), integer(1, 10000),
               "The pool's share against other pools, when CPU is short."),
      pool_key("cpu.recycle_above", FIELD(cpu.recycle_above), or_off(cores()),
               "Replace a worker whose demand stays above this."),
      pool_key("cpu.warn_above", FIELD(cpu.warn_above), or_off(cores()),
               "Report a worker whose demand stays above this."),
      pool_key("cpu.sustain", FIELD(cpu.sustain), duration(), "How long demand must stay above.")
          .only(with_threshold),
  };
}

Keys<PoolSpec> recycle_keys() {
  constexpr PoolCondition can_surge{
      [](const PoolSpec& pool, const Value& value) {
        return !pool.profile || pool.profile->surge || trim(value.text) == "0";
      },
      Severity::error, "this master cannot be made to start a replacement first; remove the key"};
  constexpr PoolCondition waits_for_idle{
      [](const PoolSpec& pool, const Value&) {
        return pool.profile->idle != Profile::Idle::any_time;
      },
      Severity::warning, "this profile does not wait for an idle moment; remove the key"};
  return {
      pool_key("recycle.surge", FIELD(recycle.surge), integer(0, max_workers),
               "How many replacements may start before their old workers leave.")
          .only(can_surge)
          .otherwise([](PoolSpec& pool) {
            pool.recycle.surge = !pool.launch.listen.empty() && !pool.profile ? 1 : 0;
          }),
      pool_key("recycle.parallel", FIELD(recycle.parallel), integer(1, max_workers),
               "How many recycles may be under way at once."),
      pool_key("recycle.max_age", FIELD(recycle.max_age), or_off(positive_duration()),
               "Replace a worker by this age."),
      pool_key("recycle.signal", FIELD(recycle.signal), signal_name(),
               "The signal that asks one of a master's workers to leave.")
          .only(with_master),
      pool_key("recycle.settle", FIELD(recycle.settle), duration(),
               "How long a master's new worker needs before it serves, and the next may leave.")
          .only(with_master),
      pool_key("recycle.idle_timeout", FIELD(recycle.idle_timeout), duration(),
               "How long to wait for an idle moment, before going ahead anyway.")
          .only(with_master)
          .only(waits_for_idle),
  };
}

Keys<PoolSpec> leak_keys() {
  constexpr PoolCondition watching{
      [](const PoolSpec& pool, const Value&) { return pool.leak.action != LeakSpec::Action::off; },
      Severity::warning, R"(this does nothing while leak.action is "off"; remove the key)"};
  return {
      pool_key("leak.action", FIELD(leak.action),
               one_of<LeakSpec::Action>({"recycle", "warn", "off"}),
               "What to do about a worker that leaks.")
          .otherwise([](PoolSpec& pool) {
            const bool covered = pool.workers > 1 || pool.recycle.surge > 0 || pool.profile;
            if (covered && has_memory_limit(pool)) pool.leak.action = LeakSpec::Action::recycle;
          }),
      pool_key("leak.warmup", FIELD(leak.warmup), duration(),
               "How long a new worker's growth is ignored.")
          .only(watching),
      pool_key("leak.window", FIELD(leak.window), positive_duration(),
               "How long growth must last to be a leak.")
          .only(watching),
      pool_key("leak.horizon", FIELD(leak.horizon), duration(),
               "Recycle once the limit is forecast within this time.")
          .only(watching),
  };
}

Keys<PoolSpec> log_keys() {
  constexpr PoolCondition with_file{
      [](const PoolSpec& pool, const Value&) { return pool.log.file.has_value(); }, Severity::open,
      "only a file is rotated; set log.file, or remove the key"};
  constexpr PoolCondition rotating{
      [](const PoolSpec& pool, const Value&) { return pool.log.rotate_at.has_value(); },
      Severity::warning, R"(this does nothing while log.rotate_at is "off"; remove the key)"};
  return {
      pool_key("log.file", FIELD(log.file), or_off(file_path()),
               "Where workers' output goes, in place of Coppice's own standard output."),
      pool_key("log.rotate_at", FIELD(log.rotate_at), or_off(size_or_share(nullptr)),
               "Start a new file at this size.")
          .only(with_file),
      pool_key("log.keep", FIELD(log.keep), integer(0, 1000), "How many rotated files to keep.")
          .only(with_file)
          .only(rotating),
  };
}

Keys<PoolSpec> health_keys() {
  constexpr PoolCondition with_check{
      [](const PoolSpec& pool, const Value&) { return pool.health.probe || pool.launch.watchdog; },
      Severity::open, "there is no check; set health.http, tcp or exec, or remove the key"};
  constexpr PoolCondition with_probe{
      [](const PoolSpec& pool, const Value&) { return pool.health.probe.has_value(); },
      Severity::warning, "a watchdog has only its own time; remove the key"};
  return {
      pool_key("health.http", FIELD(health.probe), or_off(probe(Probe::Kind::http)),
               "A URL that a healthy worker answers."),
      pool_key("health.tcp", FIELD(health.probe), or_off(probe(Probe::Kind::tcp)),
               "An address at which a healthy worker accepts a connection."),
      pool_key("health.exec", FIELD(health.probe), or_off(probe(Probe::Kind::exec)),
               "A command that exits with 0 if the worker is healthy."),
      pool_key("health.watchdog", FIELD(launch.watchdog), or_off(positive_duration()),
               "The longest that a healthy worker goes without sending WATCHDOG=1."),
      pool_key("health.interval", FIELD(health.interval), positive_duration(),
               "The time between checks.")
          .only(with_check)
          .only(with_probe),
      pool_key("health.timeout", FIELD(health.timeout), positive_duration(),
               "How long one check may take.")
          .only(with_check)
          .only(with_probe),
      pool_key("health.failures", FIELD(health.failures), integer(1, 1000),
               "How many checks must fail in a row before the worker is replaced.")
          .only(with_check)
          .only(with_probe),
  };
}

Keys<PoolSpec> hook_keys() {
  constexpr PoolCondition with_hook{[](const PoolSpec& pool, const Value&) {
                                      const HooksSpec& hooks = pool.hooks;
                                      return !hooks.before_recycle.empty() ||
                                             !hooks.after_exit.empty() || !hooks.on_event.empty();
                                    },
                                    Severity::open, "there is no hook; set one, or remove the key"};
  return {
      pool_key("hooks.before_recycle", FIELD(hooks.before_recycle), argv(),
               "A command to run before a worker is recycled, while it is still alive."),
      pool_key("hooks.after_exit", FIELD(hooks.after_exit), argv(),
               "A command to run after a worker has ended."),
      pool_key("hooks.on_event", FIELD(hooks.on_event), argv(),
               "A command to run on each of the pool's events."),
      pool_key("hooks.timeout", FIELD(hooks.timeout), positive_duration(),
               "How long a hook may take.")
          .only(with_hook),
  };
}

Keys<PoolSpec> sandbox_keys() {
  constexpr PoolCondition with_filter{
      [](const PoolSpec& pool, const Value& value) {
        return pool.launch.sandbox.filters() || items_of(value).empty();
      },
      Severity::open, "no call is denied; set sandbox.seccomp or sandbox.deny, or remove the key"};
  return {
      pool_key("sandbox.seccomp", FIELD(launch.sandbox.seccomp),
               one_of<SandboxSpec::Filter>({"off", "default", "strict"}),
               "The set of system calls to deny."),
      pool_key("sandbox.deny", FIELD(launch.sandbox.deny), list_of(system_call()),
               "Further calls and @groups to deny."),
      pool_key("sandbox.allow", FIELD(launch.sandbox.allow), list_of(system_call()),
               "Calls and @groups to allow after all.")
          .only(with_filter),
      pool_key("sandbox.on_deny", FIELD(launch.sandbox.on_deny),
               one_of<SandboxSpec::OnDeny>({"eperm", "kill", "audit"}),
               "Whether a denied call fails, kills the process, or is only logged by the kernel.")
          .only(with_filter),
      pool_key("sandbox.no_new_privs", FIELD(launch.sandbox.no_new_privs), boolean(),
               "Whether set-user-ID programs and file capabilities lose their effect.")
          .otherwise([](PoolSpec& pool) {
            pool.launch.sandbox.no_new_privs = pool.launch.sandbox.filters();
          }),
      pool_key("sandbox.capabilities", FIELD(launch.sandbox.capabilities),
               maybe(list_of(capability())), "The only capabilities that a worker can ever hold."),
      pool_key("sandbox.ambient_capabilities", FIELD(launch.sandbox.ambient_capabilities),
               list_of(capability()), "Capabilities that a worker holds although it is not root."),
      pool_key("sandbox.max_processes", FIELD(max_processes), or_off(integer(1, 4194304)),
               "The most processes and threads in the whole pool."),
  };
}

}  // namespace

const Keys<PoolSpec>& pool_keys() {
  static const Keys<PoolSpec> keys = [] {
    Keys<PoolSpec> all;
    for (const auto section : {launch_keys, lifecycle_keys, memory_keys, cpu_keys, recycle_keys,
                               leak_keys, log_keys, health_keys, hook_keys, sandbox_keys}) {
      std::ranges::move(section(), std::back_inserter(all));
    }
    return all;
  }();
  return keys;
}

}  // namespace coppice::load

std::vector<std::string> coppice::changed_keys(const PoolSpec& before, const PoolSpec& after) {
  const bool profile_edited = before.profile && after.profile && *before.profile != *after.profile;
  std::vector<std::string> names;
  for (const auto& key : load::pool_keys()) {
    const bool differs = key.show && key.show(before) != key.show(after);
    if (differs || (key.name == "profile" && profile_edited)) names.emplace_back(key.name);
  }
  return names;
}
