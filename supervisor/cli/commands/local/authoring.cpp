// The commands that help to write a policy: profiles, schema and import.
#include <glob.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "plugins/rules/catalog.h"
#include "policy/describe.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/view/table.h"
#include "supervisor/daemon/state/policy_files.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/tools/import/import.h"

namespace coppice::cli {
namespace {

Result<ProfileFile> profile_named(const std::string& name, const std::vector<ProfileFile>& files) {
  std::vector<std::string> names;
  for (const ProfileFile& file : files) {
    if (file.profile->name == lower_case(name)) return file;
    names.push_back(file.profile->name);
  }
  return fail(Fault::not_found, "there is no profile \"{}\"; {}", name,
              profile_advice(name, names));
}

Result<int> run_profiles(const Arguments& arguments) {
  const std::string path = TRY(policy_path(arguments));
  std::vector<ProfileFile> files = TRY(list_profiles(path, daemon::disk_context()));
  const auto name = arguments.last("NAME");
  if (name) files = {TRY(profile_named(*name, files))};
  if (arguments.has("json")) return print_text(profiles_json(files) + "\n");
  if (name) return print_text(files.front().text);

  std::vector<view::Row> rows;
  rows.reserve(files.size());
  for (const ProfileFile& file : files) {
    rows.push_back({file.profile->name, file.profile->description, file.path});
  }
  return print_lines(view::table({{"PROFILE"}, {"FOR"}, {"FILE"}}, rows));
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return paths;
}

std::optional<std::string> real_path_of(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (::realpath(path.c_str(), real.data()) == nullptr) return std::nullopt;
  return real.data();
}

imports::Context import_context() {
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), host_name.size() - 1);
  imports::Context context{.load = daemon::disk_context(),
                           .glob = paths_matching,
                           .real_path = real_path_of,
                           .variable =
                               [](const std::string& name) {
                                 const char* value = std::getenv(name.c_str());
                                 return value ? std::optional<std::string>{value} : std::nullopt;
                               },
                           .host_name = host_name.data()};
  // Nothing in these files is run, so it does not matter who can write them.
  context.load.read = [](const std::string& path) { return os::read_file(path); };
  return context;
}

Result<int> run_import(const Arguments& arguments) {
  const std::string format = lower_case(*arguments.last("FORMAT"));
  const auto translate = format == "supervisord" ? imports::from_supervisord
                         : format == "systemd"   ? imports::from_systemd
                         : format == "pm2"       ? imports::from_pm2
                                                 : nullptr;
  if (!translate) {
    return fail(Fault::invalid, "cannot import from \"{}\"; write supervisord, systemd or pm2",
                format);
  }
  imports::Context context = import_context();
  context.environment = arguments.last("env").value_or("");
  if (arguments.has("env") && format != "pm2") {
    return fail(Fault::invalid, "--env is for pm2's files; leave it out");
  }
  const bool piped = arguments.last("FILE") == "-" && format == "pm2";
  const std::string path = TRY(absolute_path(piped ? "stdin" : *arguments.last("FILE")));
  if (piped) {
    context.load.read = [&](const std::string& file) {
      return file == path ? os::read_all(STDIN_FILENO) : os::read_file(file);
    };
  }
  const imports::Translation translation = TRY(translate(path, context));
  for (const std::string& warning : translation.warnings) remark("warning: " + warning);
  return print_text(translation.policy);
}

}  // namespace

Command profiles_command() {
  return {.summary = "List the kinds of master that Coppice knows, or print one",
          .details =
              "Your own go in profiles/ beside the policy. To start from one that is built in:\n"
              "  coppice profiles generic > /etc/coppice/profiles/mine.toml",
          .operands = {{"NAME", "The profile to print", false}},
          .options = {{"config", 'c', "FILE", "The policy whose profiles/ to read"}, json_option},
          .run = run_profiles};
}

Command schema_command() {
  return {
      .summary = "Print the policy's JSON Schema, for editors and CI",
      .details = "It knows the keys and the forms of their values. `coppice check` knows more.",
      .run = [](const Arguments&) { return print_text(policy_schema(rules::catalog()) + "\n"); }};
}

Command import_command() {
  return {.summary = "Print the policy that matches a supervisord, systemd or pm2 file",
          .details =
              "Each setting with no equivalent gets a warning, and a comment in the policy.\n"
              "  coppice import supervisord /etc/supervisor/supervisord.conf > moved.toml\n"
              "  coppice import systemd /etc/systemd/system/web.service > web.toml\n"
              "  pm2 jlist | coppice import pm2 - > apps.toml",
          .operands = {{"FORMAT", "supervisord, systemd or pm2"},
                       {"FILE", "The file to translate. For pm2, - is standard input"}},
          .options = {{"env", 0, "NAME", "Use a pm2 app's env_NAME, as `pm2 start --env` does"}},
          .run = run_import};
}

}  // namespace coppice::cli
