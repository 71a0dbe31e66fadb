// The command that pm2 would run for an app.
#pragma once

#include "supervisor/tools/import/pm2/app.h"

namespace coppice::imports::pm2 {

struct Launch {
  std::string interpreter;  // empty if the script runs by itself
  std::string script;
  bool is_found = true;
  Argv command;
};

Launch launch_of(const App& app, const std::string& folder, const Context& context);

}  // namespace coppice::imports::pm2
