// What the core is told of an attached pool's service.
#pragma once

#include "supervisor/core/model/state.h"

namespace coppice::core {

// Its main process, which takes the place of any other.
struct ServiceFound {
  ProcessId process;
  Instant born;
};
struct ServiceAbsent {
  std::string why;
};
struct ServiceSampled {
  std::optional<Bytes> limit;
  bool is_its_own = false;  // little else is under that limit
  bool may_signal = true;
};
struct ServiceOomKilled {
  bool is_sure = true;  // if not, its cgroup went before the count could be read
};
struct CommandEnded {
  std::string failure;
};

struct ServiceEvent {
  std::string pool;
  AttachSpec attach;  // a reload may have changed it meanwhile
  std::variant<ServiceFound, ServiceAbsent, ServiceSampled, ServiceOomKilled, CommandEnded> news;
};

}  // namespace coppice::core
