// What `run` and `wrap` ask for, and the way in to the supervisor.
#pragma once

#include <optional>

#include "policy/spec.h"
#include "supervisor/keeper/signals.h"

namespace coppice::daemon {

struct Wrap {
  Argv command;
  std::vector<std::string> settings;  // "KEY=VALUE"
  std::optional<std::string> socket;
  SupervisorSpec::Cgroups cgroups = SupervisorSpec::Cgroups::automatic;
  keeper::Wrapping wrapping;
};

struct Mission {
  std::string path;  // absolute: the policy file, or for a wrap the folder that it runs in
  std::optional<Wrap> wrap;
  int (*complain)(const Error&) = nullptr;  // prints it, and gives the exit status
};

// Becomes the keeper. Returns the exit status once the daemon has finished.
Result<int> supervise(const Mission& mission);

// What this binary prints if it could take over from the daemon that wrote a snapshot.
inline constexpr std::string_view state_is_readable = "coppice can read this state\n";
Result<> check_state(std::string_view snapshot);

}  // namespace coppice::daemon
