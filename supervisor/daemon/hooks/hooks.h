// Runs a pool's hooks, each with an event on stdin.
#pragma once

#include <deque>

#include "supervisor/daemon/processes/helper_commands.h"

namespace coppice::daemon {

class Hooks {
 public:
  Hooks(const core::State& state, Inbox& inbox, HelperCommands& helpers, bool is_wrap)
      : state_{state}, inbox_{inbox}, helpers_{helpers}, is_wrap_{is_wrap} {}

  // These two are queued. Each pool's hooks run one at a time, in order.
  void run_after_exit(const core::Report& report, const std::string& line);
  void run_on_event(const Pool& pool, const core::Report& report, const std::string& line,
                    Environment env);
  // `event` is recycle or capture.
  void run_before_recycle(const Worker& worker, core::EventKind event,
                          std::function<void(Result<>)> done);
  void run_dump(const Worker& worker, std::function<void(Result<>)> done);
  bool is_idle() const { return queues_.empty(); }

 private:
  struct Queue {
    std::deque<std::pair<std::string_view, HelperCommand>> waiting;  // the first is running
    bool overflowed = false;
  };

  void run_on(const Worker& worker, std::string_view name, const Argv& command,
              core::EventKind event, std::function<void(Result<>)> done);
  void enqueue(const std::string& pool, std::string_view name, HelperCommand helper);
  void run_first(const std::string& pool);
  void report_failure(const std::string& pool, std::string_view name, const Result<>& outcome);

  const core::State& state_;
  Inbox& inbox_;
  HelperCommands& helpers_;
  bool is_wrap_;
  std::map<std::string, Queue> queues_;
};

}  // namespace coppice::daemon
