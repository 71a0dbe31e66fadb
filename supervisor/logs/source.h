// One worker's pipe, and the moving of its lines a turn at a time.
#pragma once

#include "supervisor/logs/lines.h"
#include "supervisor/logs/pool.h"

namespace coppice::logs {

// What is left to do after a turn.
struct Turn {
  enum class Next {
    await_output,
    go_again,
    await_time,   // or more output
    await_stream  // which pushes back
  };
  Next next = Next::await_output;
  Instant time{};
  std::size_t backlog = 0;  // what the pipe held
};

class Source {
 public:
  Source(SourceId id, int pipe) : id_{id}, pipe_{pipe} {}

  int pipe() const { return pipe_; }
  bool belongs_to(const Pool& pool, std::optional<int> slot) const;
  // Whether a file may fall out of use when this source goes. The loop holds each file once.
  bool may_orphan_a_file() const { return pool_.use_count() == 1 || file_.use_count() == 2; }
  bool has_regular_file() const { return file_ && !file_->stream(); }

  void reroute(Tools& tools, const Route& route, std::shared_ptr<Pool> pool,
               std::shared_ptr<LogFile> file);
  // An urgent turn may lengthen a stream's queue.
  Turn take_turn(Tools& tools, bool urgent);
  // It then moves only what the pipe holds already, since a stray child might write for ever.
  void begin_closing() { left_ = static_cast<std::uint32_t>(bytes_in(pipe_)); }
  void finish(Tools& tools);

  // The loop's own.
  bool in_line : 1 = false;
  bool has_timer : 1 = false;
  bool enlarged : 1 = false;

 private:
  // Made only while someone wants to see the lines.
  struct Watch {
    std::optional<Pattern> ready_line;
    LineSplitter splitter;
  };
  struct Cut {
    std::size_t size = 0;
    bool ends_line = true;
  };

  Stream* stream(Tools& tools) const;
  Cut choose_cut(Tools& tools, std::size_t waiting);
  bool may_leave_line_open(Tools& tools, std::size_t length);
  void move(Tools& tools, Cut cut);
  void drop(Tools& tools, std::size_t count);
  bool watched() const { return pool_->followed || (watch_ && watch_->ready_line); }
  void observe(Tools& tools, std::string_view text);
  void look_for_ready(Tools& tools, std::string_view line);
  void report_ready(Tools& tools);
  void leave_destination(Tools& tools);

  bool ready_ : 1 = false;
  SourceId id_;
  int pipe_;
  std::optional<int> slot_;
  std::optional<std::uint32_t> left_;  // to move before it is closed
  Instant held_until_ = never;         // when an unfinished line is written as it is
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<LogFile> file_;
  std::unique_ptr<Watch> watch_;
};

}  // namespace coppice::logs
