#include "supervisor/daemon/processes/helper_commands.h"

#include "policy/values.h"
#include "supervisor/daemon/processes/output.h"
#include "supervisor/os/fs/files.h"

namespace coppice::daemon {
namespace {

os::Group helper_group(std::uint64_t id) { return fmt::format("{}/{}", helpers_group, id); }

}  // namespace

Result<> outcome_of(const std::string& program, os::Launch& launch, Exit exit) {
  TRY(launch.progress());
  if (exit.status() == 0) return {};
  if (exit.kind == Exit::Kind::killed)
    return fail("{} was killed by {}", program, format_signal(exit.code));
  return fail("{} exited with status {}", program, exit.code);
}

void HelperCommands::run(HelperCommand helper) {
  const HelperId id = ++newest_;
  const std::shared_ptr<const PoolSpec> spec = helper.spec;
  Timer timer{deps_.loop, [this, id] { finish(id, running_.at(id).outcome); }};
  timer.set_in(helper.timeout);
  Result<> late = fail("{} did not end within {}, and was killed", helper.command.front(),
                       format_duration(helper.timeout));
  running_.emplace(id, Running{std::move(helper), std::move(timer), std::move(late)});
  deps_.accounts.find(spec->launch, [this, id](const Accounts::Found& found) {
    if (!running_.contains(id)) return;
    Result<> spawned = found ? spawn(id, **found) : Failure{found.error()};
    if (spawned) return;
    running_.at(id).outcome = std::move(spawned);
    running_.at(id).timer.set(os::now());
  });
}

Result<> HelperCommands::spawn(HelperId id, const os::Account& account) {
  Running& running = running_.at(id);
  const HelperCommand& helper = running.helper;
  const PoolSpec& spec = *helper.spec;
  os::SpawnPlan plan = deps_.factory.plan_for(spec, account, helper.command, helper.slot);
  for (const auto& [name, value] : helper.env) plan.env[name] = value;
  const os::Fd input = TRY(os::file_in_memory(helper.input));
  plan.descriptors[STDIN_FILENO] = input.get();

  logs::OutputPipe pipe;
  if (helper.logged) {
    pipe =
        TRY(logs::make_output_pipe(spec.launch.user ? std::optional{account.uid} : std::nullopt));
    running.pipe = std::move(pipe.ours);
    deps_.pump.attach(id, running.pipe.get(),
                      route_for(spec, spec.profile ? std::nullopt : std::optional{helper.slot}));
  }
  if (const int output = helper.logged ? pipe.theirs.get() : helper.output; output >= 0) {
    plan.descriptors[STDOUT_FILENO] = plan.descriptors[STDERR_FILENO] = output;
  }

  TRY(deps_.groups.ensure(helpers_group));
  TRY(deps_.cgroups.create(helper_group(id)));
  os::Child& child =
      running.child.emplace(TRY(deps_.factory.spawn(std::move(plan), helper_group(id))));
  child.launch.open_gate();
  deps_.keeper_events.expect(child.process.id(), [this, id](Exit exit) {
    Running& ended = running_.at(id);
    finish(id, outcome_of(ended.helper.command.front(), ended.child->launch, exit));
  });
  return {};
}

void HelperCommands::finish(HelperId id, Result<> outcome) {
  const auto entry = running_.extract(id);
  Running& running = entry.mapped();
  if (running.child) {
    deps_.keeper_events.forget(running.child->process.id());
    std::ignore = running.child->process.signal(SIGKILL);
  }
  if (!deps_.cgroups.members(helper_group(id)).empty()) deps_.cgroups.kill(helper_group(id));
  deps_.groups.remove_soon(helper_group(id));
  if (running.pipe) deps_.pump.detach(id, std::move(running.pipe));
  running.helper.done(std::move(outcome));
}

}  // namespace coppice::daemon
