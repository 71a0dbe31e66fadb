// coppice top: its options.
#include <algorithm>

#include "policy/values.h"
#include "supervisor/base/text.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/client.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/top/live.h"
#include "supervisor/cli/top/screen.h"

namespace coppice::cli {
namespace top {
namespace {

Result<Sort> parse_top_sort(std::string_view name) {
  const auto* const found = std::ranges::find(sort_names, lower_case(name));
  if (found != sort_names.end()) return static_cast<Sort>(found - sort_names.begin());
  return fail(Fault::invalid, "cannot sort by \"{}\"; choose one of {}", name,
              join({sort_names.begin(), sort_names.end()}, ", "));
}

Result<int> run_top(const Arguments& arguments) {
  const Duration interval = TRY(parse_duration(arguments.last("interval").value_or("1s")));
  if (interval < 100ms) return fail(Fault::invalid, "--interval is too short; write 100ms or more");
  Model model{.sort = TRY(parse_top_sort(arguments.last("sort").value_or("name")))};
  const Client client = TRY(Client::from(arguments));
  const std::optional<std::string> target = arguments.last("TARGET");
  show_status(model, TRY(client.query(status_request(target))));

  if (arguments.has("json")) return print_text(model.status.line());
  if (!is_capable_terminal(STDOUT_FILENO) || ::isatty(STDIN_FILENO) == 0) {
    return print_lines(entry_table(model, display_of(STDOUT_FILENO)));
  }
  TRY(run_live(client.socket(), target, interval, std::move(model)));
  return 0;
}

}  // namespace
}  // namespace top

Command top_command() {
  return {.summary = "Watch pools and workers live, and explain or recycle one",
          .details = R"(
Shows memory against its limit, its history, a leak's rate and the time left, CPU,
and the latest events. Press ? for the keys. With --json, or without a terminal,
it prints once.)",
          .operands = {optional_target},
          .options = client_options({{"sort", 0, "KEY", "name, memory, use, growth, left or cpu"},
                                     {"interval", 0, "TIME", "Between updates. Default: 1s"},
                                     json_option}),
          .run = top::run_top};
}

}  // namespace coppice::cli
