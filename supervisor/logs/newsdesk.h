// What the pump's threads have to tell the daemon. Safe from any thread.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "supervisor/logs/bell.h"
#include "supervisor/logs/pump.h"

namespace coppice::logs {

class Newsdesk {
 public:
  void report_ready(SourceId source);
  void report_trouble(const std::string& pool, std::string message);
  void report_line(Line line);
  int alarm() const { return bell_.fd(); }
  News take();

  void count_dropped(const std::string& pool, std::size_t count);
  Bytes dropped(const std::string& pool);
  void forget(const std::string& pool);

 private:
  void announce();

  std::mutex mutex_;
  Bell bell_;
  bool announced_ = false;
  News news_;
  std::list<Line> followed_;
  std::size_t followed_size_ = 0;
  std::map<std::string, Bytes> dropped_;
};

// Tells each pool of one destination's trouble once, until it works again.
class Complaints {
 public:
  void raise(Newsdesk& desk, const std::string& pool, std::string message);
  void settle() { told_.clear(); }

 private:
  std::vector<std::string> told_;
};

}  // namespace coppice::logs
