// Coppice's own log, on stderr: text, JSON, or with journald's priorities.
#pragma once

#include "supervisor/daemon/context.h"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace coppice::daemon {

class Logbook {
 public:
  explicit Logbook(const Context& context);

  // `line` is the report as an event.
  void write(const core::Report& report, std::string_view line);

 private:
  const Context& context_;
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace coppice::daemon
