// One entry for the log, the journal and the hooks. docs/protocol.md calls it an event.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "supervisor/core/model/phase.h"

namespace coppice::core {

enum class EventKind {
  start,
  ready,
  start_failed,
  exit,
  kill,
  stuck,
  oom,
  backoff,
  hold,
  recycle,
  recycle_failed,
  would_recycle,
  futile,
  finding,  // a rule's own event, which is published under the rule's name
  capture,  // only a hook sees this one
  hook_failed,
  warning,
  reload,
  adopt,
  upgrade,
  shutdown,
  drain,
  diagnosis,
  attach,
  alert,  // only a hook sees these two
  resolved,
};

struct Report {
  EventKind event = EventKind::warning;
  std::string message;
  std::string pool;
  std::optional<int> slot;
  std::string helper;  // its name, if it is about one
  std::optional<int> pid;
  std::optional<Reason> reason;
  std::vector<std::pair<std::string_view, std::optional<double>>> figures;
  std::string details;      // fields that are no numbers, as the text of a JSON object
  bool is_warning = false;  // sets its level in the log
};

}  // namespace coppice::core
