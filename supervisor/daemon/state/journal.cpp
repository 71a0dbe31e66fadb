#include "supervisor/daemon/state/journal.h"

#include <cstdio>

#include "supervisor/daemon/state/folder.h"
#include "supervisor/os/files.h"
#include "supervisor/os/safe_path.h"
#include "supervisor/wire/event.h"

namespace coppice::daemon {
namespace {

const std::string journal_file = "events.jsonl";
const std::string older_journal_file = "events.jsonl.1";
constexpr Bytes largest_journal = mib;
constexpr std::size_t most_unwritten = 1000;

}  // namespace

void Journal::add(std::string line) {
  unwritten_.push_back(std::move(line));
  if (unwritten_.size() > most_unwritten) flush();
  if (unwritten_.size() > most_unwritten) unwritten_.pop_front();
}

void Journal::flush() {
  if (unwritten_.empty() || context_.state_folder < 0 || os::now() < retry_at_) return;
  std::string lines;
  for (const std::string& line : unwritten_) lines += line;
  const Result<> written = append(lines).map_error([](const Error& error) {
    return Error{fmt::format("events are kept in memory only ({})", error.message)};
  });
  if (written) unwritten_ = {};
  if (!written) retry_at_ = os::now() + 2s;
  context_.notes.set("", "journal", written);
}

Result<> Journal::open() {
  const int folder = context_.state_folder;
  std::string text = TRY(read_state_file(folder, journal_file));
  const bool readable = wire::version_of_journal(text) == wire::journal_version;
  if (readable && text.ends_with('\n')) {
    file_ = TRY(os::open_safely(folder, journal_file, O_WRONLY | O_APPEND, 0));
  } else {
    if (!text.empty()) {
      context_.inbox.warn("", set_aside(folder, journal_file,
                                        readable ? "its end is torn, and the rest is kept"
                                                 : "it does not begin as a journal does"));
    }
    const std::size_t last = readable ? text.rfind('\n') : std::string::npos;
    text = last == std::string::npos ? wire::journal_header() : text.substr(0, last + 1);
    file_ = TRY(replace_state_file(folder, journal_file, text));
  }
  size_ = std::ssize(text);
  return {};
}

Result<> Journal::append(std::string_view lines) {
  const int folder = context_.state_folder;
  if (!file_) TRY(open());
  if (size_ + std::ssize(lines) > largest_journal) {
    ::renameat(folder, journal_file.c_str(), folder, older_journal_file.c_str());
    file_ = {};
    TRY(open());
  }
  Result<> written = os::write_all(file_.get(), lines);
  if (written) size_ += std::ssize(lines);
  if (!written && ::ftruncate(file_.get(), size_) != 0) file_ = {};
  return written;
}

std::vector<std::string> Journal::latest(const core::Target& target, std::size_t limit,
                                         const std::vector<std::string_view>& kinds) const {
  std::vector<std::string> found;
  for (auto line = unwritten_.rbegin(); line != unwritten_.rend(); ++line) {
    wire::select_events(*line, target, kinds, limit, found);
  }
  for (const std::string& name : {journal_file, older_journal_file}) {
    if (context_.state_folder < 0 || found.size() >= limit) break;
    const std::string text = read_state_file(context_.state_folder, name).value_or("");
    wire::select_events(text, target, kinds, limit, found);
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace coppice::daemon
