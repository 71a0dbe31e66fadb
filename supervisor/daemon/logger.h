// Coppice's own log, on stderr: text, JSON, or with journald's priorities.
#pragma once

#include "supervisor/core/model/report.h"
#include "supervisor/daemon/base/core_types.h"
#include "supervisor/daemon/base/invocation.h"
#include "supervisor/logs/pump.h"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace coppice::daemon {

class Logger {
 public:
  Logger(const core::State& state, logs::Pump& pump, const Invocation& invocation);

  // `line` is the report as an event.
  void write(const core::Report& report, std::string_view line);

 private:
  bool is_json() const;

  const core::State& state_;
  bool is_wrap_;
  bool always_json_;
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace coppice::daemon
