#include "supervisor/cli/commands/supervise/pool_options.h"

#include <algorithm>
#include <array>

#include "policy/keys/attach.h"

namespace coppice::cli {
namespace {

struct Shorthand {
  Option option;
  std::string_view key;
};

constexpr std::array shorthands{
    Shorthand{{"profile", 0, "NAME", "The kind of master; see `coppice profiles`"}, "profile"},
    Shorthand{{"handover", 0, "", "Start a replacement on the same ports"}, "recycle.handover"},
    Shorthand{{"recycle-at", 0, "SIZE", "Replace a worker that uses more"}, "memory.recycle_at"},
    Shorthand{{"memory-max", 0, "SIZE", "The hard limit for each worker"}, "memory.max"},
    Shorthand{{"cpu-max", 0, "CPU", "The CPU limit for each worker"}, "cpu.max"},
    Shorthand{{"pool-memory-max", 0, "SIZE", "The hard limit for all together"}, "memory.pool_max"},
    Shorthand{{"pool-cpu-max", 0, "CPU", "The CPU limit for all together"}, "cpu.pool_max"},
    Shorthand{{"keep-free", 0, "SIZE", "The memory to leave to the host or container"},
              "supervisor.keep_free"}};

constexpr Option any_key{"set", 0, "KEY=VALUE", "Any other key of a pool; may be repeated"};

}  // namespace

std::vector<Option> pool_options() {
  std::vector<Option> options;
  std::ranges::transform(shorthands, std::back_inserter(options), &Shorthand::option);
  options.push_back(any_key);
  return options;
}

std::vector<Option> attached_pool_options() {
  std::vector<Option> options;
  for (const auto& [option, key] : shorthands) {
    if (load::why_not_for_attached(key).empty()) options.push_back(option);
  }
  options.push_back(any_key);
  return options;
}

std::vector<std::string> settings_given(const Arguments& arguments) {
  std::vector<std::string> settings;
  for (const auto& [option, key] : shorthands) {
    if (const auto value = arguments.last(option.name)) {
      settings.push_back(fmt::format("{}={}", key, option.value.empty() ? "true" : *value));
    }
  }
  for (const std::string& setting : arguments.all("set")) settings.push_back(setting);
  return settings;
}

}  // namespace coppice::cli
