// A libFuzzer target for each of our parsers. FUZZ_TARGET names one, as its corpus folder does.
// Beside crashes, each looks for an answer that its callers could not safely use.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "policy/address.h"
#include "policy/syntax/syntax.h"
#include "policy/values.h"
#include "supervisor/base/text.h"
#include "supervisor/diagnosis/elf/demangle.h"
#include "supervisor/diagnosis/elf/symbols.h"
#include "supervisor/os/net/socket_table.h"
#include "supervisor/os/proc/kernel_text.h"
#include "supervisor/tools/replay/trace.h"
#include "supervisor/tracer/http.h"
#include "supervisor/wire/event.h"
#include "supervisor/wire/json.h"
#include "supervisor/wire/notify.h"
#include "supervisor/wire/request.h"
#include "supervisor/wire/snapshot.h"
#include "tests/fuzz/require.h"

namespace coppice::fuzz {
namespace {

void values(std::string_view text) {
  require(is_plain(printable(text)), "printable text stays as it is");
  require(checked(parse_size(text)).value_or(0) >= 0, "a size is not negative");
  require(checked(parse_duration(text)).value_or(0s) >= 0s, "a time is not negative");
  require(checked(parse_cores(text, 8)).value_or(1) > 0, "a share of CPU is positive");
  require(checked(parse_percent(text)).value_or(0) >= 0, "a percentage is not negative");
  require(checked(parse_mode(text)).value_or(0) <= 0777, "a mode has nine bits");
  require(std::abs(checked(parse_integer(text, -9, 9)).value_or(0)) <= 9, "a number is in range");
  checked(parse_boolean(text));
  checked(split_words(text));
  if (const auto address = checked(parse_address(text, "/here"))) {
    require(parse_address(address->text(), "/") == *address, "an address reads back");
  }
  if (const auto url = checked(parse_url(text))) {
    require((url->host + url->path).find_first_of(" \r\n") == std::string::npos,
            "a URL cannot add to its request");
  }
}

// Apart from the other values, since the search for the name that was meant is slow.
void names(std::string_view text) {
  require(checked(parse_capability(text)).value_or(0) < 64, "a capability fits its mask");
  if (const auto signal = checked(parse_signal(text))) {
    require(parse_signal(format_signal(*signal)) == *signal, "a signal reads back");
  }
}

// What comes before toml++, and the files that it does not read.
void policy_text(std::string_view bytes) {
  const load::Origin file{std::make_shared<const load::Source>(load::Source{"f", "/"}), 1, 1};
  if (const auto text = checked(load::plain_text(bytes, file))) {
    checked(load::screen_toml(*text, file));
  }
  for (const auto& [name, value] :
       checked(load::parse_env_file(bytes, file)).value_or(Environment{})) {
    require(name.find('=') == name.npos && (name + value).find('\0') == name.npos,
            "a variable survives execve");
  }
}

void request(std::string_view line) {
  const Result<wire::Request> parsed = checked(wire::parse_request(line));
  require(!parsed || (parsed->workers >= 0 && parsed->workers <= max_workers &&
                      parsed->target.slot.value_or(0) >= 0),
          "a request's numbers are in range");
  const std::string reply = wire::message_line(parsed.map([](auto& it) { return it.target.pool; }));
  require(reply.find('\n') == reply.size() - 1 && wire::Json::accept(reply),
          "a reply is one line of JSON");
}

void notify(std::string_view datagram) {
  const wire::Notification message = wire::parse_notification(datagram);
  const std::string status = message.status.value_or("");
  require(is_plain(status) && status.size() <= 4 * wire::longest_status, "a status is short text");
  require(message.main_pid.value_or(1) > 0, "a pid names one process");
  for (const auto& time : {message.extension, message.watchdog}) {
    require(!time || (*time >= 0s && *time < 24h * 366), "a time can be added to another");
  }
}

void snapshot(std::string_view text) {
  const Result<wire::Snapshot> decoded = checked(wire::decode_snapshot(text));
  if (!decoded) return;
  require(decoded->generation != 0 || decoded->state.workers.empty() || decoded->damage.empty(),
          "what could not be read names no worker");
  for (const auto& [id, worker] : decoded->state.workers) {
    const std::vector<History::Point> points =
        history_of(worker.histories, Measure::memory).points();
    require(std::ranges::is_sorted(points, {}, &History::Point::at), "a history is in order");
  }
}

void journal(std::string_view text) {
  wire::version_of_journal(text);
  std::vector<std::string> found;
  wire::select_events(text, {}, {}, 4, found);
  wire::select_events(text, {.pool = "web", .slot = 0}, {core::EventKind::exit}, 8, found);
  require(wire::Json::accept('[' + join(found, ",") + ']'), "events join up as a JSON list");
}

void kernel(std::string_view text) {
  require(os::find_amount(text, "anon").value_or(0) >= 0, "an amount is not negative");
  for (const int pid : os::parse_pids(text)) require(pid >= 0, "a pid is no process group");
  if (const auto stat = os::parse_stat(text, 10ms)) require(stat->cpu >= 0s, "time is positive");
  if (const auto share = os::parse_share(text)) {
    require(share->unshared >= 0 && share->proportional >= 0, "a share is not negative");
  }
  os::parse_resident(text);
  os::parse_title(text);
  os::parse_blocked_call(text);
  os::parse_epoll_targets(text);
  os::parse_soft_limit(text, "Max file locks");
  os::parse_socket_link(text);
  os::parse_tcp_table(text);
  os::parse_unix_table(text);
  for (const char* controller : {"", "memory"}) {
    const auto place = os::find_cgroup(text, text, controller);
    require(!place || place->folder.starts_with(place->mount), "a cgroup is under its mount");
  }
}

void http(std::string_view text) {
  tracer::classify_request(text);
  const std::optional<tracer::Patch> patch = tracer::closing_patch(text);
  if (!patch) return;
  const std::size_t end = patch->offset + patch->text.size();
  require(end <= std::min(text.find("\r\n\r\n"), text.size()), "a patch stays inside the head");
  const std::string old = lower_case(text.substr(patch->offset, patch->text.size()));
  require(old.find('\n') == old.npos, "a patch stays inside one line");
  require(!old.starts_with("content-") && !old.starts_with("transfer-"), "the framing stays");
  std::string changed{text};
  changed.replace(patch->offset, patch->text.size(), patch->text);
  require(!tracer::closing_patch(changed), "one patch is enough");
}

void trace(std::string_view text) {
  const auto parsed = parse_trace(text, "trace");
  if (!parsed) {
    // It may list the series to choose from, one a line.
    require(std::ranges::all_of(split(parsed.error().message, '\n'), is_plain),
            "a refusal is printable");
    return;
  }
  const std::vector<TracePoint>& points = parsed->points;
  require(!points.empty() && points.front().at == 0s, "a trace starts at 0");
  require(std::ranges::is_sorted(points, {}, &TracePoint::at), "a trace is in order");
  for (const TracePoint& point : points) require(point.memory >= 0, "a size is not negative");
}

class TextSource : public diagnosis::Source {
 public:
  explicit TextSource(std::string_view text) : text_{text} {}

  std::size_t read(std::uint64_t offset, std::span<std::byte> into) override {
    if (offset >= text_.size()) return 0;
    return text_.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }

 private:
  std::string_view text_;
};

// The corpus is a library that exports f, and has a function of its own named g.
void elf_file(std::string_view text) {
  namespace elf = diagnosis::elf;
  TextSource file{text};
  const auto image = elf::Image::open({.range = {0x10000, 0x11000}, .file = &file}, nullptr);
  if (!image) return;
  require(image->range().begin <= image->range().end, "an image does not end before it begins");
  require(is_plain(image->build_id()), "a build id is printable");
  if (const auto code = image->section(".text")) {
    require(image->range().contains(code->begin) && code->end <= image->range().end,
            "a section is inside its image");
  }
  for (const std::string_view name : {"f", "g"}) {
    const auto symbol = elf::find_symbol(*image, name);
    if (!symbol) continue;
    require(symbol->name == name, "a symbol has the name that was sought");
    elf::demangle_type(image->c_string(symbol->range.begin));
    if (const auto function = elf::function_at(*image, symbol->range.begin)) {
      require(function->range.contains(symbol->range.begin), "a function holds its address");
      elf::demangle(function->name);
    }
  }
}

auto chosen_target() {
  const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"values", values},     {"policy-text", policy_text},
      {"request", request},   {"notify", notify},
      {"snapshot", snapshot}, {"journal", journal},
      {"kernel", kernel},     {"trace", trace},
      {"names", names},       {"http", http},
      {"elf", elf_file}};
  const char* name = std::getenv("FUZZ_TARGET");
  require(name != nullptr && targets.contains(name), "FUZZ_TARGET names a target");
  return targets.at(name);
}

}  // namespace
}  // namespace coppice::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto target = coppice::fuzz::chosen_target();
  target({data, size});
  return 0;
}
