#include "supervisor/tools/import/pm2/app.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "supervisor/tools/import/quoting.h"

namespace coppice::imports::pm2 {
namespace {

using Json = nlohmann::json;

struct Alias {
  std::string_view key;
  std::string_view others;
};

constexpr std::array aliases{Alias{"script", "exec cmd command pm_exec_path"},
                             Alias{"cwd", "pm_cwd"},
                             Alias{"exec_interpreter", "interpreter"},
                             Alias{"node_args", "interpreterArgs interpreter_args"},
                             Alias{"out_file", "out output out_log pm_out_log_path"},
                             Alias{"error_file", "error err err_file err_log pm_err_log_path"},
                             Alias{"log_file", "log pm_log_path"},
                             Alias{"pid_file", "pid"},
                             Alias{"cron_restart", "cron"},
                             Alias{"merge_logs", "combine_logs"},
                             Alias{"uid", "user"}};

// In a list of processes, settings stand among pm2's records and copies of the variables.
constexpr std::string_view kept_by_pm2 =
    "pm_exec_path pm_cwd pm_out_log_path pm_err_log_path pm_log_path args node_args env uid gid "
    "exec_interpreter exec_mode max_memory_restart kill_timeout treekill autorestart autostart "
    "stop_exit_codes instance_var increment_var disable_logs log_type log_date_format watch "
    "cron_restart wait_ready shutdown_with_message restart_delay exp_backoff_restart_delay "
    "min_uptime max_restarts listen_timeout pmx_module";

// Those of the login that ran `pm2 start`, which would be stale by now.
constexpr std::string_view session_variables =
    "_ PWD OLDPWD SHLVL TERM COLORTERM DISPLAY LS_COLORS PS1 MAIL MOTD_SHOWN LESSOPEN LESSCLOSE "
    "TMUX TMUX_PANE DBUS_SESSION_BUS_ADDRESS INVOCATION_ID JOURNAL_STREAM unique_id";

Failure refuse_as_script(const std::string& path, std::string_view why) {
  return fail(Fault::invalid,
              "{}: {}. Import the output of `pm2 jlist`, or for JavaScript that of: "
              R"(node -p 'JSON.stringify(require("./ecosystem.config.js"))')",
              path, why);
}

Result<Json> parse_document(const std::string& path, std::string_view text) {
  // `pm2 jlist` may print notices first.
  for (const std::string_view list : {"\n[{\"pid\"", "\n[]"}) {
    if (const auto at = text.find(list); at != std::string_view::npos) text.remove_prefix(at);
  }
  bool is_too_deep = false;
  const auto check_depth = [&](int depth, Json::parse_event_t, const Json&) {
    is_too_deep |= depth > 32;
    return depth <= 32;
  };
  try {
    Json document = Json::parse(text, check_depth, true, /*ignore_comments=*/true);
    if (is_too_deep) return fail(Fault::invalid, "{}: it nests over 32 deep; flatten it", path);
    return document;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return refuse_as_script(
        path, fmt::format("this is not JSON ({})", excerpt(what.substr(what.find(' ') + 1), 120)));
  }
}

std::string as_text(const Json& value) {
  // To JavaScript, 2.0 is 2.
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// pm2 takes off the quotes that enclose a whole word, and keeps those of --name="a b".
Argv split_arguments(std::string_view text) {
  Argv words;
  for (const Word& word : split_quoted(text, Backslash::plain)) {
    const std::string_view written = word.written;
    const bool is_enclosed =
        (written.front() == '"' || written.front() == '\'') && written.back() == written.front();
    if (!is_enclosed || !trim(word.text).empty()) {
      words.emplace_back(is_enclosed ? std::string_view{word.text} : written);
    }
  }
  return words;
}

Argv as_words(const Json& value) {
  if (!value.is_array()) return split_arguments(as_text(value));
  Argv words(value.size());
  std::ranges::transform(value, words.begin(), as_text);
  return words;
}

const Json& member(const Json& object, const std::string& key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

Result<> add_variables(App& app, const std::string& key, const Json& variables) {
  if (variables.is_null()) return {};
  if (!variables.is_object()) return app.entry(key).refuse(key + " must be an object");
  for (const auto& [name, value] : variables.items()) app.env[name] = as_text(value);
  return {};
}

Result<App> read_app(const std::string& path, const Json& object, bool was_running) {
  if (!object.is_object()) return fail(Fault::invalid, "{}: each app must be an object", path);
  App app{.was_running = was_running};
  for (const auto& [written, value] : object.items()) {
    const std::string& name = written;
    if (value.is_null() || (was_running && !is_among(name, kept_by_pm2))) continue;
    const auto* alias = std::ranges::find_if(
        aliases, [&](const Alias& each) { return is_among(name, each.others); });
    const std::string key{alias == aliases.end() ? name : alias->key};
    if (key != name && !was_running && object.contains(key)) continue;
    if (key == "args") app.args = as_words(value);
    if (key == "node_args") app.interpreter_args = as_words(value);
    app.settings[key] = value.is_array() ? join(as_words(value), " ") : as_text(value);
  }
  const std::string script = app.entry("script").value;
  const std::string_view file_name = file_name_of(script);
  const Json& name = member(object, "name");
  app.name = name.is_null() ? file_name.substr(0, file_name.rfind('.')) : as_text(name);
  app.file = app.name.empty() ? path : fmt::format("{}: {}", path, excerpt(app.name, 64));
  if (script.empty()) return app.entry("script").refuse("an app has no script; name one");
  return app;
}

Result<App> read_declared(const std::string& path, const Json& object, const Json& document,
                          const std::string& environment) {
  App app = TRY(read_app(path, object, false));
  const std::string chosen = "env_" + environment;
  if (!environment.empty()) {
    TRY(add_variables(app, "deploy",
                      member(member(member(document, "deploy"), environment), "env")));
  }
  TRY(add_variables(app, "env", member(object, "env")));
  if (app.is_on("port")) app.env["PORT"] = app.entry("port").value;
  if (environment.empty()) return app;
  TRY(add_variables(app, chosen, member(object, chosen)));
  if (app.is_on("append_env_to_name")) app.name += "-" + environment;
  return app;
}

Result<App> read_process(const std::string& path, const Json& process) {
  App app = TRY(read_app(path, process, true));
  TRY(add_variables(app, "env", member(process, "env")));
  const std::string own_logs =
      (app.env.contains("PM2_HOME") ? app.env["PM2_HOME"] : "/.pm2") + "/logs/";
  std::erase_if(app.settings, [&](const auto& setting) {
    return setting.first.ends_with("_file") && setting.second.find(own_logs) != std::string::npos;
  });
  std::erase_if(app.env, [&](const auto& variable) {
    const auto& [name, value] = variable;
    return is_among(name, session_variables) || (name == app.name && value == "{}") ||
           name.starts_with("PM2_") || name.starts_with("SSH_") || name.starts_with("SUDO_") ||
           name.starts_with("XDG_SESSION_");
  });
  const Json& user = member(process, "username");
  if (!app.is_on("uid") && user.is_string() && user != "root") app.settings["uid"] = as_text(user);
  if (member(process, "status") == "stopped") app.settings["autostart"] = "false";
  app.settings["instances"] = "1";
  return app;
}

// `pm2 jlist` has each process under pm2_env, and `pm2 save` writes them bare.
const Json& process_in(const Json& item) {
  return item.contains("pm2_env") ? member(item, "pm2_env") : item;
}

void add_process(std::vector<App>& apps, App process) {
  const auto first = std::ranges::find_if(apps, [&](const App& app) {
    return app.name == process.name && app.args == process.args &&
           app.entry("script").value == process.entry("script").value;
  });
  if (first == apps.end()) return apps.push_back(std::move(process));
  first->settings["instances"] = std::to_string(std::stoi(first->settings["instances"]) + 1);
  if (!process.is_off("autostart")) first->settings.erase("autostart");
}

}  // namespace

Entry App::entry(const std::string& key) const {
  const auto found = settings.find(key);
  return {key, found == settings.end() ? "" : found->second, file};
}

bool App::is_on(const std::string& key) const {
  const std::string value = entry(key).value;
  return !value.empty() && value != "false" && value != "0";
}

Result<std::vector<App>> read_apps(const std::string& path, const Context& context) {
  const Json document = TRY(parse_document(path, TRY(context.load.read(path))));
  const Json& listed = document.contains("apps")  ? member(document, "apps")
                       : document.contains("pm2") ? member(document, "pm2")
                                                  : document;
  std::vector<App> apps;
  bool has_environment = context.environment.empty();
  for (const Json& item : listed.is_array() ? listed : Json::array({listed})) {
    if (process_in(item).contains("pm_exec_path")) {
      add_process(apps, TRY(read_process(path, process_in(item))));
    } else {
      apps.push_back(TRY(read_declared(path, item, document, context.environment)));
      has_environment |= item.contains("env_" + context.environment);
    }
  }
  if (apps.empty())
    return fail(Fault::invalid, "{}: it has no app; name a file that has, or start them in pm2",
                path);
  if (!has_environment) {
    return fail(Fault::invalid, "{}: no app has env_{}; correct --env, or leave it out", path,
                context.environment);
  }
  return apps;
}

}  // namespace coppice::imports::pm2
