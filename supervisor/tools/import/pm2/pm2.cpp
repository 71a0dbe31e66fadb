// pm2's apps as pools.
#include <algorithm>
#include <array>
#include <limits>

#include "policy/values.h"
#include "supervisor/tools/import/output.h"
#include "supervisor/tools/import/pm2/command.h"
#include "supervisor/tools/import/quoting.h"

namespace coppice::imports {
namespace pm2 {
namespace {

constexpr std::string_view preface =
    "# Imported from pm2. Whatever the settings, these differ:\n"
    "# - An app has no process.send, no cluster.worker, and no pm_id or name among its variables.\n"
    "# - With no user, it runs as Coppice does, and not as the user who ran pm2.\n"
    "# - With no log.file, its output goes to Coppice's own, and to `coppice logs`.\n"
    "# - One that keeps failing is tried again, with back-off, and is never given up.\n";

constexpr std::string_view translated =
    "script name cwd args node_args exec_interpreter exec_mode execute_command instances env port "
    "instance_var increment_var uid gid out_file error_file log_file disable_logs merge_logs "
    "max_memory_restart kill_timeout treekill autorestart autostart stop_exit_codes "
    "append_env_to_name";

// They change only pm2 itself, or a setting that has a warning of its own.
constexpr std::string_view of_no_effect =
    "namespace name_prefix vizion pmx automation windowsHide username kill_retry_time force write "
    "disable_trace disable_source_map_support watch_delay ignore_watch watch_options";

constexpr std::string_view backs_off = "Coppice backs off from 100 ms to 30 s, and never gives up";
constexpr std::string_view as_written = "a log gets the bytes as the app wrote them";

constexpr std::array advice{
    Advice{"wait_ready",
           "process.send is undefined here, so take out or guard that call, and say "
           "when the app serves with start.ready"},
    Advice{"listen_timeout", "start.timeout is how long a start may take before it has failed"},
    Advice{"shutdown_with_message", "the app gets SIGINT, and must stop on that"},
    Advice{"watch", "run `coppice recycle` after a change"},
    Advice{"cron_restart", "set recycle.max_age, or run `coppice recycle` from cron"},
    Advice{"filter_env", "name the variables to pass in pass_env"},
    Advice{"source_map_support", "give Node --enable-source-maps"},
    Advice{"pid_file", "`coppice status --json` has the pids"},
    Advice{"restart_delay", backs_off},
    Advice{"exp_backoff_restart_delay", backs_off},
    Advice{"max_restarts", backs_off},
    Advice{"min_uptime", backs_off},
    Advice{"time", as_written},
    Advice{"log_date_format", as_written},
    Advice{"log_type", as_written}};

constexpr int largest_count = std::numeric_limits<int>::max() / 2;  // so that two can be added

// All the processes of an app, or one of them where {slot} cannot tell them apart.
struct Instances {
  int count = 1;
  bool follows_cores = false;
  std::optional<int> only;
};

Result<Instances> instances_of(const App& app, const Context& context) {
  const Entry entry = app.entry("instances");
  if (entry.value.empty()) return Instances{};
  const auto count =
      entry.value == "max" ? 0 : parse_integer(entry.value, -largest_count, largest_count);
  if (!count) return entry.refuse("instances must be a whole number or \"max\"");
  const auto wanted = static_cast<int>(*count);
  if (wanted > 0) return Instances{wanted};
  return Instances{std::max(static_cast<int>(context.load.host.cores) + wanted, 1), true};
}

bool is_cluster(const App& app, const Launch& launch) {
  if (app.is_on("execute_command")) return false;
  if (app.is_on("exec_mode")) return app.entry("exec_mode").value.starts_with("cluster");
  return app.settings.contains("instances") &&
         (launch.interpreter.ends_with("node") || launch.interpreter.ends_with("bun"));
}

// What increment_var starts from.
int first_increment(const App& app) {
  const auto found = app.env.find(app.entry("increment_var").value);
  if (found == app.env.end()) return 0;
  return static_cast<int>(parse_integer(found->second, -largest_count, largest_count).value_or(0));
}

void write_workers(const App& app, const Launch& launch, const Instances& instances,
                   Writer& writer) {
  const Entry entry = app.entry("instances");
  if (instances.count > 1 && !instances.only) {
    writer.set(entry, "workers", std::to_string(instances.count));
  }
  if (instances.follows_cores) {
    writer.warn(entry, fmt::format("fixed at {}, from this machine's cores", instances.count));
  }
  if (!is_cluster(app, launch)) return;
  writer.set(app.entry("exec_mode"), "recycle.handover", "true");
  writer.warn(app.entry("exec_mode"),
              "the workers share TCP ports by handover, and are ready once they listen; if the app "
              "has no TCP port, take out recycle.handover");
}

void write_identity(const App& app, const std::string& folder, Writer& writer) {
  if (app.is_on("uid")) writer.set_text(app.entry("uid"), "user", app.entry("uid").value);
  if (app.is_on("gid")) writer.set_text(app.entry("gid"), "group", app.entry("gid").value);
  writer.set_path(app.entry("cwd"), "directory", folder);
  if (!app.entry("cwd").value.starts_with('/')) {
    writer.warn(app.entry("cwd"),
                fmt::format("taken to be {}; pm2 goes by where `pm2 start` ran", folder));
  }
}

void write_ending(const App& app, Writer& writer) {
  if (app.is_off("autostart")) writer.set(app.entry("autostart"), "autostart", "false");
  const Entry codes = app.entry("stop_exit_codes");
  if (app.is_off("autorestart")) {
    writer.set_text(app.entry("autorestart"), "restart", "never");
  } else if (!codes.value.empty()) {
    writer.set_text(codes, "restart", "on-failure");
    writer.set(codes, "success_codes", toml_list(words_of(codes.value)));
  }
  const Entry timeout = app.entry("kill_timeout");
  writer.set_text(timeout, "stop.signal", "INT");
  writer.set_text(timeout, "stop.timeout",
                  (app.is_on(timeout.key) ? timeout.value : "1600") + "ms");
  if (!app.is_off("treekill")) writer.set_text(app.entry("treekill"), "stop.scope", "tree");

  const Entry memory = app.entry("max_memory_restart");
  if (!app.is_on(memory.key)) return;
  // A list of processes has it in bytes.
  const auto bytes = parse_integer(memory.value, 0, std::numeric_limits<Bytes>::max());
  writer.set_text(memory, "memory.recycle_at",
                  !bytes              ? memory.value
                  : *bytes % mib == 0 ? fmt::format("{}M", *bytes / mib)
                                      : memory.value + "B");
}

Stream stream_of(const App& app, const std::string& key, const std::string& folder) {
  const Entry from = app.entry(key);
  if (app.is_on("disable_logs") || from.value == "/dev/null" || from.value == "NULL") {
    return {from, Stream::Kind::discarded};
  }
  if (!app.is_on(key) || is_among(from.value, "true /dev/stdout /dev/stderr")) return {from};
  return {from, Stream::Kind::file, escape_placeholders(resolve_path(from.value, folder))};
}

void write_log(const App& app, const std::string& folder, int count, Writer& writer) {
  Stream output = stream_of(app, "out_file", folder);
  Stream errors = stream_of(app, "error_file", folder);
  if (const Stream both = stream_of(app, "log_file", folder); both.kind == Stream::Kind::file) {
    for (const Stream& each : {output, errors}) {
      if (each.kind == Stream::Kind::file) writer.warn(each.from, "left out; log_file has it all");
    }
    output = errors = both;
  }
  const Stream& kept = write_destination(output, errors, writer);
  if (kept.kind != Stream::Kind::file) return;
  writer.set_text(kept.from, "log.rotate_at", "off");
  if (kept.from.value.starts_with('~')) writer.warn(kept.from, "~ is not expanded; write it out");
  if (count > 1 && !app.is_on("merge_logs")) {
    writer.warn(kept.from, "the workers share this file; put {slot} in its name to part them");
  }
}

void write_variables(const App& app, const Launch& launch, const Instances& instances,
                     const Context& context, Writer& writer) {
  const Entry from = app.entry("env");
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : app.env) variables[name] = escape_placeholders(value);
  if (launch.interpreter.find("python") != std::string::npos) variables["PYTHONUNBUFFERED"] = "1";
  const std::string counter = app.entry("instance_var").value;
  variables[counter.empty() ? "NODE_APP_INSTANCE" : counter] =
      instances.only ? std::to_string(*instances.only) : "{slot}";
  if (app.is_on("increment_var")) {
    variables[app.entry("increment_var").value] =
        instances.only ? std::to_string(std::int64_t{first_increment(app)} + *instances.only)
                       : "{slot}";
  }
  for (const auto& [name, value] : variables) writer.set_variable(from, name, value);

  if (app.was_running) {
    return writer.warn(from,
                       "these include the variables of whoever ran `pm2 start`; take out "
                       "those that the app does not need");
  }
  if (!app.is_on("filter_env")) writer.set_text(from, "pass_env", "*");
  const std::string chosen = "env_" + context.environment;
  for (const auto& [key, value] : app.settings) {
    if (!key.starts_with("env_") || !context.environment.empty()) continue;
    writer.warn(app.entry(key), "left out; to use it, import with --env " + key.substr(4));
  }
  if (!context.environment.empty() && !app.settings.contains(chosen)) {
    writer.warn(app.entry(chosen), "this app has none, so it gets only env");
  }
}

void warn_of_the_rest(const App& app, const Launch& launch, Writer& writer) {
  if (!launch.is_found) writer.warn(app.entry("script"), "there is no " + launch.script + " here");
  if (launch.interpreter.starts_with("node@")) {
    writer.warn(app.entry("exec_interpreter"), "nvm is not asked; write the path of that node");
  }
  for (const auto& [key, value] : app.settings) {
    if (is_among(key, translated) || is_among(key, of_no_effect) || key.starts_with("env_"))
      continue;
    if (app.is_on(key)) writer.leave_out(app.entry(key), advice);
  }
}

Result<> write_pool(const App& app, const std::string& folder, const Instances& instances,
                    const Context& context, Writer& writer) {
  const Launch launch = launch_of(app, folder, context);
  const bool is_numbered = instances.only && instances.count > 1;
  TRY(writer.begin_pool(app.entry("script"),
                        is_numbered ? fmt::format("{}-{}", app.name, *instances.only) : app.name,
                        launch.command));
  write_workers(app, launch, instances, writer);
  write_identity(app, folder, writer);
  writer.set_text(app.entry("script"), "stdin", "pipe");
  write_ending(app, writer);
  write_log(app, folder, instances.count, writer);
  write_variables(app, launch, instances, context, writer);
  warn_of_the_rest(app, launch, writer);
  return {};
}

Result<> write_app(const App& app, const std::string& home, const Context& context,
                   Writer& writer) {
  if (app.is_on("pmx_module")) {
    writer.end_pool();
    writer.warn(app.entry("pmx_module"), app.name + " is left out, as it needs pm2 to run");
    return {};
  }
  const std::string folder = app.is_on("cwd") ? resolve_path(app.entry("cwd").value, home) : home;
  Instances instances = TRY(instances_of(app, context));
  if (first_increment(app) == 0) return write_pool(app, folder, instances, context, writer);
  for (int number = 0; number < instances.count; ++number) {
    instances.only = number;
    TRY(write_pool(app, folder, instances, context, writer));
  }
  return {};
}

}  // namespace
}  // namespace pm2

Result<Translation> from_pm2(const std::string& path, const Context& context) {
  const std::vector<pm2::App> apps = TRY(pm2::read_apps(path, context));
  Writer writer{context, pm2::preface};
  for (const pm2::App& app : apps) TRY(pm2::write_app(app, folder_of(path), context, writer));
  return std::move(writer).finish();
}

}  // namespace coppice::imports
