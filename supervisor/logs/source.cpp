#include "supervisor/logs/source.h"

#include <fcntl.h>

#include <algorithm>

#include "supervisor/logs/marks.h"
#include "supervisor/os/clock.h"

namespace coppice::logs {
namespace {

constexpr Duration time_to_finish_a_line = 250ms;

}  // namespace

bool Source::belongs_to(const Pool& pool, std::optional<int> slot) const {
  return pool_.get() == &pool && (!slot || slot == slot_);
}

void Source::reroute(Tools& tools, const Route& route, std::shared_ptr<Pool> pool,
                     std::shared_ptr<LogFile> file) {
  if (file) file->configure(route.log);
  if (file != file_) {
    if (pool_) leave_destination(tools);
    if (file) file->join(tools, pool->name, pipe_);
  }
  slot_ = route.slot;
  pool_ = std::move(pool);
  file_ = std::move(file);
  if (watch_) watch_->ready_line.reset();
  if (!route.ready_line || ready_) return;
  if (has_mark(pipe_, Mark::was_ready)) return report_ready(tools);
  if (!watch_) watch_ = std::make_unique<Watch>();
  watch_->ready_line = route.ready_line;
}

Stream* Source::stream(Tools& tools) const {
  return file_ ? file_->stream() : &tools.streams.output();
}

Turn Source::take_turn(Tools& tools, bool urgent) {
  using enum Turn::Next;
  const std::size_t waiting = std::min<std::size_t>(bytes_in(pipe_), left_.value_or(UINT32_MAX));
  if (waiting == 0) return {};
  if (file_) {
    file_->refresh(tools, pool_->name);
    if (const auto time = file_->reserved_until()) return {.next = await_time, .time = *time};
  }
  if (Stream* to = stream(tools); to && to->pushes_back(urgent || left_)) return {await_stream};

  const Cut cut = choose_cut(tools, waiting);
  if (cut.size == 0) return {.next = await_time, .time = held_until_};
  move(tools, cut);
  held_until_ = never;
  if (left_) *left_ -= static_cast<std::uint32_t>(cut.size);
  return {.next = cut.size < waiting ? go_again : await_output, .backlog = waiting};
}

Source::Cut Source::choose_cut(Tools& tools, std::size_t waiting) {
  const bool copied = stream(tools) || watched();
  const std::size_t reach = copied ? std::min(waiting, Peeker::window) : waiting;
  const std::size_t room = stream(tools) ? reach : std::min(reach, file_->room());
  std::size_t size = tools.peeker.whole_lines(pipe_, room);
  if (size == 0 && room < reach) size = tools.peeker.first_line(pipe_, reach);
  if (size > 0) return {size};
  if (reach == waiting && !may_leave_line_open(tools, waiting)) return {};
  return {.size = reach, .ends_line = false};
}

bool Source::may_leave_line_open(Tools& tools, std::size_t length) {
  const Instant now = os::now();
  held_until_ = std::min(held_until_, now + time_to_finish_a_line);
  Stream* to = stream(tools);
  return left_ || now >= held_until_ ||
         (to ? to->has_open_line(pipe_) : file_->has_open_line(pipe_)) ||
         std::cmp_greater_equal(4 * length, ::fcntl(pipe_, F_GETPIPE_SZ));
}

void Source::move(Tools& tools, Cut cut) {
  Stream* to = stream(tools);
  const std::string_view text = to || watched() ? tools.peeker.peek(pipe_, cut.size).text : "";
  if (watched()) observe(tools, text);
  if (!watched()) watch_.reset();
  if (!to) return drop(tools, file_->write(tools, pool_->name, pipe_, cut.size, cut.ends_line));

  std::string prefix;
  if (!file_) prefix = slot_ ? fmt::format("{}:{} | ", pool_->name, *slot_) : pool_->name + " | ";
  tools.peeker.discard(pipe_, text.size());
  to->write({.pipe = pipe_, .pool = pool_->name, .prefix = prefix}, text);
  pool_->recent.add(id_, slot_, text);
}

void Source::drop(Tools& tools, std::size_t count) {
  if (count == 0) return;
  pool_->recent.add(id_, slot_, tools.peeker.peek(pipe_, count).text);
  tools.desk.count_dropped(pool_->name, tools.peeker.discard(pipe_, count));
}

void Source::observe(Tools& tools, std::string_view text) {
  if (!watch_) watch_ = std::make_unique<Watch>();
  watch_->splitter.feed(text, [&](std::string_view line) {
    look_for_ready(tools, line);
    if (pool_->followed) tools.desk.report_line({pool_->name, slot_, std::string{line}});
  });
  const std::string& prompt = watch_->splitter.unfinished();
  if (!prompt.empty()) look_for_ready(tools, prompt);
}

void Source::look_for_ready(Tools& tools, std::string_view line) {
  if (!watch_->ready_line || !watch_->ready_line->found_in(line)) return;
  watch_->ready_line.reset();
  set_mark(pipe_, Mark::was_ready);
  report_ready(tools);
}

void Source::report_ready(Tools& tools) {
  ready_ = true;
  tools.desk.report_ready(id_);
}

void Source::finish(Tools& tools) {
  if (watch_ && !watch_->splitter.unfinished().empty()) observe(tools, "\n");
  pool_->recent.end_line(id_);
  leave_destination(tools);
}

void Source::leave_destination(Tools& tools) {
  if (file_) return file_->leave(pipe_);
  tools.streams.output().end_line(pipe_);
}

}  // namespace coppice::logs
