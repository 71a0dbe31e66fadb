// coppice run, and the check that an upgrade makes of the next binary.
#include "supervisor/cli/command.h"
#include "supervisor/cli/dispatch.h"
#include "supervisor/daemon/mission.h"
#include "supervisor/os/files.h"

namespace coppice::cli {
namespace {

Result<int> run_supervisor(const Arguments& arguments) {
  const std::string file = arguments.last("config").value_or("/etc/coppice/coppice.toml");
  return daemon::supervise(
      {.path = resolve_path(file, os::current_folder()), .complain = complain});
}

Result<int> run_vet(const Arguments& /*none*/) {
  TRY(daemon::check_state(TRY(os::read_all(STDIN_FILENO, gib))));
  TRY(os::write_all(STDOUT_FILENO, daemon::state_is_readable));
  return 0;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Supervise a policy's pools, in the foreground",
          .details = R"(
TERM and INT stop everything gracefully, and HUP reloads. Workers that an earlier
supervisor of the same files left running are adopted.

  coppice run -c ./coppice.toml)",
          .options = {{"config", 'c', "FILE", "The policy; default /etc/coppice/coppice.toml"}},
          .run = run_supervisor};
}

// Every release runs this of the next, so its name and its answer are fixed.
Command vet_command() {
  return {.name = "vet",
          .summary = "Say whether this binary can read the snapshot on standard input",
          .run = run_vet};
}

}  // namespace coppice::cli
