#include "supervisor/tools/import/pm2/command.h"

#include <algorithm>
#include <array>

#include "supervisor/tools/import/writer.h"

namespace coppice::imports::pm2 {
namespace {

struct Language {
  std::string_view extension;
  std::string_view interpreter;
};

constexpr std::array languages{Language{".js", "node"},   Language{".sh", "bash"},
                               Language{".py", "python"}, Language{".rb", "ruby"},
                               Language{".php", "php"},   Language{".pl", "perl"},
                               Language{".ts", "bun"},    Language{".tsx", "bun"},
                               Language{".ls", "lsc"},    Language{".coffee", "coffee"}};

std::optional<std::string> find_in_path(std::string_view name, const Context& context) {
  const std::string folders = context.variable("PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = resolve_path(name, folder);
    if (folder.starts_with('/') && context.real_path(path)) return path;
  }
  return std::nullopt;
}

std::string interpreter_for(const std::string& script, const Context& context) {
  const auto* language = std::ranges::find_if(
      languages, [&](const Language& each) { return script.ends_with(each.extension); });
  if (language == languages.end()) {
    // Any other text goes to Node, whatever its #! line says.
    const Result<std::string> text = context.load.read(script);
    const bool is_module = script.ends_with(".mjs") || script.ends_with(".cjs");
    return is_module || (text && !text->starts_with("\177ELF")) ? "node" : "none";
  }
  if (language->interpreter == "python" && !find_in_path("python", context)) return "python3";
  if (language->extension == ".ts" && !find_in_path("bun", context)) return "node";
  return std::string{language->interpreter};
}

}  // namespace

Launch launch_of(const App& app, const std::string& folder, const Context& context) {
  const std::string script = app.entry("script").value;
  // pm2 takes a space to mean a line of shell, and then drops args.
  if (!app.was_running && script.find(' ') != std::string::npos) {
    return {.script = script, .command = {"bash", "-c", escape_placeholders(script)}};
  }
  Launch launch{.interpreter = app.entry("exec_interpreter").value,
                .script = resolve_path(script, folder)};
  if (!context.real_path(launch.script)) {
    const std::optional<std::string> found = find_in_path(script, context);
    launch.is_found = found.has_value();
    launch.script = found.value_or(launch.script);
  }
  if (launch.interpreter.empty()) launch.interpreter = interpreter_for(launch.script, context);
  if (launch.interpreter == "none") launch.interpreter.clear();

  Argv& command = launch.command;
  if (!launch.interpreter.empty()) {
    command = app.interpreter_args;
    command.insert(command.begin(),
                   launch.interpreter.starts_with("node@") ? "node" : launch.interpreter);
  }
  command.push_back(launch.script);
  command.insert(command.end(), app.args.begin(), app.args.end());
  std::ranges::transform(command, command.begin(), escape_placeholders);
  return launch;
}

}  // namespace coppice::imports::pm2
