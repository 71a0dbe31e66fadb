// Measures workers and pools: seldom while they are far from a limit, and often when they are near.
#pragma once

#include <memory_resource>

#include "supervisor/daemon/base/warnings.h"
#include "supervisor/daemon/sampling/counter.h"
#include "supervisor/daemon/sampling/meter.h"
#include "supervisor/daemon/sampling/pace.h"
#include "supervisor/os/cgroups/cgroups.h"

namespace coppice::daemon {

class Sampler {
 public:
  Sampler(const core::State& state, Loop& loop, Inbox& inbox, Warnings& warnings,
          os::Cgroups& cgroups)
      : state_{state}, loop_{loop}, inbox_{inbox}, warnings_{warnings}, cgroups_{cgroups} {}

  void add(const Worker& worker);
  void add(const Pool& pool);
  void release(WorkerId worker);
  void drop(const std::string& pool) { pools_.erase(pool); }

  // These sample at once, since a decision is about to depend on the result.
  void refresh(const Worker& worker);
  void refresh(const Pool& pool);

  void refresh_soon(const Pool& pool);
  void on_ready(const Worker& worker);

 private:
  struct Schedule {
    Instant routine;
    Instant at_risk_from = never;  // when it could have reached a limit
    Bytes headroom = 0;
    Bytes total_growth = 0;
    Instant read_at;
    Bytes raw = 0;
    bool is_exact = false;  // `raw` needed no correction, and was under every limit
    Instant cpu_read_at;
    os::CpuUse cpu;
    // How far the quick reading was above the last exact one, and when to measure exactly again.
    Bytes overcount = 0;
    Bytes raw_at_exact = 0;
    Instant exact_due;
    bool measuring = false;
    bool is_in_tree = true;  // an attached service is not
  };

  void tick();
  void sample_host(Instant now);
  // True if it may be near a limit. If not, it puts off the next look.
  bool reassess_risk(Schedule& schedule, Instant now);
  bool is_one_of_many(const Schedule& schedule) const;
  Bytes read_total_growth(Instant now);

  template <class Measured>
  void sample(const Measured& item, Schedule& schedule);
  template <class Measured>
  void measure_exactly(const Measured& item, Schedule& schedule, Readings readings, Bytes least,
                       bool reported);
  void add_cpu(const os::Group& group, Schedule& schedule, Readings& readings) const;
  void report(const Worker& worker, const Readings& readings);
  void report(const Pool& pool, const Readings& readings);
  void post_if_current(core::PoolSampled sampled, Bytes raw);

  std::pair<const Worker*, Schedule*> find(WorkerId id);
  std::pair<const Pool*, Schedule*> find(const std::string& name);

  const core::State& state_;
  Loop& loop_;
  Inbox& inbox_;
  Warnings& warnings_;
  os::Cgroups& cgroups_;
  Meter meter_{state_, loop_, cgroups_};
  Counter counter_{loop_, inbox_, cgroups_};
  std::pmr::unsynchronized_pool_resource nodes_;  // side by side, since each tick visits them all
  std::pmr::map<WorkerId, Schedule> workers_{&nodes_};
  std::map<std::string, Schedule> pools_;
  // All the growth that the whole tree has shown. No one worker can have grown by more.
  Bytes total_growth_ = 0;
  Bytes tree_size_ = 0;
  Bytes tree_charged_ = 0;
  Instant tree_read_at_;
  Instant host_read_at_;
  Instant host_at_risk_from_ = never;
  Bytes spare_at_refresh_ = 0;  // the most that the host has had since every worker was read
  Instant first_sample_due_;
  Timer timer_{loop_, [this] { tick(); }};
};

}  // namespace coppice::daemon
