// Cgroup v1: a tree in each hierarchy that we need. The memory tree says who belongs where.
#include <linux/membarrier.h>
#include <sys/syscall.h>

#include <algorithm>
#include <list>
#include <thread>

#include "supervisor/base/text.h"
#include "supervisor/os/cgroups/modes.h"
#include "supervisor/os/cgroups/remedies.h"
#include "supervisor/os/cgroups/v1_oom_events.h"
#include "supervisor/os/cgroups/v1_quotas.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::os {
namespace {

struct Hierarchy {
  std::string mount;
  Tree tree;
  // False for cpu and pids, where a worker gets a group only once it has a limit. Until then it is
  // in its pool's.
  bool mirrors_all = false;

  Result<Fd> nearest_file(Group group, std::string_view file) const {
    for (;; group = folder_part(group)) {
      auto fd = tree.open_file(group, file, O_WRONLY);
      if (fd || fd.error().os_code != ENOENT || mirrors_all || group.empty()) return fd;
    }
  }
};

class CgroupsV1 final : public Cgroups {
 public:
  Result<> open(const CgroupRequest& request) {
    memory_ = TRY(attach(request, "memory"));
    set_up_root();
    counts_swap_ = memory_->has("", "memory.memsw.limit_in_bytes");
    const auto optional_tree = [&](std::string_view controller, std::string_view loss) -> Tree* {
      const auto tree = attach(request, controller);
      if (!tree && !loss.empty())
        shortfalls_.push_back(fmt::format("{}: {}", loss, tree.error().message));
      return tree.value_or(nullptr);
    };
    cpuacct_ = optional_tree("cpuacct", "");
    freezer_ = optional_tree("freezer", "");
    cpu_ = optional_tree("cpu", "CPU cannot be limited");
    pids_ = optional_tree("pids", "processes cannot be limited");
    if (!abilities().swap) shortfalls_.push_back(swap_shortfall());
    return {};
  }

  std::string_view mode() const override { return "v1"; }
  std::string shortfall() const override { return join(shortfalls_, "\n"); }

  Abilities abilities() const override {
    return {.memory = true,
            .swap = counts_swap_ || swap_shortfall().empty(),
            .cpu = cpu_ != nullptr,
            .processes = pids_ != nullptr};
  }

  std::int64_t refused_processes(const Group& group) const override {
    return pids_ ? find_amount(pids_->read(group, "pids.events"), "max").value_or(0) : 0;
  }

  std::string location() const override {
    std::vector<std::string> paths;
    for (const Hierarchy& each : hierarchies_) paths.push_back(each.tree.path());
    return join(paths, "\n");
  }

  Result<> create(const Group& group) override {
    const bool is_pool = group.find('/') == Group::npos;
    for (const Hierarchy& each : hierarchies_) {
      if (is_pool || each.mirrors_all) TRY(each.tree.make(group));
    }
    if (group.empty()) set_up_root();
    return {};
  }

  bool exists(const Group& group) const override {
    return std::ranges::all_of(
        hierarchies_, [&](const Hierarchy& each) { return each.tree.has(group, "cgroup.procs"); });
  }

  Result<> limit(const Group& group, const Limits& before, const Limits& after) override {
    // Do not create a group just to write the default value to it.
    const auto changes = [&](const Tree* tree, auto setting) {
      if (tree == nullptr || before.*setting == after.*setting) return false;
      return after.*setting != Limits{}.*setting || tree->has(group);
    };
    if (changes(cpu_, &Limits::cpu)) {
      TRY(mirror(*cpu_, group));
      TRY(quotas_.set(*cpu_, group, after.cpu));
    }
    if (changes(cpu_, &Limits::cpu_weight)) {
      TRY(mirror(*cpu_, group));
      TRY(cpu_->write(group, "cpu.shares", std::to_string(after.cpu_weight * 1024 / 100)));
    }
    if (changes(pids_, &Limits::processes)) {
      TRY(mirror(*pids_, group));
      TRY(pids_->write(group, "pids.max",
                       after.processes ? std::to_string(*after.processes) : "max"));
    }
    if (before.memory == after.memory && before.swap == after.swap) return {};
    Result<> limited = limit_memory(group, after);
    if (!limited && limited.error().os_code == EBUSY) {
      limited.error().message += "; it uses more than that now, so recycle it first";
    }
    return limited;
  }

  Result<> remove(const Group& group) override {
    TRY(memory_->remove(group, [&](const Group& each) {
      oom_events_.forget(each);
      if (droppable_cache(memory_->read(each, "memory.stat")) > 0) {
        std::ignore = memory_->write(each, "memory.force_empty", "0");
      }
    }));
    quotas_.forget(group);
    for (const Hierarchy& each : hierarchies_) {
      if (&each.tree != memory_) TRY(each.tree.remove(group));
    }
    return {};
  }

  std::vector<std::string> subgroups(const Group& group) override {
    return memory_->subgroups(group);
  }

  Result<Placement> placement(const Group& group) override {
    Placement placement;
    for (const Hierarchy& each : hierarchies_) {
      placement.task_files.push_back(TRY(each.nearest_file(group, "tasks")));
    }
    return placement;
  }

  Result<> move_into(const Group& group, int pid) const override {
    for (const Hierarchy& each : hierarchies_) {
      const Fd procs = TRY(each.nearest_file(group, "cgroup.procs"));
      const Result<> moved = write_all(procs.get(), std::to_string(pid));
      if (moved) continue;
      return failure_from(moved.error().os_code, fmt::format("cannot move {} to {}", pid, group));
    }
    return {};
  }

  std::vector<int> members(const Group& group) override { return memory_->members(group); }

  void kill(const Group& group) override {
    memory_->kill_each(group, [&](bool on) {
      if (freezer_ != nullptr)
        std::ignore = freezer_->write(group, "freezer.state", on ? "FROZEN" : "THAWED");
    });
  }

  std::optional<MemoryUse> memory(const Group& group) override {
    const auto charges = parse_v1_charges(memory_->read(group, "memory.stat"));
    if (!charges) return std::nullopt;
    return MemoryUse{.bytes = charges->total(), .not_anonymous = charges->other};
  }

  Bytes unsorted_memory(const Group& group) const override {
    return parse_integer(memory_->read(group, "memory.kmem.usage_in_bytes")).value_or(0);
  }

  Bytes drop_caches(const Group& group) const override {
    constexpr int most_rounds = 8;
    const std::string swappiness = memory_->read(group, "memory.swappiness");
    if (!memory_->write(group, "memory.swappiness", "0")) return 0;  // or it would swap all out
    Bytes left = unsorted_memory(group);
    // A burst of look-ups refills the caches between rounds, so only the least of them all counts.
    for (int round = 0; round < most_rounds; ++round) {
      if (!memory_->write(group, "memory.force_empty", "0")) left = 0;
      // The kernel frees a name only after an RCU grace period, for which this call waits.
      ::syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
      std::this_thread::sleep_for(30ms);
      left = std::min(left, unsorted_memory(group));
      if (round > 0 && left < mib) break;
    }
    std::ignore = memory_->write(group, "memory.swappiness", swappiness);
    return left;
  }

  std::optional<Bytes> charged(const Group& group) override {
    return parse_integer(memory_->read(group, "memory.usage_in_bytes"));
  }

  std::optional<CpuUse> cpu(const Group& group) override {
    CpuUse use;
    if (cpuacct_ != nullptr) {
      const auto nanoseconds = parse_integer(cpuacct_->read(group, "cpuacct.usage"));
      if (!nanoseconds) return std::nullopt;
      use.used = Duration{*nanoseconds / 1000};
    } else {
      for (const int pid : members(group)) {
        if (const auto stat = read_stat(pid)) use.used += stat->cpu + stat->children_cpu;
      }
    }
    const std::string stat = cpu_ != nullptr ? cpu_->read(group, "cpu.stat") : "";
    if (!stat.empty()) use.throttled = throttled_time(stat, v1_cpu_period(*cpu_, group));
    return use;
  }

  std::optional<Bytes> peak_memory(const Group& group) override {
    return parse_integer(memory_->read(group, "memory.max_usage_in_bytes"));
  }

  std::optional<SharedMemory> shared_memory(const Group& group) override {
    return parse_shared_memory(memory_->read(group, "memory.stat"), "total_shmem",
                               "total_mapped_file");
  }

  std::int64_t oom_kills(const Group& group) override {
    return find_amount(memory_->read(group, "memory.oom_control"), "oom_kill").value_or(0);
  }

  std::int64_t times_ran_out(const Group& group) override { return oom_events_.raised_by(group); }

  Result<> watch_oom(const Group& group) override { return oom_events_.watch(*memory_, group); }
  int oom_fd() const override { return oom_events_.fd(); }
  std::vector<Group> take_oom_hints() override { return oom_events_.take_signalled(); }

 private:
  void set_up_root() {
    oom_events_.forget("");
    // Not the default before Linux 5.11.
    std::ignore = memory_->write("", "memory.use_hierarchy", "1");
    // Inherited from a container with --oom-kill-disable, where a full worker would hang for good.
    if (find_amount(memory_->read("", "memory.oom_control"), "oom_kill_disable") > 0) {
      std::ignore = memory_->write("", "memory.oom_control", "0");
    }
  }

  // Controllers that are mounted together share a tree.
  Result<Tree*> attach(const CgroupRequest& request, std::string_view controller) {
    const auto current = own_cgroup(controller);
    if (!current) return fail("no {0} hierarchy is mounted; mount -t cgroup -o {0}", controller);
    const auto shared = std::ranges::find(hierarchies_, current->mount, &Hierarchy::mount);
    if (shared != hierarchies_.end()) return &shared->tree;

    const auto previous = Tree::surviving(request.previous, current->mount);
    Tree::sweep(current->folder);
    auto tree = Tree::open(previous.value_or(current->folder + '/' + tree_name(request)));
    if (!tree) return cgroup_refused(current->folder, tree.error().os_code);
    hierarchies_.push_back({.mount = current->mount,
                            .tree = std::move(*tree),
                            .mirrors_all = controller != "cpu" && controller != "pids"});
    return &hierarchies_.back().tree;
  }

  Result<> mirror(const Tree& tree, const Group& group) const {
    if (tree.has(group)) return {};
    if (!memory_->has(group)) return failure_from(ENOENT, "cannot limit " + group);
    TRY(mirror(tree, folder_part(group)));
    TRY(tree.make(group));
    // A running worker that gains a limit must be moved. A second pass catches new forks.
    for (int pass = 0; pass < 2; ++pass) {
      const std::vector<int> pids = memory_->members(group);
      if (pids.empty()) break;
      for (const int pid : pids)
        std::ignore = tree.write(group, "cgroup.procs", std::to_string(pid));
    }
    return {};
  }

  // memsw limits memory and swap together, and may never be below the memory limit. So the order of
  // the two writes depends on whether the limit rises or falls.
  Result<> limit_memory(const Group& group, const Limits& limits) const {
    const auto write_memory = [&] {
      return memory_->write(group, "memory.limit_in_bytes",
                            std::to_string(limits.memory.value_or(-1)));
    };
    const auto write_both = [&] {
      const Bytes both = limits.memory && limits.swap ? *limits.memory + *limits.swap : -1;
      return memory_->write(group, "memory.memsw.limit_in_bytes", std::to_string(both));
    };
    Result<> written = write_memory();
    if (!counts_swap_) return written;
    if (written) return write_both();
    return written.error().os_code == EINVAL ? write_both().and_then(write_memory) : written;
  }

  std::list<Hierarchy> hierarchies_;
  Tree* memory_ = nullptr;
  Tree* cpuacct_ = nullptr;  // this and the rest may be missing
  Tree* freezer_ = nullptr;
  Tree* cpu_ = nullptr;
  Tree* pids_ = nullptr;
  bool counts_swap_ = false;
  std::vector<std::string> shortfalls_;
  Quotas quotas_;
  OomEvents oom_events_;
};

}  // namespace

Result<std::unique_ptr<Cgroups>> open_v1(const CgroupRequest& request) {
  auto cgroups = std::make_unique<CgroupsV1>();
  TRY(cgroups->open(request));
  return cgroups;
}

}  // namespace coppice::os
