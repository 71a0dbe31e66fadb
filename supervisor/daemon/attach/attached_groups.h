// The daemon's groups, with those of attached pools answered from /proc and the service's own
// cgroup. Nothing is made, limited or killed for those, whichever part of the daemon asks.
#pragma once

#include "supervisor/daemon/base/core_types.h"
#include "supervisor/os/cgroups/cgroups.h"
#include "supervisor/os/cgroups/foreign.h"

namespace coppice::daemon {

class AttachedGroups final : public os::Cgroups {
 public:
  AttachedGroups(const core::State& state, os::Cgroups& own, int keeper_pid)
      : state_{state}, own_{own}, keeper_pid_{keeper_pid} {}

  // With none, the service is its main process and the descendants of that.
  void set_cgroup(const std::string& pool, const std::optional<os::ForeignCgroup>& cgroup);

  Result<> create(const os::Group& group) override;
  Result<> limit(const os::Group& group, const os::Limits& before,
                 const os::Limits& after) override;
  void set_leader(const os::Group& group, int pid) override;
  Result<> watch_oom(const os::Group& group) override;
  void kill(const os::Group& group) override;
  std::vector<int> members(const os::Group& group) override;
  std::optional<os::MemoryUse> memory(const os::Group& group) override;
  std::optional<os::CpuUse> cpu(const os::Group& group) override;

  // The rest find nothing in a group that was never made.
  std::string_view mode() const override { return own_.mode(); }
  os::Abilities abilities() const override { return own_.abilities(); }
  std::string shortfall() const override { return own_.shortfall(); }
  std::string location() const override { return own_.location(); }
  bool exists(const os::Group& group) const override { return own_.exists(group); }
  Result<> remove(const os::Group& group) override { return own_.remove(group); }
  std::vector<std::string> subgroups(const os::Group& group) override {
    return own_.subgroups(group);
  }
  std::int64_t refused_processes(const os::Group& group) const override {
    return own_.refused_processes(group);
  }
  Result<os::Placement> placement(const os::Group& group) override { return own_.placement(group); }
  // Other threads call this, so it is its callers that pass over an attached worker.
  Result<> move_into(const os::Group& group, int pid) const override {
    return own_.move_into(group, pid);
  }
  std::vector<int> groupless() override { return own_.groupless(); }
  Bytes unsorted_memory(const os::Group& group) const override {
    return own_.unsorted_memory(group);
  }
  Bytes drop_caches(const os::Group& group) const override { return own_.drop_caches(group); }
  std::optional<Bytes> charged(const os::Group& group) override { return own_.charged(group); }
  std::optional<Bytes> peak_memory(const os::Group& group) override {
    return own_.peak_memory(group);
  }
  std::optional<os::SharedMemory> shared_memory(const os::Group& group) override {
    return own_.shared_memory(group);
  }
  std::int64_t oom_kills(const os::Group& group) override { return own_.oom_kills(group); }
  std::int64_t times_ran_out(const os::Group& group) override { return own_.times_ran_out(group); }
  int oom_fd() const override { return own_.oom_fd(); }
  std::vector<os::Group> take_oom_hints() override { return own_.take_oom_hints(); }
  Result<> dismantle() override { return own_.dismantle(); }

 private:
  // The attached worker whose group this is. A pool's group stands for its service.
  const Worker* attached_in(const os::Group& group) const;
  bool is_beneath_attached_pool(const os::Group& group) const;

  const core::State& state_;
  os::Cgroups& own_;
  int keeper_pid_;
  std::map<std::string, os::ForeignCgroup> cgroups_;  // by pool
};

}  // namespace coppice::daemon
