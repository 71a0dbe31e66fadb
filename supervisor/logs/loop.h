// The thread that gives every source its turn. Others reach it only through post().
#pragma once

#include <set>

#include "supervisor/logs/source.h"

namespace coppice::logs {

class Loop {
 public:
  using Task = std::function<void(Loop&)>;

  Loop(Peeker peeker, std::shared_ptr<Contacts> contacts);
  Result<> prepare(int output, int errors);
  void run();

  // From any thread.
  void post(Task task);
  Stream& errors() const { return streams_.errors(); }

  // From tasks.
  void attach(SourceId id, int pipe, const Route& route);
  void detach(SourceId id, os::Fd pipe);
  void forget_pool(const std::string& name);
  void follow(std::vector<std::string> pools);
  std::vector<Line> tail(const std::string& name, std::optional<int> slot, std::size_t limit);
  void when_flushed(std::function<void()> then) { flushes_.push_back(std::move(then)); }
  void hold() { holding_ = true; }
  void stop() { stopping_ = true; }

 private:
  struct ByPath {
    using is_transparent = void;
    static std::string_view path(const std::string& text) { return text; }
    static std::string_view path(const std::shared_ptr<LogFile>& file) { return file->path(); }
    bool operator()(const auto& one, const auto& other) const { return path(one) < path(other); }
  };

  void await_work();
  void run_tasks();
  void run_round();
  void line_up(SourceId id);
  Turn::Next serve(SourceId id, bool urgent = false);
  void catch_up(SourceId id);
  void pace(Source& source, std::size_t backlog);
  void close_source(SourceId id);
  void tidy();
  std::shared_ptr<Pool> pool_named(const std::string& name);
  std::shared_ptr<LogFile> file_at(const std::string& path);

  std::mutex mutex_;
  std::vector<Task> tasks_;  // under the mutex

  std::shared_ptr<Contacts> contacts_;
  Peeker peeker_;
  Streams streams_;
  Tools tools_;
  os::Fd epoll_;

  std::map<SourceId, Source> sources_;
  std::map<SourceId, os::Fd> closing_;
  std::map<std::string, std::shared_ptr<Pool>> pools_;
  std::set<std::shared_ptr<LogFile>, ByPath> files_;
  std::vector<std::string> followed_;
  std::vector<std::function<void()>> flushes_;

  std::vector<SourceId> due_;
  std::vector<SourceId> pushed_back_;
  std::multimap<Instant, SourceId> timers_;
  int enlarged_pipes_ = 0;
  bool moved_ = false;    // anything, since the last wait
  bool pressed_ = false;  // a pipe was found nearly full
  bool untidy_ = false;
  bool holding_ = false;
  bool stopping_ = false;
};

}  // namespace coppice::logs
