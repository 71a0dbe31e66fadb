// Lasting troubles. Each is said once, and shown in status for as long as it holds.
#pragma once

#include <map>

#include "supervisor/daemon/inbox.h"

namespace coppice::daemon {

class Notes {
 public:
  explicit Notes(Inbox& inbox) : inbox_{inbox} {}

  // The supervisor's own have the pool "". An empty text withdraws the note.
  void set(const std::string& pool, const std::string& topic, const std::string& text);
  void set(const std::string& pool, const std::string& topic, const Result<>& outcome);
  void forget(const std::string& pool) { notes_.erase(pool); }
  // A daemon that follows another finds again what that one has already said.
  void set_quiet(bool quiet) { quiet_ = quiet; }

  std::vector<std::string> about(const std::string& pool) const;

 private:
  Inbox& inbox_;
  std::map<std::string, std::map<std::string, std::string>> notes_;
  bool quiet_ = false;
};

}  // namespace coppice::daemon
