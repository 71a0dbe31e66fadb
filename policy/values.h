// The spellings of a policy's values. Each refusal has Fault::invalid, the cause and a fix.
#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/base/error.h"
#include "supervisor/base/units.h"

namespace coppice {

Result<Bytes> parse_size(std::string_view text);         // "512M", "1.5 GiB", "100B": all binary
Result<double> parse_percent(std::string_view text);     // "80%" is 0.8
Result<double> parse_multiple(std::string_view text);    // "3x"
Result<Duration> parse_duration(std::string_view text);  // "500ms", "1h30m", "30"
// "50%", "500m", or a number of cores, of which the host has `host_cores`.
Result<Cores> parse_cores(std::string_view text, int host_cores);
Result<int> parse_signal(std::string_view text);  // "TERM", "sigterm", "15", "RTMIN+3"
std::string format_signal(int signal);            // "SIGTERM"
Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
Result<bool> parse_boolean(std::string_view text);    // "true", "yes", "on", "1", and the opposites
Result<unsigned> parse_mode(std::string_view text);   // octal: "660", "0660", "0o660"
Result<int> parse_capability(std::string_view text);  // "CAP_CHOWN", "chown": its number
std::string format_capability(int number);

// Takes a quoted run, quotes included, from the front of `line`, and gives the text that a shell
// would. Nothing, if the quote is never closed.
std::optional<std::string> take_quoted(std::string_view& line);

// The first $NAME or ${NAME} in `text`.
std::optional<std::string_view> find_variable(std::string_view text);

// Splits as a shell would, at blanks outside quotes. Nothing is expanded, so an operator that
// only a shell could honour, such as | or >, is refused.
Result<std::vector<std::string>> split_words(std::string_view line);

// The resource limits, by the names that a policy gives them.
struct Resource {
  enum class Unit { count, bytes, seconds, microseconds };
  std::string_view name;
  int number;
  Unit unit = Unit::count;
};

inline constexpr std::array<Resource, 16> resources{{
    {"as", RLIMIT_AS, Resource::Unit::bytes},
    {"core", RLIMIT_CORE, Resource::Unit::bytes},
    {"cpu", RLIMIT_CPU, Resource::Unit::seconds},
    {"data", RLIMIT_DATA, Resource::Unit::bytes},
    {"fsize", RLIMIT_FSIZE, Resource::Unit::bytes},
    {"locks", RLIMIT_LOCKS},
    {"memlock", RLIMIT_MEMLOCK, Resource::Unit::bytes},
    {"msgqueue", RLIMIT_MSGQUEUE, Resource::Unit::bytes},
    {"nice", RLIMIT_NICE},
    {"nofile", RLIMIT_NOFILE},
    {"nproc", RLIMIT_NPROC},
    {"rss", RLIMIT_RSS, Resource::Unit::bytes},
    {"rtprio", RLIMIT_RTPRIO},
    {"rttime", RLIMIT_RTTIME, Resource::Unit::microseconds},
    {"sigpending", RLIMIT_SIGPENDING},
    {"stack", RLIMIT_STACK, Resource::Unit::bytes},
}};

}  // namespace coppice
