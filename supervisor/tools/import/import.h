// Other supervisors' files as policies. Pure: the caller supplies the files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "policy/load.h"

namespace coppice::imports {

struct Context {
  LoadContext load;  // reads the files, and validates each translated setting
  std::function<std::vector<std::string>(const std::string& pattern)> glob;
  // The path with its links followed. Nothing, if there is no such file.
  std::function<std::optional<std::string>(const std::string& path)> real_path;
  std::function<std::optional<std::string>(const std::string& name)> variable;
  std::string host_name;
  std::string environment;  // which of pm2's env_NAME to use, if any
};

struct Translation {
  std::string policy;                 // a fragment for conf.d/
  std::vector<std::string> warnings;  // one for each setting that was left out or changed
};

// Each takes an absolute path.
Result<Translation> from_supervisord(const std::string& path, const Context& context);
Result<Translation> from_systemd(const std::string& path, const Context& context);
Result<Translation> from_pm2(const std::string& path, const Context& context);

}  // namespace coppice::imports
