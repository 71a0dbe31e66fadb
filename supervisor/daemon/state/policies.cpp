#include "supervisor/daemon/state/policies.h"

#include "supervisor/daemon/state/policy_files.h"
#include "supervisor/os/fs/files.h"

namespace coppice::daemon {
namespace {

Result<std::shared_ptr<const Policy>> load_from(const wire::PolicySources& sources,
                                                const LoadContext& context) {
  const bool wraps = !sources.command.empty() || !sources.settings.empty();
  return std::make_shared<const Policy>(
      TRY(wraps ? load_settings(sources.command, sources.settings, sources.path, context)
                : load_policy(sources.path, context)));
}

Result<std::shared_ptr<const Policy>> load_again(const wire::PolicySources& sources) {
  LoadContext context = disk_context(sources.host);
  context.read = [&](const std::string& path) -> Result<std::string> {
    if (sources.files.contains(path)) return sources.files.at(path);
    return os::failure_from(ENOENT, "cannot read " + path);
  };
  context.list = [&](const std::string& folder) {
    return sources.folders.contains(folder) ? sources.folders.at(folder)
                                            : std::vector<std::string>{};
  };
  return load_from(sources, context);
}

// The same function, which also records each answer in `log`.
auto recording(const auto& function, auto& log) {
  return [function, &log](const std::string& path) {
    auto answer = function(path);
    if (answer) log[path] = *answer;
    return answer;
  };
}

}  // namespace

Result<LoadedPolicy> load_recorded(const Invocation& invocation) {
  LoadContext context = disk_context();
  wire::PolicySources sources{.path = invocation.path, .host = context.host};
  if (invocation.wrap) {
    sources.command = invocation.wrap->command;
    sources.settings = invocation.wrap->settings;
  }
  context.read = recording(context.read, sources.files);
  context.list = recording(context.list, sources.folders);
  auto policy = TRY(load_from(sources, context));
  return LoadedPolicy{std::move(policy), std::move(sources)};
}

Result<> restore_policies(wire::Snapshot& snapshot) {
  for (const auto& [serial, sources] : snapshot.daemon_record.policies) {
    snapshot.state.policies[serial] = TRY(load_again(sources));
  }
  return wire::check_references(snapshot.state);
}

Result<> check_state(std::string_view snapshot) {
  wire::Snapshot decoded = TRY(wire::decode_snapshot(snapshot));
  if (!decoded.damage.empty()) return fail("the state is damaged: {}", decoded.damage);
  return restore_policies(decoded);
}

}  // namespace coppice::daemon
