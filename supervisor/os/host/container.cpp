#include "supervisor/os/host/container.h"

#include <algorithm>

#include "supervisor/os/clock.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/host.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

// A process leaves /proc before its pages are freed, and the kernel's totals can be this old.
constexpr Duration lingering = 2s;

}  // namespace

Container::Container() {
  const auto [folders, is_v1] = enclosing_cgroups("memory");
  if (!folders.empty()) folder_ = folders.front();
  is_v1_ = is_v1;
}

std::optional<Bytes> Container::memory() const {
  if (folder_.empty()) return std::nullopt;
  const auto text = [&](const char* file) { return read_file(folder_ + file).value_or(""); };
  const auto charges = is_v1_
                           ? parse_v1_charges(text("/memory.stat"))
                           : parse_v2_charges(text("/memory.stat"), text("/memory.swap.current"));
  return charges ? std::optional{charges->total()} : std::nullopt;
}

std::optional<Bytes> Container::memory_left_to(std::span<const int> pids) {
  if (folder_.empty()) return std::nullopt;
  const char* limit_file = is_v1_ ? "/memory.limit_in_bytes" : "/memory.max";
  const auto limit = parse_integer(read_file(folder_ + limit_file).value_or(""));
  if (!limit || *limit >= physical_memory()) return std::nullopt;
  const auto subgroups = list_subfolders(folder_);
  if (!subgroups || !subgroups->empty()) return std::nullopt;

  const auto before = memory_of_others(pids);
  const auto all = memory();
  const auto after = memory_of_others(pids);
  if (!before || !all || !after) return std::nullopt;
  // One that is ending still has pages, and nobody else must go for them.
  if (!std::ranges::all_of(pids, [](int pid) { return read_resident(pid).has_value(); })) {
    return std::nullopt;
  }
  const Bytes others = std::max(*before, *after);
  if (others >= others_ || now() > others_until_) {
    others_ = others;
    others_until_ = now() + lingering;
  }
  return std::max<Bytes>(*all - others_, 0);
}

std::optional<Bytes> Container::memory_of_others(std::span<const int> pids) const {
  const auto listed = read_file(folder_ + "/cgroup.procs");
  if (!listed) return std::nullopt;
  Bytes total = 0;
  for (const int pid : parse_pids(*listed)) {
    if (std::ranges::count(pids, pid) > 0) continue;
    const auto resident = read_resident(pid);
    if (!resident) return std::nullopt;
    // Coppice's only shared memory is its program, if that is on a tmpfs, charged elsewhere.
    const bool is_ours = pid == ::getpid() || pid == ::getppid();
    total += is_ours ? resident->own() : resident->total();
  }
  return total;
}

}  // namespace coppice::os
