// What `coppice run`, `wrap` or `watch` was started with.
#pragma once

#include <optional>

#include "policy/spec.h"
#include "supervisor/keeper/signals.h"

namespace coppice::daemon {

// One pool, with no policy file and no state folder.
struct Wrap {
  Argv command;                       // none for a watch
  std::vector<std::string> settings;  // "KEY=VALUE"
  std::optional<std::string> socket;
  SupervisorSpec::Cgroups cgroups = SupervisorSpec::Cgroups::automatic;
  keeper::InitSettings wrapping;
  bool logs_json = false;
};

struct Invocation {
  std::string path;  // absolute: the policy file, or for a wrap the folder that it runs in
  std::optional<Wrap> wrap;
  int (*report_error)(const Error&) = nullptr;  // prints it, and gives the exit status

  bool is_watch() const { return wrap && wrap->command.empty(); }
  bool is_init() const { return wrap && !is_watch(); }
};

}  // namespace coppice::daemon
