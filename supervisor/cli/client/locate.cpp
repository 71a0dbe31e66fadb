#include "supervisor/cli/client/locate.h"

#include <unistd.h>

#include "plugins/rules/catalog.h"
#include "policy/load.h"
#include "supervisor/base/text.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/connection.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/host/variables.h"

namespace coppice::cli {
namespace {

// Drops blanks, quotes and brackets, so that `"supervisor" . socket` becomes supervisor.socket.
std::string bare_key(std::string_view written) {
  std::string key{written};
  std::erase_if(key, [](char letter) {
    return std::string_view{" \t\r\"'[]"}.find(letter) != std::string_view::npos;
  });
  return key;
}

// Returns a policy that holds only the line which sets the socket, at the same line number so that
// errors point to it. A misspelt key or table still counts. Otherwise the command would go to the
// default socket, and perhaps to another supervisor.
std::optional<std::string> isolate_socket_setting(std::string_view text) {
  if (text.find('\0') != text.npos) return std::string{text};  // UTF-16: the loader will say so
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string table;
  std::string_view open_quotes;
  std::size_t above = 0;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const std::size_t number = above++;
    if (line.starts_with('#')) continue;
    const bool in_pool = table.starts_with("pool") || table.starts_with("defaults");
    const bool quoted = !open_quotes.empty();
    for (const std::string_view quotes : {R"(""")", "'''"}) {
      if (line.find(quotes) == line.npos || line.find(quotes) != line.rfind(quotes)) continue;
      if (!quoted || quotes == open_quotes) open_quotes = quoted ? "" : quotes;
    }
    if (line.starts_with('[')) {
      const std::string named = bare_key(line.substr(0, line.find_first_of("]#")));
      if (!quoted || named == "supervisor") table = named;
      continue;
    }
    if (in_pool) continue;
    const std::string key = bare_key(line.substr(0, line.find_first_of("=:")));
    const bool whole_table = key == "supervisor" && line.find("socket") != line.npos;
    if (whole_table || key == "supervisor.socket") return std::string(number, '\n').append(whole);
    if (!nearest(key, {"socket"})) continue;
    return (std::string(std::max<std::size_t>(number, 1) - 1, '\n') + "[supervisor]\n")
        .append(whole);
  }
  return std::nullopt;
}

// A file in conf.d may set the socket too. One that this user cannot read is skipped.
Result<std::string> socket_in_files(const std::string& given) {
  const std::string path = TRY(absolute_path(given));
  const Result<std::string> text = os::read_file(path);
  if (!text) return fail(Fault::invalid, "{}", text.error().message);
  std::string socket = TRY(socket_in_policy(*text, path, os::default_socket()));

  const std::string folder = resolve_path("conf.d", folder_of(path));
  for (const std::string& name : os::list_folder(folder).value_or(std::vector<std::string>{})) {
    if (!is_toml_name(name)) continue;
    const std::string fragment = resolve_path(name, folder);
    socket = TRY(socket_in_policy(os::read_file(fragment).value_or(""), fragment, socket));
  }
  return socket;
}

// With no supervisor at the usual place, a watch that is running is what is meant.
Result<std::string> or_a_watch(const std::string& usual) {
  if (::access(usual.c_str(), F_OK) == 0) return usual;
  const std::string folder = folder_of(os::default_socket());
  std::vector<std::string> watches;
  for (const std::string& name : os::list_folder(folder).value_or(std::vector<std::string>{})) {
    const std::string path = resolve_path(name, folder);
    if (name.starts_with("watch-") && Connection::open(path, {"status"})) watches.push_back(path);
  }
  if (watches.size() < 2) return watches.empty() ? usual : watches.front();
  return fail(Fault::invalid, "several watches are running; give --socket one of {}",
              join(watches, ", "));
}

}  // namespace

Result<std::string> socket_in_policy(std::string_view text, const std::string& path,
                                     const std::string& otherwise) {
  const std::optional<std::string> setting = isolate_socket_setting(text);
  if (!setting) return otherwise;
  const LoadContext alone{
      .host = {.default_socket = otherwise},
      .rules = rules::catalog(),
      .read = [&](const std::string&) -> Result<std::string> { return *setting + '\n'; },
      .list = [](const std::string&) -> Result<std::vector<std::string>> { return {}; }};
  return TRY(load_policy(path, alone)).supervisor.socket;
}

Result<std::string> locate_socket(const Arguments& arguments) {
  if (const auto given = arguments.last("socket")) {
    if (given->empty()) return fail(Fault::invalid, "--socket is empty; give it a path");
    return *given;
  }
  if (const auto file = arguments.last("config")) return socket_in_files(*file);
  if (const auto named = os::variable("COPPICE_SOCKET"); !named.empty()) return std::string{named};
  const bool has_policy = ::access(default_policy_file, R_OK) == 0;
  return or_a_watch(has_policy ? TRY(socket_in_files(default_policy_file)) : os::default_socket());
}

std::string watch_socket(int pid) {
  return fmt::format("{}/watch-{}.sock", folder_of(os::default_socket()), pid);
}

}  // namespace coppice::cli
