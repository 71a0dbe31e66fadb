#include "supervisor/os/proc/counts.h"

#include <sys/stat.h>

#include <algorithm>
#include <limits>

#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

std::optional<int> count_descriptors(int pid) {
  const std::string folder = fmt::format("/proc/{}/fd", pid);
  // Since Linux 6.2 the folder's size is the count, which anyone may read.
  struct stat status{};
  if (::stat(folder.c_str(), &status) == 0 && status.st_size > 0) return status.st_size;
  const auto names = list_folder(folder);
  return names && !names->empty() ? std::optional<int>{names->size()} : std::nullopt;
}

std::optional<int> limit_named(std::string_view limits, std::string_view name) {
  const std::optional<std::uint64_t> limit = parse_soft_limit(limits, name);
  if (!limit || *limit == 0 || *limit > std::numeric_limits<int>::max()) return std::nullopt;
  return *limit;
}

double share_of_file_limit(std::optional<int> files, std::optional<int> limit) {
  return files ? static_cast<double>(*files) / limit.value_or(std::numeric_limits<int>::max()) : -1;
}

std::optional<ThreadTimes> read_thread_times(int pid, int thread) {
  const std::string folder = fmt::format("/proc/{}/task/{}/", pid, thread);
  const std::string times = read_file(folder + "schedstat").value_or("");
  const std::vector<std::string_view> words = split(times, ' ');
  const auto sleeps =
      find_amount(read_file(folder + "status").value_or(""), "voluntary_ctxt_switches");
  if (words.size() != 3 || !sleeps) return std::nullopt;
  const auto number = [&](std::size_t index) { return parse_integer(words[index]).value_or(0); };
  return ThreadTimes{Duration{number(0) / 1000}, Duration{number(1) / 1000}, number(2), *sleeps};
}

}  // namespace

double demand_of(const ThreadTimes& during, Duration span) {
  if (during.ran <= 0s || during.waited < 0s) return 0;
  if (during.sleeps == 0) return 1;
  // The kernel counts a wait once it is over, so one may be missing.
  const Duration waited = during.waited + during.waited / std::max<std::int64_t>(during.turns, 1);
  const double of_free_time =
      to_seconds(during.ran) / to_seconds(std::max(span - waited, during.ran));
  return std::min(of_free_time, to_seconds(during.ran + waited) / to_seconds(span));
}

Counts ProcessCounter::count(std::span<const int> pids, bool with_demand) {
  Counts counts;
  for (const int pid : pids) {
    const std::optional<ProcessStat> stat = read_stat(pid);
    if (!stat || stat->dead()) continue;
    counts.threads = counts.threads.value_or(0) + stat->threads;
    const std::string limits = read_file(fmt::format("/proc/{}/limits", pid)).value_or("");
    if (!counts.threads_limit) counts.threads_limit = limit_named(limits, "Max processes");
    const std::optional<int> files = count_descriptors(pid);
    const std::optional<int> limit = limit_named(limits, "Max open files");
    if (share_of_file_limit(files, limit) > share_of_file_limit(counts.files, counts.files_limit)) {
      counts.files = files;
      counts.files_limit = limit;
    }
  }
  if (with_demand) counts.thread_demand = measure_demand(pids);
  return counts;
}

std::optional<double> ProcessCounter::measure_demand(std::span<const int> pids) {
  const std::map<int, ThreadTimes> earlier = std::exchange(threads_, {});
  const Instant then = std::exchange(read_at_, now());
  std::optional<double> most;
  for (const int pid : pids) {
    for (const int thread : threads_of(pid)) {
      const std::optional<ThreadTimes> times = read_thread_times(pid, thread);
      if (!times) continue;
      threads_[thread] = *times;
      const auto found = earlier.find(thread);
      if (found == earlier.end()) continue;
      const ThreadTimes& before = found->second;
      const ThreadTimes during{times->ran - before.ran, times->waited - before.waited,
                               times->turns - before.turns, times->sleeps - before.sleeps};
      most = std::max(most.value_or(0), demand_of(during, read_at_ - then));
    }
  }
  return most;
}

}  // namespace coppice::os
