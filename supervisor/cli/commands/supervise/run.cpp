// coppice run and coppice wrap, and the hidden commands that their daemon runs.
#include <sys/stat.h>

#include <algorithm>

#include "supervisor/base/version.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/commands/supervise/init_options.h"
#include "supervisor/cli/commands/supervise/pool_options.h"
#include "supervisor/daemon/state/policies.h"
#include "supervisor/daemon/supervise.h"
#include "supervisor/keeper/init.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/fs/safe_path.h"
#include "supervisor/os/host/service.h"
#include "supervisor/os/host/shell.h"
#include "supervisor/tracer/tracer.h"

namespace coppice::cli {
namespace {

// The settings that make a pool behave like an init's child. The user's come last, and override.
std::vector<std::string> init_settings(const keeper::InitSettings& wrapping,
                                       const std::vector<std::string>& given) {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  std::vector<std::string> settings{"restart=never", "essential=true",
                                    fmt::format("umask={:03o}", mask)};
  const auto sets = [&](std::string_view start) {
    return std::ranges::any_of(given, [&](const auto& each) { return each.starts_with(start); });
  };
  if (const int stop = wrapping.rewritten(SIGTERM); stop != SIGTERM && stop != 0) {
    settings.push_back(fmt::format("stop.signal={}", stop));
  }
  if (wrapping.to_group && !sets("profile")) settings.emplace_back("stop.scope=tree");
  // By default there is no start timeout, and readiness and the watchdog follow what our own
  // service manager expects.
  if (!sets("start.ready") && !sets("start=")) {
    settings.emplace_back("start.timeout=365d");
    if (std::getenv("NOTIFY_SOCKET") && !sets("profile")) {
      settings.emplace_back("start.ready=notify");
      const std::optional<Duration> period = os::watchdog_period(::getpid());
      if (period && !sets("health")) {
        settings.push_back(fmt::format("health.watchdog={}ms", *period / 1ms));
      }
    }
  }
  settings.insert(settings.end(), given.begin(), given.end());
  return settings;
}

Result<int> run_wrap(const Arguments& arguments) {
  if (arguments.has("version")) return print_text(fmt::format("coppice {}\n", build_version()));
  if (arguments.has("license")) return print_text("Apache License, Version 2.0\n");
  if (arguments.command.empty()) return fail("there is no command; write it after --");
  daemon::Wrap wrap{.command = arguments.command};
  wrap.wrapping = TRY(wrapping_from(arguments));
  const std::vector<std::string> given = settings_given(arguments);
  if (given.empty() && !arguments.has("socket")) {
    return keeper::run_as_init(wrap.command, wrap.wrapping, StopSpec{}.timeout);
  }

  const std::string folder = os::current_folder();
  wrap.settings = init_settings(wrap.wrapping, given);
  if (const auto socket = arguments.last("socket")) wrap.socket = resolve_path(*socket, folder);
  wrap.cgroups = TRY(cgroups_mode(arguments));
  const auto own_failure = [](const Error& error) {
    print_error(error);
    return os::own_failure;
  };
  return daemon::supervise({.path = folder, .wrap = std::move(wrap), .report_error = own_failure});
}

Result<int> run_supervisor(const Arguments& arguments) {
  // This cannot fail, as it runs again at an upgrade, when the folder may be gone.
  std::string path = resolve_path(policy_file_given(arguments), os::named_folder());
  return daemon::supervise({.path = std::move(path), .report_error = print_error});
}

Result<int> run_vet(const Arguments& /*none*/) {
  TRY(daemon::check_state(TRY(os::read_all(STDIN_FILENO, gib))));
  return print_text(daemon::state_is_readable);
}

}  // namespace

Command wrap_command() {
  std::vector<Option> options = pool_options();
  options.insert(options.end(),
                 {{"socket", 0, "PATH", "Open a control socket there"}, cgroups_option});
  std::ranges::copy(init_options(), std::back_inserter(options));
  return {.summary = "Supervise one command, as an init wrapper",
          .details = R"(
It reaps, passes on signals and the exit status, and takes the flags of tini and
dumb-init. The word "wrap" may be left out. Through a link named tini or dumb-init,
so may the "--", and the defaults are that program's.

  coppice -- ./server
  coppice --handover --recycle-at 400M -- node app.js
  coppice --profile gunicorn --recycle-at 400M -- gunicorn app:app -w 4)",
          .options = std::move(options),
          .takes_command = true,
          .run = run_wrap};
}

Command run_command() {
  return {.summary = "Supervise a policy's pools, in the foreground",
          .details = R"(
TERM and INT stop everything gracefully, and HUP reloads. Workers that an earlier
supervisor of the same files left running are adopted.

  coppice run -c ./coppice.toml)",
          .operands = {policy_operand},
          .options = {policy_option},
          .run = run_supervisor};
}

Command tracer_command() {
  return {.summary = "Trace a worker for the daemon that is on standard input",
          .run = [](const Arguments& /*none*/) -> Result<int> { tracer::run_tracer(); }};
}

// Before an upgrade the old daemon runs the new binary's `vet`, so its name and output are fixed.
Command vet_command() {
  return {.summary = "Say whether this binary can read the snapshot on standard input",
          .run = run_vet};
}

}  // namespace coppice::cli
