#include "supervisor/daemon/launch/release_check.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "supervisor/base/digest.h"
#include "supervisor/os/host/shell.h"

namespace coppice::daemon {
namespace {

// Any other file that a command names may be a log or a database, which changes all the time.
bool names_code(std::string_view word) {
  constexpr std::array endings{".js",  ".mjs", ".cjs", ".ts",  ".py",  ".rb", ".ru",
                               ".php", ".pl",  ".sh",  ".jar", ".war", ".dll"};
  return std::ranges::any_of(endings, [&](const char* ending) { return word.ends_with(ending); });
}

// The inode is left out, since it differs in each container of one image.
std::string stamp_of(const std::string& path) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return "";
  return fmt::format("{} {}.{}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

std::string stamp_of_program(const LaunchSpec& launch) {
  const std::string& name = launch.command.front();
  if (name.find('/') != std::string::npos) return stamp_of(resolve_path(name, launch.directory));
  const char* ours = std::getenv("PATH");
  const auto own = launch.env.find("PATH");
  const std::string path{own != launch.env.end() ? own->second : ours ? ours : os::usual_path};
  for (const std::string_view folder : split(path, ':')) {
    if (std::string stamp = stamp_of(resolve_path(name, folder)); !stamp.empty()) return stamp;
  }
  return "";
}

}  // namespace

std::string release_of(const LaunchSpec& launch) {
  std::error_code unused;
  std::vector<std::string> parts = launch.command;
  parts.push_back(std::filesystem::canonical(launch.directory, unused).string());
  parts.push_back(stamp_of_program(launch));
  for (const std::string& word : launch.command) {
    if (names_code(word)) parts.push_back(stamp_of(resolve_path(word, launch.directory)));
  }
  for (const auto& [name, value] : launch.env) parts.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{:016x}", digest(join(parts, "\n")));
}

void ReleaseCheck::on_ready(const Worker& worker) {
  if (is_attached(worker) || !pending_.insert(worker.pool_name).second) return;
  lane_.run([spec = worker.launched_as] { return release_of(spec->launch); },
            [this, id = worker.id, pool = worker.pool_name](std::string release) {
              pending_.erase(pool);
              inbox_.post(core::ReleaseSeen{id, std::move(release)});
            });
}

}  // namespace coppice::daemon
