// The result of `status`, from which the metrics are made too. See docs/protocol.md.
#pragma once

#include "supervisor/base/version.h"
#include "supervisor/wire/views.h"

namespace coppice::wire {

struct WorkerStatus {
  int slot = 0;
  std::optional<int> pid;
  std::string_view state;
  std::optional<Bytes> memory_bytes;
  std::optional<Cores> cpu_cores;
  std::optional<double> cpu_throttled;
  std::optional<double> uptime_seconds;
  std::optional<double> start_seconds;
  std::optional<int> connections;
  std::optional<int> open_files;
  std::optional<int> open_files_limit;
  std::optional<int> threads;
  std::vector<std::pair<const Figure*, std::optional<double>>> figures;  // all, of every rule
  std::optional<std::string_view> status_text;
  std::optional<std::string> reason;
  std::optional<std::vector<Bytes>> trend;  // left out unless it is asked for
};

struct HelperStatus {
  std::string_view name;
  std::optional<int> pid;
  std::string_view state;
  bool replaceable = false;
  std::optional<Bytes> memory_bytes;
  std::optional<Cores> cpu_cores;
  std::optional<double> uptime_seconds;
  std::optional<int> open_files;
  std::optional<int> open_files_limit;
  std::optional<int> threads;
  std::vector<std::pair<const Figure*, std::optional<double>>> figures;
  std::optional<std::string> reason;
  std::optional<std::vector<Bytes>> trend;
};

struct LimitsStatus {
  std::optional<Bytes> recycle_at;
  std::optional<Bytes> max;
  std::optional<Bytes> pool_recycle_at;
  std::optional<Bytes> pool_max;
  std::optional<Cores> cpu_max;
  std::optional<Cores> cpu_pool_max;
  std::optional<Bytes> helper_recycle_at;
};

struct LearnedStatus {
  std::optional<Bytes> usual_bytes;
  std::optional<Bytes> peak_bytes;
  std::optional<Bytes> warm_up_bytes;
  std::optional<double> warm_up_seconds;
  int workers_at_rest = 0;
  std::string_view growth;
};

struct PoolStatus {
  std::string_view name;
  std::string_view state;
  int wanted = 0;
  int ready = 0;
  std::uint64_t recycles = 0;
  std::uint64_t forced_recycles = 0;
  std::uint64_t crashes = 0;
  std::uint64_t ooms = 0;
  std::optional<std::string_view> profile;
  std::optional<std::string> attached_to;
  std::optional<int> master_pid;
  std::optional<Bytes> master_memory_bytes;
  std::optional<std::string_view> master_state;
  bool enforce = true;
  std::optional<Bytes> memory_bytes;
  std::optional<Cores> cpu_cores;
  Bytes dropped_log_bytes = 0;
  int surge = 0;
  LimitsStatus limits;
  LearnedStatus learned;
  std::vector<std::string> notes;
  std::vector<WorkerStatus> workers;  // during a surge a slot is here twice, the serving one first
  std::vector<HelperStatus> helpers;
};

struct SupervisorStatus {
  int pid = 0;
  int keeper_pid = 0;
  std::string_view version = build_version();
  std::string_view cgroups;
  double uptime_seconds = 0;
  int daemon_restarts = 0;
  Bytes memory_bytes = 0;
  std::optional<Bytes> spare_memory_bytes;
  std::optional<Bytes> keep_free_bytes;
  std::vector<std::string> notes;
};

// It points into the core's state, and so is good only until the next event.
struct Status {
  SupervisorStatus supervisor;
  std::vector<PoolStatus> pools;
};

Result<Status> status_of(const ViewSource& source, const core::Target& target, bool trend);
// The whole reply.
std::string status_line(const Status& status);

}  // namespace coppice::wire
