// coppice watch: an attached pool with no file, and the live view of it.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/connection.h"
#include "supervisor/cli/client/locate.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/commands/supervise/pool_options.h"
#include "supervisor/cli/top/live.h"
#include "supervisor/daemon/attach/locate.h"
#include "supervisor/daemon/state/policies.h"
#include "supervisor/daemon/supervise.h"
#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/process.h"

namespace coppice::cli {
namespace {

constexpr std::array service_options{
    Option{"unit", 0, "NAME", "A systemd unit"},
    Option{"cgroup", 0, "PATH", "A cgroup, such as a container's"},
    Option{"pid-file", 0, "PATH", "The process that this file names, and its descendants"},
    Option{"pid", 0, "PID", "This process and its descendants, until it ends"}};

Result<std::string> attach_setting(const Arguments& arguments) {
  std::vector<std::string> settings;
  for (const Option& option : service_options) {
    std::string key{option.name};
    std::ranges::replace(key, '-', '_');
    for (const std::string& value : arguments.all(option.name)) {
      settings.push_back(fmt::format("attach.{}={}", key, value));
    }
  }
  if (settings.size() == 1) return settings.front();
  return fail(Fault::invalid, "name one service, with --unit, --cgroup, --pid-file or --pid");
}

// Any other service may be about to start, but a pid that is absent never comes.
Result<> check_watchable(const daemon::Invocation& invocation) {
  const daemon::LoadedPolicy loaded = TRY(daemon::load_recorded(invocation));
  const AttachSpec& attach = *loaded.policy->pools.front()->launch.attach;
  if (attach.kind != AttachSpec::Kind::pid) return {};
  const auto found = daemon::locate_service({.attach = attach});
  return found ? Result<>{} : fail(Fault::not_found, "{}; see `ps`", found.error().message);
}

// Another supervisor may have the socket, and then ours is about to fail.
bool is_served_by_child_of(const std::string& socket, int keeper) {
  Result<Connection> connection = Connection::open(socket, {"status"});
  if (!connection) return false;
  const Result<std::optional<Json>> reply = connection->read(os::now() + 1s);
  return reply && *reply && (**reply)["result"]["supervisor"]["keeper_pid"].integer() == keeper;
}

// The supervisor is a child that ends with us. Only what it says as it fails to start is shown.
Result<int> watch_on_terminal(const daemon::Invocation& invocation) {
  const std::string& socket = *invocation.wrap->socket;
  const os::Fd errors = TRY(os::file_in_memory());
  const os::Fd nowhere = TRY(os::open_at(AT_FDCWD, "/dev/null", O_RDWR));
  const int parent = ::getpid();
  const int child = ::fork();
  if (child < 0) return os::failure("cannot start the supervisor");
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::setsid();
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nowhere.get(), fd);
    ::dup2(errors.get(), STDERR_FILENO);
    const Result<int> status = ::getppid() == parent ? daemon::supervise(invocation) : 0;
    ::_exit(status ? *status : print_error(status.error()));
  }

  int status = 0;
  while (!is_served_by_child_of(socket, child)) {
    if (::waitpid(child, &status, WNOHANG) == child) {
      ::lseek(errors.get(), 0, SEEK_SET);
      print_to_stderr(os::read_all(errors.get()).value_or(""));
      return os::exit_from_wait_status(status).status();
    }
    std::this_thread::sleep_for(10ms);
  }
  const Result<> shown = top::run_live(socket, std::nullopt, 1s, {});
  ::kill(child, SIGTERM);
  ::waitpid(child, &status, 0);
  return shown.map([] { return 0; });
}

Result<int> run_watch(const Arguments& arguments) {
  const std::string folder = os::current_folder();
  daemon::Wrap watch{
      .settings = {TRY(attach_setting(arguments))},
      .socket = resolve_path(arguments.last("socket").value_or(watch_socket(::getpid())), folder),
      .cgroups = SupervisorSpec::Cgroups::off,
      .logs_json = arguments.has("json")};
  std::ranges::move(settings_given(arguments), std::back_inserter(watch.settings));
  watch.settings.push_back(fmt::format("enforce={}", arguments.has("enforce")));
  const daemon::Invocation invocation{
      .path = folder, .wrap = std::move(watch), .report_error = print_error};
  TRY(check_watchable(invocation));
  const bool is_live =
      is_capable_terminal(STDOUT_FILENO) && ::isatty(STDIN_FILENO) != 0 && !arguments.has("json");
  return is_live ? watch_on_terminal(invocation) : daemon::supervise(invocation);
}

}  // namespace

Command watch_command() {
  std::vector<Option> options{service_options.begin(), service_options.end()};
  options.push_back({"enforce", 0, "", "Recycle its workers, and do not only report"});
  std::ranges::copy(attached_pool_options(), std::back_inserter(options));
  options.insert(options.end(), {{"socket", 0, "PATH", "Open the control socket there"},
                                 {"json", 0, "", "Print the events as JSON"}});
  return {.summary = "Watch a service that is already running",
          .details = R"(
It moves no process, writes no limit and restarts nothing. It shows the live view
on a terminal, and events otherwise. Meanwhile the other commands, such as
`coppice explain main`, work from another terminal.

  coppice watch --unit salt-master --profile salt-master
  coppice watch --unit app --profile gunicorn --recycle-at 400M --enforce)",
          .options = std::move(options),
          .run = run_watch};
}

}  // namespace coppice::cli
