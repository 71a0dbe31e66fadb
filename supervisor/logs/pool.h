// What the pump remembers of a pool, even while it has no workers.
#pragma once

#include <map>

#include "supervisor/logs/log_file.h"
#include "supervisor/logs/recent.h"

namespace coppice::logs {

struct Pool {
  std::string name;
  bool followed = false;
  Recent recent;
  std::map<std::optional<int>, std::shared_ptr<LogFile>> files;  // by slot

  // With no slot, of every slot and the master.
  std::vector<Line> tail(std::optional<int> slot, std::size_t limit) const;
};

}  // namespace coppice::logs
