#include "supervisor/daemon/notes.h"

namespace coppice::daemon {

void Notes::set(const std::string& pool, const std::string& topic, const std::string& text) {
  if (text.empty()) {
    if (const auto found = notes_.find(pool); found != notes_.end()) found->second.erase(topic);
    return;
  }
  if (std::exchange(notes_[pool][topic], text) == text || quiet_) return;
  inbox_.warn(pool, pool.empty() ? text : pool + ": " + text);
}

void Notes::set(const std::string& pool, const std::string& topic, const Result<>& outcome) {
  set(pool, topic, outcome ? std::string{} : outcome.error().message);
}

std::vector<std::string> Notes::about(const std::string& pool) const {
  std::vector<std::string> texts;
  if (const auto found = notes_.find(pool); found != notes_.end()) {
    for (const auto& [topic, text] : found->second) texts.push_back(text);
  }
  return texts;
}

}  // namespace coppice::daemon
