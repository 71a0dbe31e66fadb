#include "supervisor/os/host/variables.h"

#include <unistd.h>

#include <cstdlib>

namespace coppice::os {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Environment environment_of(const std::vector<std::string>& entries) {
  Environment env;
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.find('=');
    if (equals != entry.npos) env.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return env;
}

Environment own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return environment_of(entries);
}

}  // namespace coppice::os
