#include "supervisor/logs/newsdesk.h"

#include <algorithm>

namespace coppice::logs {
namespace {

constexpr std::size_t most_troubles = 1024;
constexpr std::size_t most_followed = 1 * mib;

std::size_t weight_of(const Line& line) { return sizeof line + line.text.size(); }

}  // namespace

void Newsdesk::report_ready(SourceId source) {
  const std::lock_guard lock{mutex_};
  news_.ready.push_back(source);
  announce();
}

void Newsdesk::report_trouble(const std::string& pool, std::string message) {
  const std::lock_guard lock{mutex_};
  if (news_.troubles.size() < most_troubles) news_.troubles.push_back({pool, std::move(message)});
  announce();
}

void Newsdesk::report_line(Line line) {
  const std::lock_guard lock{mutex_};
  followed_size_ += weight_of(line);
  followed_.push_back(std::move(line));
  for (; followed_size_ > most_followed; followed_.pop_front()) {
    followed_size_ -= weight_of(followed_.front());
  }
  announce();
}

void Newsdesk::announce() {
  if (!std::exchange(announced_, true)) bell_.ring();
}

News Newsdesk::take() {
  const std::lock_guard lock{mutex_};
  if (std::exchange(announced_, false)) bell_.silence();
  std::ranges::move(followed_, std::back_inserter(news_.followed));
  followed_.clear();
  followed_size_ = 0;
  return std::exchange(news_, {});
}

void Newsdesk::count_dropped(const std::string& pool, std::size_t count) {
  const std::lock_guard lock{mutex_};
  dropped_[pool] += static_cast<Bytes>(count);
}

Bytes Newsdesk::dropped(const std::string& pool) {
  const std::lock_guard lock{mutex_};
  const auto found = dropped_.find(pool);
  return found == dropped_.end() ? 0 : found->second;
}

void Newsdesk::forget(const std::string& pool) {
  const std::lock_guard lock{mutex_};
  dropped_.erase(pool);
}

void Complaints::raise(Newsdesk& desk, const std::string& pool, std::string message) {
  if (std::ranges::find(told_, pool) != told_.end()) return;
  told_.push_back(pool);
  desk.report_trouble(pool, std::move(message));
}

}  // namespace coppice::logs
