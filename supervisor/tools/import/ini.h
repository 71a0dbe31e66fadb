// INI files, in supervisord's dialect and in systemd's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/load.h"

namespace coppice::imports {

enum class Dialect { supervisord, systemd };

struct Entry {
  std::string key;
  std::string value;
  std::string file;
  int line = 0;  // 0 if it is not known

  std::string place() const;
  Entry with_value(std::string other) const { return {key, std::move(other), file, line}; }
  Failure refuse(std::string_view why) const;  // an error that starts with its file and line
};

struct Section {
  Entry heading;  // its key is the name in the brackets
  std::vector<Entry> entries;

  const Entry* find(std::string_view key) const;  // the last, which is the one that counts
};

struct IniFile {
  std::vector<Section> sections;
  std::vector<Entry> strays;  // the lines that systemd skips, where supervisord would refuse
};

Result<IniFile> read_ini(const std::string& path, Dialect dialect, const LoadContext& context);

}  // namespace coppice::imports
