// What a log.file names. Bytes reach a regular file straight from the pipe, so that at any instant
// each is in one or the other.
#pragma once

#include "supervisor/logs/peeker.h"
#include "supervisor/logs/streams.h"

namespace coppice::logs {

// What all sources and files share. It belongs to the loop's thread.
struct Tools {
  Peeker& peeker;
  Streams& streams;
  Newsdesk& desk;
};

// Its writers are known by their pipes.
class LogFile {
 public:
  explicit LogFile(std::string path) : path_{std::move(path)} {}

  const std::string& path() const { return path_; }
  // Set if it is not a regular file of our own. Then write to that instead.
  Stream* stream() const { return stream_.get(); }
  bool regular() const { return regular_; }  // when it was last open
  bool failing() const { return failing_; }

  void configure(const LogSpec& spec);
  void join(Tools& tools, const std::string& pool, int pipe);
  // Ends that writer's line. The file is closed when it has no writers.
  void leave(int pipe);

  // Notices what others have done to the file. Call it before the rest of a turn.
  void refresh(Tools& tools, const std::string& pool);
  // Until when to wait for whoever was in mid-line when an earlier daemon died.
  std::optional<Instant> reserved_until() const;
  bool has_open_line(int pipe) const { return mid_line_ && last_writer_ == pipe; }
  std::size_t room() const;  // before it is due to be rotated
  // Returns how many of the bytes it could not write. Those are still in the pipe.
  std::size_t write(Tools& tools, const std::string& pool, int pipe, std::size_t count,
                    bool ends_line);

 private:
  static constexpr int nobody = -1;

  Result<> open(Streams& streams);
  void find_end(off_t size);
  Result<> end_line();
  Result<> take_over(int pipe);
  bool due_for_rotation(std::size_t count) const;
  Result<> rotate(Streams& streams);
  Result<> splice_from(int pipe, std::size_t& count);
  Result<> append_from(Peeker& peeker, int pipe, std::size_t& count);
  void complain(Tools& tools, const std::string& pool, const Error& error);

  std::string path_;
  std::shared_ptr<Stream> stream_;
  Complaints complaints_;
  FileId id_;
  off_t size_ = 0;
  Bytes rotate_at_ = 0;
  Instant reserved_until_{};
  Instant append_until_{};
  os::Fd fd_;
  int keep_ = 0;
  int writers_ = 0;
  int last_writer_ = nobody;
  bool mid_line_ = false;
  bool regular_ = false;
  bool failing_ = false;
  bool cannot_rotate_ = false;
};

}  // namespace coppice::logs
