// The keys that say what a pool runs, how it starts and stops, and what it may do.
#include <algorithm>

#include "policy/keys/attach.h"
#include "policy/values.h"

namespace coppice::load {
namespace {

Type<std::string> system_call() {
  return {pattern().schema,
          [](const Value& value, Reading& reading) -> Result<std::string> {
            std::string name = lower_case(TRY(trimmed_text(value)));
            if (reading.loader.context.is_system_call(name)) return name;
            return fail(R"({} is no system call or group; write one such as "ptrace" or "@mount")",
                        quote(name));
          },
          Value::of_text};
}

Type<std::string> capability() {
  return {pattern().schema,
          [](const Value& value, Reading&) -> Result<std::string> {
            return format_capability(TRY(parse_capability(TRY(trimmed_text(value)))));
          },
          Value::of_text};
}

}  // namespace

Keys<PoolSpec> launch_keys() {
  constexpr PoolCondition with_unix_socket{
      [](const PoolSpec& pool, const Value&) {
        return std::ranges::any_of(pool.launch.listen, &Address::is_unix);
      },
      Severity::open, "the pool listens on no Unix socket; remove the key"};
  return {
      attach_key(),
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
      pool_key("stdin", FIELD(launch.input), one_of<LaunchSpec::Input>({"null", "pipe"}),
               "Whether standard input is /dev/null, or a pipe that stays open and empty."),
      pool_key("ignore_sigpipe", FIELD(launch.ignore_sigpipe), boolean(),
               "Whether workers start with SIGPIPE ignored, as under systemd and supervisord."),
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

}  // namespace coppice::load
