// A destination that may block, such as stdout or a FIFO: a bounded queue and a thread to empty it.
#pragma once

#include <condition_variable>
#include <mutex>

#include "supervisor/logs/newsdesk.h"
#include "supervisor/logs/thread.h"

namespace coppice::logs {

// Whom a stream's thread must be able to reach, for as long as it lives.
struct Contacts {
  Newsdesk desk;
  Bell loop;
};

struct Author {
  static constexpr int coppice = -1;

  int pipe = coppice;
  std::string_view pool;
  std::string_view prefix;  // of each line. With none, lines may be of any length.
};

class Stream {
 public:
  // It writes to `fd`, and keeps `owned` open as long as it might.
  Stream(int fd, os::Fd owned, std::string name, std::shared_ptr<Contacts> contacts);
  static Result<> start(const std::shared_ptr<Stream>& stream);
  void stop();

  // Never blocks: what does not fit is dropped and counted.
  void write(const Author& author, std::string_view text);
  void end_line(int pipe);
  bool has_open_line(int pipe);

  // After either has said true, the loop's bell rings when the writer has made progress.
  bool pushes_back(bool urgent);
  bool busy();

 private:
  static constexpr int nobody = -2;

  struct Parcel {
    std::string pool;
    std::string text;
    std::size_t printed = 0;  // how many bytes of the text the worker wrote
  };

  void lay_out(const Author& author, std::string_view text, std::string& out);
  void drop(const std::string& pool, std::size_t count, std::string_view cause);
  void run();
  Result<> send(std::string_view& text);
  bool stopping();

  const int fd_;
  const os::Fd owned_;
  const std::string name_;
  const std::shared_ptr<Contacts> contacts_;
  Thread thread_;
  // The thread's own.
  bool mid_line_ = false;
  bool torn_ = false;  // the rest of that line was lost

  std::mutex mutex_;
  std::condition_variable work_;
  std::vector<Parcel> queue_;
  std::size_t queued_ = 0;
  std::optional<Instant> writing_since_;
  int last_author_ = nobody;
  std::size_t column_ = 0;
  bool awaited_ = false;
  bool stopping_ = false;
  Complaints complaints_;
};

}  // namespace coppice::logs
