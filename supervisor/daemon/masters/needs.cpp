#include "supervisor/daemon/masters/needs.h"

#include <glob.h>
#include <sys/stat.h>

#include <span>
#include <sstream>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/variables.h"

namespace coppice::daemon {
namespace {

// Without its comments. Empty for anything but a text file of a modest size.
std::string settings_in(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Result<os::Fd> file = os::open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const std::string text = file ? os::read_all(file->get(), mib).value_or("") : "";
  if (text.find('\0') != std::string::npos) return "";
  std::string settings;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    if (trim(line).find_first_of("#;") != 0) settings += line + '\n';
  }
  return settings;
}

std::string settings_in_files(const std::string& pattern) {
  std::string text;
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  for (std::size_t i = 0; i < found.gl_pathc; ++i) text += settings_in(found.gl_pathv[i]);
  ::globfree(&found);
  return text;
}

std::vector<std::string> strings_in(const std::string& path) {
  const std::string block = os::read_file(path).value_or("");
  std::vector<std::string> strings;
  for (const std::string_view each : split(block, '\0')) {
    if (!each.empty()) strings.emplace_back(each);
  }
  return strings;
}

bool is_our_root(const std::string& path) {
  struct stat ours{};
  struct stat theirs{};
  return ::stat("/", &ours) == 0 && ::stat(path.c_str(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

}  // namespace

std::string settings_of_master(const PoolSpec& spec, const Environment& inherited) {
  const LaunchSpec& launch = spec.launch;
  const Profile& profile = *spec.profile;
  const std::string command = join(launch.command, " ");
  std::string text = command + '\n';
  for (const Environment* env : {&inherited, &launch.env}) {
    for (const auto& [name, value] : *env) text += fmt::format("{}={}\n", name, value);
  }
  for (const std::string& word : std::span{launch.command}.subspan(1)) {
    text += settings_in(resolve_path(word.substr(word.find('=') + 1), launch.directory));
  }
  if (!profile.config_option || !profile.config_option->found_in(command)) {
    for (const std::string& pattern : profile.config_files) {
      text += settings_in_files(resolve_path(pattern, launch.directory));
    }
  }
  return text;
}

std::vector<std::string> unmet_needs(const PoolSpec& spec, const Environment& inherited) {
  const std::string text = settings_of_master(spec, inherited);
  std::vector<std::string> messages;
  for (const Need& need : spec.profile->needs) {
    const bool applies = !need.when || need.when->found_in(text);
    if (applies && !(need.unless && need.unless->found_in(text))) messages.push_back(need.message);
  }
  return messages;
}

std::vector<std::string> unmet_needs_of_process(PoolSpec spec, int pid) {
  const std::string folder = fmt::format("/proc/{}/", pid);
  spec.launch = {.command = strings_in(folder + "cmdline")};
  spec.launch.directory = folder + "cwd";
  const Argv& command = spec.launch.command;
  const bool is_title = command.empty() || command.front().find(' ') != std::string::npos;
  if (is_title || !is_our_root(folder + "root")) return {};
  return unmet_needs(spec, os::environment_of(strings_in(folder + "environ")));
}

}  // namespace coppice::daemon
