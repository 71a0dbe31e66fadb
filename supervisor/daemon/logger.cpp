#include "supervisor/daemon/logger.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include "supervisor/os/host/service.h"

namespace coppice::daemon {
namespace {

// stderr may block, so the pump does the writing.
class PumpSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  PumpSink(std::function<bool()> is_json, logs::Pump& pump)
      : is_json_{std::move(is_json)}, pump_{pump} {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::string line = !journald_ ? "" : message.level >= spdlog::level::warn ? "<4>" : "<6>";
    if (journald_ || is_json_()) {
      line.append(message.payload.begin(), message.payload.end()) += '\n';
    } else {
      spdlog::memory_buf_t formatted;
      formatter_->format(message, formatted);
      line.append(formatted.begin(), formatted.end());
    }
    pump_.write_own_line(line);
  }
  void flush_() override {}

  std::function<bool()> is_json_;
  logs::Pump& pump_;
  bool journald_ = os::logs_to_journald();
};

// A wrap shares stderr with its command, so by default it logs only warnings and recycles.
bool concerns_wrap(const core::Report& report) {
  return (report.is_warning && report.event != core::EventKind::exit) || report.reason.has_value();
}

std::string text_of(const core::Report& report) {
  const std::string_view verb = report.event == core::EventKind::recycle ? "recycling: " : "";
  const std::string pid = report.pid ? fmt::format(" (pid {})", *report.pid) : "";
  return fmt::format("{}{}{}", verb, printable(report.message), pid);
}

}  // namespace

Logger::Logger(const core::State& state, logs::Pump& pump, const Invocation& invocation)
    : state_{state},
      is_wrap_{invocation.is_init()},
      always_json_{invocation.wrap && invocation.wrap->logs_json},
      logger_{std::make_shared<spdlog::logger>(
          "coppice", std::make_shared<PumpSink>([this] { return is_json(); }, pump))} {
  logger_->set_pattern(is_wrap_ ? "%n: %v" : "%Y-%m-%d %T.%e %-7l %v");
  const bool terse = is_wrap_ && invocation.wrap->wrapping.verbosity == 0;
  logger_->set_level(terse ? spdlog::level::info : spdlog::level::debug);
}

bool Logger::is_json() const {
  return always_json_ || settings_of(state_).log_format == SupervisorSpec::LogFormat::json;
}

void Logger::write(const core::Report& report, std::string_view line) {
  auto level = report.is_warning ? spdlog::level::warn : spdlog::level::info;
  if (is_wrap_ && !concerns_wrap(report)) level = spdlog::level::debug;
  const std::string text = is_json() ? std::string{trim(line)} : text_of(report);
  logger_->log(level, spdlog::string_view_t{text});
}

}  // namespace coppice::daemon
