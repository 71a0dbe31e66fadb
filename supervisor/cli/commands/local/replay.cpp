// coppice replay: runs a policy over a recorded trace.
#include "supervisor/tools/replay/replay.h"
#include "policy/load.h"
#include "policy/values.h"
#include "supervisor/base/text.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/daemon/state/policy_files.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/wire/json.h"

namespace coppice::cli {
namespace {

Result<PoolSpec> pool_to_replay(const Policy& policy, const std::optional<std::string>& name) {
  std::vector<std::string> names;
  for (const auto& pool : policy.pools) {
    if (name ? pool->name == *name : policy.pools.size() == 1) return *pool;
    names.push_back(pool->name);
  }
  if (names.empty()) return fail(Fault::invalid, "the policy has no pool; add one, or use --set");
  if (!name) return fail(Fault::invalid, "add --pool, with one of {}", join(names, ", "));
  return fail(Fault::not_found, "there is no pool \"{}\"; the policy has {}", *name,
              join(names, ", "));
}

Result<PoolSpec> pool_from_settings(const std::vector<std::string>& settings) {
  return *TRY(load_settings({"replay"}, settings, os::current_folder(), daemon::disk_context()))
              .pools.front();
}

Result<PoolSpec> spec_to_replay(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.last("config");
  if (!file && arguments.has("pool")) {
    return fail(Fault::invalid, "--pool names a pool of a policy file; add -c FILE");
  }
  if (!file) return pool_from_settings(arguments.all("set"));

  const std::string path = TRY(absolute_path(*file));
  const LoadContext context = daemon::disk_context();
  const PoolSpec written =
      TRY(pool_to_replay(TRY(load_policy(path, context)), arguments.last("pool")));
  // A master's pool cannot set `workers`, but here it says how many share the pool's limits.
  Overrides overrides{.pool = written.name};
  std::vector<std::string> counts;
  for (const std::string& setting : arguments.all("set")) {
    const bool is_count = written.profile && setting.starts_with("workers=");
    (is_count ? counts : overrides.settings).push_back(setting);
  }
  PoolSpec spec = TRY(pool_to_replay(TRY(load_policy(path, context, overrides)), written.name));
  if (!counts.empty()) spec.workers = TRY(pool_from_settings(counts)).workers;
  return spec;
}

Result<Bytes> parse_size_unit(std::string_view word) {
  const Bytes unit = size_unit(word).value_or(parse_size(word).value_or(0));
  if (unit > 0) return unit;
  return fail(Fault::invalid, "{} is not a unit; write B, KiB, MiB, GiB, or a size such as 4K",
              quote(word));
}

Result<TimeUnit> parse_time_unit(std::string_view word) {
  if (const std::optional<TimeUnit> unit = time_unit(word)) return *unit;
  return fail(Fault::invalid, "{} is not a unit; write ns, us, ms, s, min, h or days", quote(word));
}

Result<Trace> read_trace(const Arguments& arguments) {
  TraceOptions options{.series = arguments.all("series")};
  if (const auto word = arguments.last("unit")) {
    options.size_unit = TRY(of_option("unit", parse_size_unit(*word)));
  }
  if (const auto word = arguments.last("time-unit")) {
    options.time_unit = TRY(of_option("time-unit", parse_time_unit(*word)));
  }
  const std::string path = *arguments.last("TRACE");
  const bool piped = path == "-";
  const Result<std::string> text = piped ? os::read_all(STDIN_FILENO) : os::read_file(path);
  if (!text) return fail(Fault::invalid, "{}", text.error().message);
  return parse_trace(*text, piped ? "stdin" : path, options);
}

std::string_view leak_word(const Verdict& verdict) {
  if (verdict.finding >= Finding::warn) return "leaking";
  return verdict.finding == Finding::healthy ? "healthy" : "undecided";
}

std::string replay_as_json(const Replay& result, const Trace& trace) {
  const auto& [leak, words, time_left, events, ending] = result;
  const wire::Json null;
  std::vector<double> times;
  std::ranges::transform(events, std::back_inserter(times), to_seconds);
  const bool recycled = ending && ending->recycled_for;
  const bool killed = ending && !recycled;
  return wire::to_line(
      {{"verdict", leak_word(leak)},
       {"message", "the worker " + words},
       {"growth_bytes_per_second",
        leak.finding >= Finding::healthy || leak.growth > 0 ? wire::Json(leak.growth) : null},
       {"first_flagged_seconds", times.empty() ? null : wire::Json(times.front())},
       {"leak_events", times},
       {"seconds_left", time_left ? wire::Json(to_seconds(*time_left)) : null},
       {"recycle_seconds", recycled ? wire::Json(to_seconds(ending->at)) : null},
       {"recycle_reason", recycled ? wire::Json(ending->recycled_for->name) : null},
       {"oom_seconds", killed ? wire::Json(to_seconds(ending->at)) : null},
       {"notes", trace.notes}});
}

std::string replay_as_text(const Replay& result, std::span<const TracePoint> trace) {
  const auto& [leak, words, time_left, events, ending] = result;
  std::string text = fmt::format("{}: the worker {}\n", leak_word(leak), words);
  text += fmt::format("Trace          {} samples over {}, from {} to {}\n", trace.size(),
                      format_duration(trace.back().at), format_bytes(trace.front().memory),
                      format_bytes(trace.back().memory));
  text += fmt::format("First flagged  {}\n",
                      events.empty() ? "never" : "at " + format_duration(events.front()));
  if (!ending) return text + "Recycled       never\n";
  return text + fmt::format("{:<14} at {}: {}\n", ending->recycled_for ? "Recycled" : "Killed",
                            format_duration(ending->at), ending->message);
}

Result<int> run_replay(const Arguments& arguments) {
  const PoolSpec spec = TRY(spec_to_replay(arguments));
  const Trace trace = TRY(read_trace(arguments));
  for (const std::string& note : trace.notes) remark("note: " + note);
  const Replay result = replay_trace(spec, trace.points);
  return print_text(arguments.has("json") ? replay_as_json(result, trace)
                                          : replay_as_text(result, trace.points));
}

}  // namespace

Command replay_command() {
  return {.summary = "Run a policy over a recorded memory trace",
          .details = R"(
The rules and the arbiter are the supervisor's own. The verdict is the one at the
trace's last sample, even if the worker would have been recycled before then.
It reads CSV, and what psrecord, pidstat -r, Prometheus, Grafana and CloudWatch write.

  coppice replay web.csv --set memory.recycle_at=400M --set leak.action=recycle
  coppice replay web.csv -c coppice.toml --pool web
  coppice replay grafana.csv --series web-2 --unit MiB)",
          .operands = {{"TRACE", "A file of times and sizes, or - for stdin"}},
          .options = {{"set", 0, "KEY=VALUE", "Set any pool key; may be repeated"},
                      {"config", 'c', "FILE", "Start from a pool of this policy file"},
                      {"pool", 0, "NAME", "Which pool, if the file has several"},
                      {"series", 0, "NAME", "A part of the name of the series to read"},
                      {"unit", 0, "UNIT", "The unit of sizes that have none, such as KiB"},
                      {"time-unit", 0, "UNIT", "The unit of times that are numbers, such as ms"},
                      json_option},
          .run = run_replay};
}

}  // namespace coppice::cli
