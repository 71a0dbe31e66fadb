#include "supervisor/os/proc/kernel_text.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

namespace coppice::os {
namespace {

constexpr std::string_view blanks = " \t\n";
constexpr std::int64_t largest_amount = std::int64_t{1} << 60;

// Removes the next piece from `text`. It is empty only at the end.
std::string_view take(std::string_view& text, std::string_view separators = blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view piece = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(piece.size());
  return piece;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

template <std::size_t Count>
std::array<std::string_view, Count> first_words(std::string_view text) {
  std::array<std::string_view, Count> words;
  for (std::string_view& word : words) word = take(text);
  return words;
}

// What follows `key` and a separator, on the line that starts with them.
std::string_view after_key(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (!line.starts_with(key)) continue;
    line.remove_prefix(key.size());
    if (line.starts_with(':') || line.starts_with(' ')) return line.substr(1);
  }
  return {};
}

std::optional<std::int64_t> scaled(std::string_view digits, std::int64_t unit) {
  const auto count = parse_integer(digits);
  if (!count || *count < 0 || *count > largest_amount / unit) return std::nullopt;
  return *count * unit;
}

// mountinfo writes a space as \040.
std::string unescape_octal(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool escaped = text.size() >= 4 && text.front() == '\\';
    const auto code = escaped ? parse_integer<unsigned char>(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? 4 : 1);
  }
  return plain;
}

std::optional<std::string_view> cgroup_path(std::string_view text, std::string_view controller) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const std::string_view hierarchy = take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (controller.empty() ? hierarchy == "0" : has_word(controllers, controller, ",")) return line;
  }
  return std::nullopt;
}

// The kernel lists the pages that it can simply drop. Those of files that are not among them are
// locked. If it lists more than the files have, the rest were given back with MADV_FREE.
Charges charges_from(Bytes anonymous, Bytes shared, Bytes files, Bytes droppable, Bytes locked) {
  const Bytes unlisted = files - shared - droppable;
  return {.anonymous = std::max<Bytes>(anonymous + (unlisted < -mib ? unlisted : 0), 0),
          .other = shared + std::clamp<Bytes>(unlisted, 0, locked)};
}

}  // namespace

std::optional<std::int64_t> find_amount(std::string_view text, std::string_view key) {
  const auto [digits, unit] = first_words<2>(after_key(text, key));
  return scaled(digits, unit == "kB" ? kib : 1);
}

bool has_word(std::string_view text, std::string_view word, std::string_view separators) {
  while (!text.empty()) {
    if (take(text, separators) == word) return true;
  }
  return false;
}

std::vector<int> parse_pids(std::string_view text) {
  std::vector<int> pids;
  while (!text.empty()) {
    if (const auto pid = parse_integer<int>(take(text)); pid && *pid >= 0) pids.push_back(*pid);
  }
  return pids;
}

std::optional<ProcessStat> parse_stat(std::string_view text, Duration tick) {
  // The process chooses its name, which may hold spaces, brackets and newlines.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const auto words = first_words<20>(text.substr(close + 1));

  bool whole = true;
  const auto need = [&]<class T>(std::optional<T> value) {
    whole = whole && value;
    return value.value_or(T{});
  };
  const auto field = [&](std::size_t number) { return words[number - 3]; };  // as in proc(5)
  const auto integer = [&](std::size_t number) { return need(parse_integer<int>(field(number))); };
  const auto time = [&](std::size_t number) {
    return Duration{need(scaled(field(number), tick.count()))};
  };
  constexpr unsigned forked_without_exec = 0x40;  // PF_FORKNOEXEC
  ProcessStat stat{
      .id = {.pid = need(parse_integer<int>(text.substr(0, open))),
             .started = need(parse_integer<std::uint64_t>(field(22)))},
      .name = std::string{text.substr(open + 1, close - open - 1)},
      .parent = integer(4),
      .group = integer(5),
      .session = integer(6),
      .threads = integer(20),
      .has_execed = (need(parse_integer<unsigned>(field(9))) & forked_without_exec) == 0,
      .cpu = time(14) + time(15),
      .children_cpu = time(16) + time(17),
      .kernel_cpu = time(15),
      .children_kernel_cpu = time(17),
  };
  if (!whole) return std::nullopt;
  stat.state = field(3).front();
  return stat;
}

std::optional<Resident> parse_resident(std::string_view status) {
  const auto anonymous = find_amount(status, "RssAnon");
  const auto shared = find_amount(status, "RssShmem");
  const auto swapped = find_amount(status, "VmSwap");
  if (!anonymous || !shared || !swapped) return std::nullopt;
  return Resident{.anonymous = *anonymous,
                  .shared = *shared,
                  .swapped = *swapped,
                  .files = find_amount(status, "RssFile").value_or(0),
                  .peak = find_amount(status, "VmHWM").value_or(largest_amount)};
}

std::optional<Share> parse_share(std::string_view smaps_rollup) {
  const auto amount = [&](std::string_view key) { return find_amount(smaps_rollup, key); };
  const auto all = amount("Pss");
  const auto dirty = amount("Private_Dirty");
  const auto swapped = amount("SwapPss");
  if (!all || !dirty || !swapped) return std::nullopt;
  const auto anonymous = amount("Pss_Anon");
  const auto shared = amount("Pss_Shmem");
  // Before Linux 5.3, Pss is not split by kind. Private clean pages are a file's, so omit them.
  const Bytes resident = anonymous && shared
                             ? *anonymous + *shared
                             : std::max<Bytes>(*all - amount("Private_Clean").value_or(0), 0);
  return Share{.proportional = resident + *swapped,
               .shared = shared.value_or(0),
               .unshared = std::min(*dirty, resident) + *swapped};
}

bool is_unnamed_memory(std::string_view path) {
  if (path.starts_with("[anon_shmem:")) return true;
  return path.ends_with(" (deleted)") &&
         (path.starts_with("/memfd:") || path.starts_with("/dev/zero ") ||
          path.starts_with("/dev/shm/"));
}

SharedObjects parse_shared_mappings(std::string_view text) {
  SharedObjects objects;
  Bytes* current = nullptr;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    std::string_view rest = line;
    if (take(rest).ends_with(':')) {
      if (current != nullptr) *current += find_amount(line, "Private_Dirty").value_or(0);
      continue;
    }
    // "7f00-7f10 rw-s 00000000 00:01 1234   /dev/zero (deleted)"
    const bool is_shared = take(rest).ends_with('s');
    take(rest);
    std::string_view device = take(rest);
    const auto high = parse_integer<unsigned>(take_until(device, ':'), 16);
    const auto low = parse_integer<unsigned>(device, 16);
    const auto inode = parse_integer<std::uint64_t>(take(rest));
    rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
    const bool counts = is_shared && high && low && inode && is_unnamed_memory(rest);
    current = counts ? &objects[{makedev(*high, *low), *inode}] : nullptr;
  }
  return objects;
}

std::optional<Charges> parse_v1_charges(std::string_view memory_stat) {
  const auto amount = [&](std::string_view key) {
    return find_amount(memory_stat, key).value_or(0);
  };
  const auto anonymous = find_amount(memory_stat, "total_rss");
  if (!anonymous) return std::nullopt;
  Charges charges = charges_from(*anonymous, amount("total_shmem"), amount("total_cache"),
                                 amount("total_active_file") + amount("total_inactive_file"),
                                 amount("total_unevictable"));
  charges.anonymous += amount("total_swap");
  return charges;
}

std::optional<Charges> parse_v2_charges(std::string_view memory_stat,
                                        std::string_view swap_current) {
  const auto amount = [&](std::string_view key) {
    return find_amount(memory_stat, key).value_or(0);
  };
  const auto anonymous = find_amount(memory_stat, "anon");
  const auto shared = find_amount(memory_stat, "shmem");
  if (!anonymous || !shared) return std::nullopt;
  Charges charges =
      charges_from(*anonymous, *shared, amount("file"),
                   amount("active_file") + amount("inactive_file"), amount("unevictable"));
  // A page that was swapped back in keeps its slot in swap, and must not count twice.
  const Bytes swapped = scaled(swap_current, 1).value_or(0) - amount("swapcached");
  charges.anonymous += std::max<Bytes>(swapped, 0);
  // zswap holds pages that have counted as swapped. Before Linux 5.18 there is no total, and the
  // parts leave out pipes.
  const auto total = find_amount(memory_stat, "kernel");
  const Bytes kernel = total ? *total - amount("slab_reclaimable") - amount("zswap")
                             : amount("kernel_stack") + amount("pagetables") + amount("percpu") +
                                   amount("slab_unreclaimable");
  charges.other += std::max<Bytes>(kernel, 0) + amount("sock");
  return charges;
}

std::string parse_title(std::string_view cmdline) {
  std::string title{cmdline};
  std::ranges::replace(title, '\0', ' ');
  title.erase(title.find_last_not_of(blanks) + 1);
  title.erase(0, title.find_first_not_of(blanks));
  return title;
}

std::optional<SystemCall> parse_blocked_call(std::string_view text) {
  const auto hex = [](std::string_view word) {
    return word.starts_with("0x") ? parse_integer<std::uint64_t>(word.substr(2), 16) : std::nullopt;
  };
  const auto words = first_words<5>(text);
  const auto number = parse_integer<long>(words[0]);
  const auto first = hex(words[1]);
  const auto second = hex(words[2]);
  const auto third = hex(words[3]);
  const auto fourth = hex(words[4]);
  if (!number || *number < 0 || !first || !second || !third || !fourth) return std::nullopt;
  return SystemCall{*number, *first, *second, *third, *fourth};
}

std::vector<int> parse_epoll_targets(std::string_view fdinfo) {
  std::vector<int> targets;
  while (!fdinfo.empty()) {
    const auto words = first_words<2>(take_until(fdinfo, '\n'));
    const auto fd = parse_integer<int>(words[1]);
    if (words[0] == "tfd:" && fd) targets.push_back(*fd);
  }
  return targets;
}

std::optional<std::uint64_t> parse_soft_limit(std::string_view limits, std::string_view name) {
  std::string_view values = after_key(limits, name);
  return parse_integer<std::uint64_t>(take(values));
}

std::optional<std::uint64_t> parse_socket_link(std::string_view target) {
  if (take_until(target, '[') != "socket:") return std::nullopt;
  return parse_integer<std::uint64_t>(take_until(target, ']'));
}

std::optional<CgroupPath> find_cgroup(std::string_view mountinfo, std::string_view cgroups,
                                      std::string_view controller) {
  const auto path = cgroup_path(cgroups, controller);
  // A path with ".." is outside our cgroup namespace.
  if (!path || !path->starts_with('/') || has_word(*path, "..", "/")) return std::nullopt;

  std::optional<CgroupPath> found;
  while (!mountinfo.empty()) {
    const std::string_view line = take_until(mountinfo, '\n');
    const std::size_t dash = line.find(" - ");
    if (dash == std::string_view::npos) continue;
    const auto [type, source, options] = first_words<3>(line.substr(dash + 3));
    const bool wanted = controller.empty() ? type == "cgroup2"
                                           : type == "cgroup" && has_word(options, controller, ",");
    if (!wanted) continue;

    // A container is often shown only its own part of the hierarchy.
    const auto words = first_words<5>(line);
    const std::string root = words[3] == "/" ? "" : unescape_octal(words[3]);
    if (!path->starts_with(root)) continue;
    const std::string_view rest = *path == "/" ? "" : path->substr(root.size());
    if (!rest.empty() && !rest.starts_with('/')) continue;
    const std::string mount = unescape_octal(words[4]);
    // A later mount on the same point hides the earlier. Otherwise /sys/fs/cgroup is preferred.
    if (!found || found->mount == mount || mount.starts_with("/sys/fs/cgroup")) {
      found = CgroupPath{.mount = mount, .folder = mount + std::string{rest}};
    }
  }
  return found;
}

}  // namespace coppice::os
