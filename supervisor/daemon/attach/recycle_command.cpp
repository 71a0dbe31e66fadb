#include "supervisor/daemon/attach/recycle_command.h"

#include "supervisor/daemon/processes/helper_commands.h"

namespace coppice::daemon {

void RecycleCommands::run(const std::shared_ptr<const PoolSpec>& spec) {
  deps_.accounts.find(spec->launch, [this, spec](const Accounts::Found& found) {
    const Result<> spawned = found ? spawn(spec, **found) : Failure{found.error()};
    if (!spawned) finish(*spec, spawned);
  });
}

Result<> RecycleCommands::spawn(const std::shared_ptr<const PoolSpec>& spec,
                                const os::Account& account) {
  // It is then left to run: to end a restart half-way could leave the service down.
  constexpr Duration longest_wait = 10min;
  os::SpawnPlan plan = deps_.factory.plan_for(*spec, account, spec->recycle.command, 0);
  plan.descriptors[STDOUT_FILENO] = plan.descriptors[STDERR_FILENO] = STDERR_FILENO;
  plan.oom_score_adj.reset();
  os::Child child = TRY(os::spawn(plan));
  child.launch.open_gate();
  const std::string& program = spec->recycle.command.front();
  deps_.keeper_events.expect(child.process.id(), [this, spec, &program](Exit exit) {
    finish(*spec, outcome_of(program, running_.at(spec->name).child.launch, exit));
  });
  Timer patience{
      deps_.loop, [=, this] {
        finish(*spec, fail("{} has not ended within {}", program, format_duration(longest_wait)));
      }};
  patience.set_in(longest_wait);
  if (const auto earlier = running_.extract(spec->name)) {
    deps_.keeper_events.forget(earlier.mapped().child.process.id());
  }
  running_.emplace(spec->name, Running{std::move(child), std::move(patience)});
  return {};
}

void RecycleCommands::finish(const PoolSpec& spec, const Result<>& outcome) {
  deps_.inbox.post(core::ServiceEvent{spec.name, *spec.launch.attach,
                                      core::CommandEnded{outcome ? "" : outcome.error().message}});
  if (const auto entry = running_.extract(spec.name)) {
    deps_.keeper_events.forget(entry.mapped().child.process.id());
  }
}

}  // namespace coppice::daemon
