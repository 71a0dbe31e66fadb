#include "supervisor/os/host/host.h"

#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

struct MemoryBudget {
  Bytes limit = 0;
  Bytes held = 0;  // what reclaim would not give back
};

std::optional<MemoryBudget> budget_of(const std::string& cgroup, bool is_v1) {
  const auto text = [&](const char* file) { return read_file(cgroup + file).value_or(""); };
  // v1's figure covers the ancestors that a container cannot see.
  std::string stat = is_v1 ? text("/memory.stat") : "";
  const auto limit =
      is_v1 ? find_amount(stat, "hierarchical_memory_limit") : parse_integer(text("/memory.max"));
  if (!limit) return std::nullopt;
  if (!is_v1) stat = text("/memory.stat");
  const auto used = parse_integer(text(is_v1 ? "/memory.usage_in_bytes" : "/memory.current"));
  const auto cached =
      find_amount(stat, is_v1 ? "total_inactive_file" : "inactive_file").value_or(0) +
      find_amount(stat, is_v1 ? "total_active_file" : "active_file").value_or(0) +
      find_amount(stat, "slab_reclaimable").value_or(0);
  return MemoryBudget{.limit = *limit, .held = std::max<Bytes>(used.value_or(0) - cached, 0)};
}

// One for each cgroup with a limit, from our own upwards.
std::vector<MemoryBudget> memory_budgets() {
  const auto [folders, is_v1] = enclosing_cgroups("memory");
  std::vector<MemoryBudget> budgets;
  for (const std::string& cgroup : folders) {
    const auto budget = budget_of(cgroup, is_v1);
    if (budget) budgets.push_back(*budget);
    if (is_v1 && !budget) break;
  }
  return budgets;
}

// The XDG specification has relative paths ignored.
std::optional<std::string> folder_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value != '/') return std::nullopt;
  return value;
}

std::string runtime_folder() {
  if (::geteuid() == 0) return "/run/coppice";
  if (const auto folder = folder_variable("XDG_RUNTIME_DIR")) return *folder + "/coppice";
  // cron and sudo leave the variable out, and must still find the same supervisor.
  const std::string usual = fmt::format("/run/user/{}", ::geteuid());
  if (::access(usual.c_str(), W_OK) == 0) return usual + "/coppice";
  return fmt::format("/tmp/coppice-{}", ::geteuid());
}

std::string state_folder() {
  if (::geteuid() == 0) return "/var/lib/coppice";
  if (const auto folder = folder_variable("XDG_STATE_HOME")) return *folder + "/coppice";
  const auto home = folder_variable("HOME");
  if (home && ::access(home->c_str(), W_OK) == 0) return *home + "/.local/state/coppice";
  return runtime_folder() + "/state";
}

int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : ::get_nprocs();
}

}  // namespace

Host describe_host() {
  Bytes memory = physical_memory();
  for (const MemoryBudget& budget : memory_budgets()) memory = std::min(memory, budget.limit);
  return Host{.memory = memory,
              .cores = usable_cores(),
              .default_socket = default_socket(),
              .default_state_dir = state_folder()};
}

std::string default_socket() { return runtime_folder() + "/control.sock"; }

std::string boot_id() {
  const std::string line = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  return line.substr(0, line.find('\n'));
}

Bytes physical_memory() { return Bytes{::get_phys_pages()} * ::getpagesize(); }

int yama_scope() {
  const Result<std::string> scope = read_file("/proc/sys/kernel/yama/ptrace_scope");
  return parse_integer<int>(scope.value_or("")).value_or(0);
}

Bytes total_swap() {
  struct sysinfo facts{};
  return ::sysinfo(&facts) == 0 ? static_cast<Bytes>(facts.totalswap) * facts.mem_unit : 0;
}

std::optional<Bytes> spare_memory() {
  std::optional<Bytes> spare = find_amount(read_file("/proc/meminfo").value_or(""), "MemAvailable");
  for (const auto& [limit, held] : memory_budgets()) {
    const Bytes left = std::max<Bytes>(limit - held, 0);
    spare = std::min(spare.value_or(left), left);
  }
  return spare;
}

std::optional<int> most_threads() {
  std::optional<int> least;
  for (const std::string& cgroup : enclosing_cgroups("pids").folders) {
    const auto limit = parse_integer<int>(read_file(cgroup + "/pids.max").value_or(""));
    if (limit) least = std::min(*limit, least.value_or(*limit));
  }
  return least;
}

// mlockall() would also count the heap and each thread's stack against the limit.
void keep_code_resident() {
  const auto lock = [](dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) {
    for (const auto& segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* start = reinterpret_cast<const void*>(object->dlpi_addr + segment.p_vaddr);
      ::mlock2(start, segment.p_memsz, MLOCK_ONFAULT);
    }
    return 0;
  };
  ::dl_iterate_phdr(lock, nullptr);
}

}  // namespace coppice::os
