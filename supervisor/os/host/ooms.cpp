#include "supervisor/os/host/ooms.h"

#include <algorithm>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {

std::optional<std::int64_t> count_all_oom_kills() {
  return find_amount(read_file("/proc/vmstat").value_or(""), "oom_kill");
}

EnclosingOoms read_enclosing_ooms() {
  const auto [folders, v1] = enclosing_cgroups("memory");
  EnclosingOoms found;
  for (const std::string& cgroup : folders) {
    const auto text = [&](const char* file) { return read_file(cgroup + file).value_or(""); };
    if (!found.kills) {
      found.kills = find_amount(text(v1 ? "/memory.oom_control" : "/memory.events"), "oom_kill");
    }
    const auto limit = parse_integer(text(v1 ? "/memory.limit_in_bytes" : "/memory.max"));
    if (limit && *limit < physical_memory()) {
      found.limit = std::min(*limit, found.limit.value_or(*limit));
      // v1 has no count of OOMs, only of the times that the limit was reached.
      found.limit_hits += v1 ? parse_integer(text("/memory.failcnt")).value_or(0) +
                                   parse_integer(text("/memory.memsw.failcnt")).value_or(0)
                             : find_amount(text("/memory.events.local"), "oom").value_or(0);
    }
  }
  return found;
}

}  // namespace coppice::os
