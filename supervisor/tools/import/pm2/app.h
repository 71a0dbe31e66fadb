// One of pm2's apps, whether it comes from an ecosystem file or from the list of what runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "supervisor/tools/import/import.h"
#include "supervisor/tools/import/ini.h"

namespace coppice::imports::pm2 {

struct App {
  std::string name;
  std::string file;  // with the app's name, since JSON keeps no line numbers
  // By pm2's own name for each, not by an alias. A list's items are joined by spaces.
  std::map<std::string, std::string> settings;
  Argv args;
  Argv interpreter_args;
  std::map<std::string, std::string> env;
  bool was_running = false;  // then pm2 has filled in its paths, and all that it inherited

  Entry entry(const std::string& key) const;  // its value is empty if it is not set
  bool is_on(const std::string& key) const;   // as JavaScript sees it
  bool is_off(const std::string& key) const { return entry(key).value == "false"; }
};

Result<std::vector<App>> read_apps(const std::string& path, const Context& context);

}  // namespace coppice::imports::pm2
