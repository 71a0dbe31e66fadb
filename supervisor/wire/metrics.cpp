#include "supervisor/wire/metrics.h"

#include <fmt/format.h>

#include <utility>

#include "supervisor/base/text.h"

namespace coppice::wire {
namespace {

struct Metric {
  std::string_view name;  // after "coppice_". A counter's ends in "_total".
  std::string_view help;
};

// A part of the status, and the labels that name it.
template <class Part>
using Labelled = std::vector<std::pair<std::string, const Part*>>;

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char byte : printable(value)) {
    if (byte == '\\' || byte == '"') text += '\\';
    text += byte;
  }
  return text + '"';
}

class Exposition {
 public:
  // All the series of one metric must be added together.
  void add(const Metric& metric, std::string_view labels, double value) {
    const auto out = std::back_inserter(text_);
    if (current_ != metric.name) {
      current_ = metric.name;
      fmt::format_to(out, "# HELP coppice_{0} {1}\n# TYPE coppice_{0} {2}\n", metric.name,
                     metric.help, metric.name.ends_with("_total") ? "counter" : "gauge");
    }
    if (labels.empty()) {
      fmt::format_to(out, "coppice_{} {}\n", metric.name, value);
    } else {
      fmt::format_to(out, "coppice_{}{{{}}} {}\n", metric.name, labels, value);
    }
  }

  template <class Part, class Value>
  void add(const Metric& metric, const Labelled<Part>& parts, Value Part::* member) {
    for (const auto& [labels, part] : parts) {
      if (const std::optional<double> value{part->*member}) add(metric, labels, *value);
    }
  }

  // Each lists the same figures. A figure's metric is named for workers, and `kind` replaces that.
  template <class Part>
  void add_figures(const Labelled<Part>& parts, std::string_view kind) {
    constexpr std::string_view named_for = "worker";
    const std::size_t count = parts.empty() ? 0 : parts.front().second->figures.size();
    for (std::size_t i = 0; i < count; ++i) {
      for (const auto& [labels, part] : parts) {
        const auto& [figure, value] = part->figures.at(i);
        if (!value || (kind != named_for && !figure->metric.starts_with(named_for))) continue;
        std::string name{figure->metric};
        if (kind != named_for) name.replace(0, named_for.size(), kind);
        add({name, figure->help}, labels, *value);
      }
    }
  }

  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
  std::string current_;
};

Labelled<WorkerStatus> serving_workers(const Labelled<PoolStatus>& pools) {
  Labelled<WorkerStatus> workers;
  for (const auto& [labels, pool] : pools) {
    int last_slot = -1;
    for (const WorkerStatus& worker : pool->workers) {
      if (std::exchange(last_slot, worker.slot) == worker.slot) continue;
      workers.emplace_back(fmt::format("{},slot=\"{}\"", labels, worker.slot), &worker);
    }
  }
  return workers;
}

void add_pool_metrics(Exposition& out, const Labelled<PoolStatus>& pools) {
  for (const auto& [labels, pool] : pools) {
    for (const char* state : {"starting", "running", "degraded", "held", "stopped"}) {
      out.add({"pool_state", "1 for the state that the pool is in."},
              fmt::format("{},state=\"{}\"", labels, state), pool->state == state ? 1 : 0);
    }
  }
  out.add({"pool_workers_wanted", "Workers that the pool should have."}, pools,
          &PoolStatus::wanted);
  out.add({"pool_workers_ready", "Workers that are ready."}, pools, &PoolStatus::ready);
  out.add({"pool_recycles_total", "Workers that were replaced gracefully."}, pools,
          &PoolStatus::recycles);
  out.add(
      {"pool_forced_recycles_total", "Recycles that had no safe moment, and may have lost work."},
      pools, &PoolStatus::forced_recycles);
  out.add({"pool_crashes_total", "Workers that failed."}, pools, &PoolStatus::crashes);
  out.add({"pool_ooms_total", "Workers that were killed for memory."}, pools, &PoolStatus::ooms);
  out.add({"pool_memory_bytes", "Memory of the pool that the kernel cannot drop."}, pools,
          &PoolStatus::memory_bytes);
  out.add({"pool_master_memory_bytes", "Memory of the master and its helpers."}, pools,
          &PoolStatus::master_memory_bytes);
  out.add({"pool_cpu_cores", "Recent CPU use of the pool."}, pools, &PoolStatus::cpu_cores);
  out.add({"pool_dropped_log_bytes_total", "Output that its destination could not take."}, pools,
          &PoolStatus::dropped_log_bytes);
  out.add({"pool_enforced", "0 if the pool's limits are only reported."}, pools,
          &PoolStatus::enforce);

  Labelled<LimitsStatus> limits;
  for (const auto& [labels, pool] : pools) limits.emplace_back(labels, &pool->limits);
  out.add({"pool_worker_recycle_at_bytes", "The policy's memory.recycle_at."}, limits,
          &LimitsStatus::recycle_at);
  out.add({"pool_worker_max_bytes", "The policy's memory.max."}, limits, &LimitsStatus::max);
  out.add({"pool_worker_max_cores", "The policy's cpu.max."}, limits, &LimitsStatus::cpu_max);
  out.add({"pool_recycle_at_bytes", "The policy's memory.pool_recycle_at."}, limits,
          &LimitsStatus::pool_recycle_at);
  out.add({"pool_max_bytes", "The policy's memory.pool_max."}, limits, &LimitsStatus::pool_max);
  out.add({"pool_max_cores", "The policy's cpu.pool_max."}, limits, &LimitsStatus::cpu_pool_max);
}

void add_worker_metrics(Exposition& out, const Labelled<WorkerStatus>& workers) {
  for (const auto& [labels, worker] : workers) {
    out.add({"worker_ready", "1 if the slot's worker is ready."}, labels,
            worker->state == "ready" ? 1 : 0);
  }
  out.add({"worker_memory_bytes", "Memory of the worker that the kernel cannot drop."}, workers,
          &WorkerStatus::memory_bytes);
  out.add({"worker_cpu_cores", "Recent CPU use of the worker."}, workers, &WorkerStatus::cpu_cores);
  out.add({"worker_cpu_throttled_ratio", "Share of the time that its CPU quota held it back."},
          workers, &WorkerStatus::cpu_throttled);
  out.add({"worker_uptime_seconds", "Time since the worker started."}, workers,
          &WorkerStatus::uptime_seconds);
  out.add({"worker_startup_seconds", "Time that it took to become ready."}, workers,
          &WorkerStatus::start_seconds);
  out.add({"worker_open_files", "Descriptors of its process that is nearest to its limit."},
          workers, &WorkerStatus::open_files);
  out.add({"worker_open_files_limit", "That process's limit on descriptors."}, workers,
          &WorkerStatus::open_files_limit);
  out.add({"worker_threads", "Threads of all its processes."}, workers, &WorkerStatus::threads);
  out.add_figures(workers, "worker");
}

void add_helper_metrics(Exposition& out, const Labelled<PoolStatus>& pools) {
  Labelled<HelperStatus> helpers;
  for (const auto& [labels, pool] : pools) {
    for (const HelperStatus& helper : pool->helpers) {
      helpers.emplace_back(labels + ',' + metric_label("helper", helper.name), &helper);
    }
  }
  out.add({"helper_memory_bytes", "Anonymous and swapped memory of a master's helper."}, helpers,
          &HelperStatus::memory_bytes);
  out.add({"helper_cpu_cores", "Recent CPU use of the helper."}, helpers, &HelperStatus::cpu_cores);
  out.add({"helper_uptime_seconds", "Time since the helper was found."}, helpers,
          &HelperStatus::uptime_seconds);
  out.add({"helper_open_files", "Descriptors of the helper."}, helpers, &HelperStatus::open_files);
  out.add({"helper_threads", "Threads of the helper."}, helpers, &HelperStatus::threads);
  out.add_figures(helpers, "helper");
}

}  // namespace

std::string render_metrics(const Status& status) {
  Labelled<PoolStatus> pools;
  for (const PoolStatus& pool : status.pools)
    pools.emplace_back(metric_label("pool", pool.name), &pool);

  Exposition out;
  out.add({"info", "The version, and the kind of cgroups in use."},
          metric_label("version", status.supervisor.version) + ',' +
              metric_label("cgroups", status.supervisor.cgroups),
          1);
  out.add({"uptime_seconds", "Time since the supervisor started."}, "",
          status.supervisor.uptime_seconds);
  out.add({"daemon_restarts_total", "Times that the daemon died and was brought back."}, "",
          status.supervisor.daemon_restarts);
  const Labelled<SupervisorStatus> host{{"", &status.supervisor}};
  out.add({"spare_memory_bytes", "Memory that the host or container has left."}, host,
          &SupervisorStatus::spare_memory_bytes);
  out.add({"keep_free_bytes", "The policy's supervisor.keep_free."}, host,
          &SupervisorStatus::keep_free_bytes);
  add_pool_metrics(out, pools);
  add_worker_metrics(out, serving_workers(pools));
  add_helper_metrics(out, pools);
  return std::move(out).text();
}

}  // namespace coppice::wire
