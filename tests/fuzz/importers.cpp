// The libFuzzer targets for the importers. FUZZ_TARGET is import- and the format's name.
// An input is several files, each after a line "@@ PATH". The first is the one to import.
#include <fnmatch.h>

#include <cerrno>
#include <map>

#include "plugins/rules/catalog.h"
#include "supervisor/tools/import/import.h"
#include "tests/fuzz/require.h"

namespace coppice::fuzz {
namespace {

using Files = std::map<std::string, std::string>;

imports::Context context_of(const Files& files) {
  const auto read = [&files](const std::string& path) -> Result<std::string> {
    if (files.contains(path)) return files.at(path);
    return Failure{Error{.message = "cannot open " + path, .os_code = ENOENT}};
  };
  const auto list = [&files](const std::string& folder) {
    std::vector<std::string> names;
    for (const auto& [path, text] : files) {
      if (folder_of(path) == folder) names.emplace_back(file_name_of(path));
    }
    return names;
  };
  const auto glob = [&files](const std::string& pattern) {
    std::vector<std::string> paths;
    for (const auto& [path, text] : files) {
      if (::fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0) paths.push_back(path);
    }
    return paths;
  };
  return {.load = {.host = {8 * gib, 4, "/run/c.sock", "/var/lib/c"},
                   .rules = rules::catalog(),
                   .read = read,
                   .list = list,
                   .is_system_call = [](const std::string& name) { return name == "@mount"; }},
          .glob = glob,
          .real_path =
              [&files](const std::string& path) {
                return files.contains(path) ? std::optional{path} : std::nullopt;
              },
          .variable =
              [](const std::string& name) {
                return name == "SET" ? std::optional<std::string>{"a \"b' {slot}"} : std::nullopt;
              },
          .host_name = "host.example"};
}

void check_translation(const imports::Translation& translation) {
  bool admits_a_clash = false;
  for (const std::string& warning : translation.warnings) {
    require(is_plain(warning), "a warning is one printable line");
    admits_a_clash |= warning.starts_with("the pools do not go together");
  }
  const Files none;
  LoadContext context = context_of(none).load;
  context.read = [&](const std::string& path) {
    return path == "/policy" ? translation.policy : "";
  };
  const Result<Policy> policy = load_policy("/policy", context);
  require(policy || admits_a_clash, "the policy passes check, or a warning says why not");
  for (const auto& pool : policy.value_or(Policy{}).pools) {
    require(pool->hooks.on_event.empty() && pool->after.empty(), "no text becomes a key");
  }
}

void import_files(std::string_view input) {
  static const char* const target = std::getenv("FUZZ_TARGET");
  require(target != nullptr, "FUZZ_TARGET names a target");
  const std::string_view name{target};
  Files files;
  std::string first;
  std::string current = "/unnamed";
  for (const std::string_view line : split(input, '\n')) {
    if (line.starts_with("@@ /") && is_plain(line)) {
      current = line.substr(3);
    } else {
      files[current].append(line).append("\n");
    }
    if (first.empty()) first = current;
  }
  const auto translate = name == "import-systemd" ? imports::from_systemd
                         : name == "import-pm2"   ? imports::from_pm2
                                                  : imports::from_supervisord;
  if (const auto translation = checked(translate(first, context_of(files)))) {
    check_translation(*translation);
  }
}

}  // namespace
}  // namespace coppice::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  coppice::fuzz::import_files({data, size});
  return 0;
}
