// The status, in Prometheus's text format.
#include "supervisor/wire/metrics.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <vector>

#include "policy/text.h"

namespace coppice::wire {
namespace {

struct Metric {
  std::string_view name;   // after "coppice_". A counter's ends in "_total".
  std::string_view field;  // of the status
  std::string_view help;
};

// clang-format off
constexpr std::array supervisor_metrics{
    Metric{"uptime_seconds", "uptime_seconds", "Time since the supervisor started."},
    Metric{"daemon_restarts_total", "daemon_restarts", "Times that the daemon died and was brought back."},
};
constexpr std::array pool_metrics{
    Metric{"pool_workers_wanted", "wanted", "Workers that the pool should have."},
    Metric{"pool_workers_ready", "ready", "Workers that are ready."},
    Metric{"pool_recycles_total", "recycles", "Workers that were replaced gracefully."},
    Metric{"pool_crashes_total", "crashes", "Workers that failed."},
    Metric{"pool_ooms_total", "ooms", "Workers that were killed for memory."},
    Metric{"pool_memory_bytes", "memory_bytes", "Anonymous, shared and swapped memory of the pool."},
    Metric{"pool_master_memory_bytes", "master_memory_bytes", "Memory of the master and its helpers."},
    Metric{"pool_cpu_cores", "cpu_cores", "Recent CPU use of the pool."},
    Metric{"pool_dropped_log_bytes_total", "dropped_log_bytes", "Output that its destination could not take."},
    Metric{"pool_enforced", "enforce", "0 if the pool's limits are only reported."},
};
constexpr std::array limit_metrics{
    Metric{"pool_worker_recycle_at_bytes", "recycle_at", "The policy's memory.recycle_at."},
    Metric{"pool_worker_max_bytes", "max", "The policy's memory.max."},
    Metric{"pool_worker_max_cores", "cpu_max", "The policy's cpu.max."},
    Metric{"pool_recycle_at_bytes", "pool_recycle_at", "The policy's memory.pool_recycle_at."},
    Metric{"pool_max_bytes", "pool_max", "The policy's memory.pool_max."},
    Metric{"pool_max_cores", "cpu_pool_max", "The policy's cpu.pool_max."},
};
constexpr std::array worker_metrics{
    Metric{"worker_memory_bytes", "memory_bytes", "Anonymous, shared and swapped memory of the worker."},
    Metric{"worker_cpu_cores", "cpu_cores", "Recent CPU use of the worker."},
    Metric{"worker_cpu_throttled_ratio", "cpu_throttled", "Share of the time that its CPU quota held it back."},
    Metric{"worker_uptime_seconds", "uptime_seconds", "Time since the worker started."},
    Metric{"worker_startup_seconds", "start_seconds", "Time that it took to become ready."},
    Metric{"worker_growth_bytes_per_second", "growth_bytes_per_second", "Growth that the leak rule has found."},
    Metric{"worker_time_to_limit_seconds", "seconds_to_limit", "Forecast time until it reaches its limit."},
};
// clang-format on

// An object of the status, and the labels that name it.
struct Labelled {
  std::string labels;
  const nlohmann::json* object;
};

const nlohmann::json& status_field(const nlohmann::json& object, std::string_view name) {
  static const nlohmann::json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::string metric_label(std::string_view name, const nlohmann::json& value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char byte : printable(value.is_string() ? value.get<std::string>() : value.dump())) {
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
    if (std::exchange(current_, metric.name) != metric.name) {
      fmt::format_to(out, "# HELP coppice_{0} {1}\n# TYPE coppice_{0} {2}\n", metric.name,
                     metric.help, metric.name.ends_with("_total") ? "counter" : "gauge");
    }
    if (labels.empty()) {
      fmt::format_to(out, "coppice_{} {}\n", metric.name, value);
    } else {
      fmt::format_to(out, "coppice_{}{{{}}} {}\n", metric.name, labels, value);
    }
  }

  void add_fields(std::span<const Metric> metrics, const std::vector<Labelled>& sources) {
    for (const Metric& metric : metrics) {
      for (const auto& [labels, object] : sources) {
        const nlohmann::json& value = status_field(*object, metric.field);
        if (value.is_number()) add(metric, labels, value.get<double>());
        if (value.is_boolean()) add(metric, labels, value.get<bool>() ? 1 : 0);
      }
    }
  }

  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
  std::string_view current_;
};

// During a surge the status lists a slot twice, the serving worker first.
std::vector<Labelled> serving_workers(const std::vector<Labelled>& pools) {
  std::vector<Labelled> workers;
  for (const auto& [labels, pool] : pools) {
    std::set<int> seen;
    for (const nlohmann::json& worker : status_field(*pool, "workers")) {
      const nlohmann::json& slot = status_field(worker, "slot");
      if (!slot.is_number() || !seen.insert(slot.get<int>()).second) continue;
      workers.push_back({labels + ',' + metric_label("slot", slot), &worker});
    }
  }
  return workers;
}

}  // namespace

std::string render_metrics(const nlohmann::json& status) {
  const nlohmann::json& supervisor = status_field(status, "supervisor");
  std::vector<Labelled> pools;
  std::vector<Labelled> limits;
  for (const nlohmann::json& pool : status_field(status, "pools")) {
    pools.push_back({metric_label("pool", status_field(pool, "name")), &pool});
    limits.push_back({pools.back().labels, &status_field(pool, "limits")});
  }
  const std::vector<Labelled> workers = serving_workers(pools);

  Exposition out;
  out.add({.name = "info", .help = "The version, and the kind of cgroups in use."},
          metric_label("version", status_field(supervisor, "version")) + ',' +
              metric_label("cgroups", status_field(supervisor, "cgroups")),
          1);
  out.add_fields(supervisor_metrics, {{"", &supervisor}});
  for (const auto& [labels, pool] : pools) {
    for (const char* state : {"starting", "running", "degraded", "held", "stopped"}) {
      out.add({.name = "pool_state", .help = "1 for the state that the pool is in."},
              fmt::format("{},state=\"{}\"", labels, state),
              status_field(*pool, "state") == state ? 1 : 0);
    }
  }
  out.add_fields(pool_metrics, pools);
  out.add_fields(limit_metrics, limits);
  for (const auto& [labels, worker] : workers) {
    out.add({.name = "worker_ready", .help = "1 if the slot's worker is ready."}, labels,
            status_field(*worker, "state") == "ready" ? 1 : 0);
  }
  out.add_fields(worker_metrics, workers);
  return std::move(out).text();
}

}  // namespace coppice::wire
