#include "supervisor/daemon/control/reloader.h"

#include <algorithm>

#include "supervisor/daemon/notify/service_manager.h"

namespace coppice::daemon {
namespace {

Result<> check_fixed_settings(const SupervisorSpec& before, const SupervisorSpec& after) {
  const std::string_view key = before.socket != after.socket         ? "socket"
                               : before.state_dir != after.state_dir ? "state_dir"
                               : before.cgroups != after.cgroups     ? "cgroups"
                                                                     : "";
  if (key.empty()) return {};
  return fail(Fault::invalid,
              "supervisor.{} cannot change while Coppice runs; put it back, or restart Coppice",
              key);
}

Result<std::map<Accounts::Key, os::Account>> find_accounts(const Policy& policy) {
  std::map<Accounts::Key, os::Account> found;
  for (const auto& spec : policy.pools) {
    const Accounts::Key key{spec->launch.user, spec->launch.group};
    if (!spec->autostart || found.contains(key)) continue;
    const Result<os::Account> account = os::find_account(key.first, key.second);
    if (!account) return fail(Fault::invalid, "{}: {}", spec->name, account.error().message);
    found[key] = *account;
  }
  return found;
}

std::string summary_of(const ReloadPlan& plan) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> parts;
  for (const core::PoolChange& change : plan.changes) {
    if (change.action == core::PoolChange::Action::none || parts.size() > most_named) continue;
    parts.push_back(parts.size() < most_named ? change.pool + ": " + change.message : "and more");
  }
  if (!parts.empty()) return "the policy is reloaded. " + join(parts, ". ");
  return plan.changed ? "the policy is reloaded" : "the policy is reloaded, and has not changed";
}

std::optional<std::string_view> location_in(std::string_view line) {
  for (auto end = line.find(": "); end != std::string_view::npos; end = line.find(": ", end + 1)) {
    const std::size_t last = line.find_last_not_of("0123456789:", end);
    if (std::ranges::count(line.substr(last + 1, end - last), ':') == 3) return line.substr(0, end);
  }
  return std::nullopt;
}

// What follows "FILE:LINE:COLUMN: " may quote a secret, so only our own log gets that.
void report_refusal(Inbox& inbox, const Error& error) {
  const std::vector<std::string_view> lines = split(error.message, '\n');
  std::string cause{lines.front()};
  if (const std::optional<std::string_view> place = location_in(lines.front())) {
    cause = fmt::format("there is an error at {}; see `coppice check`", *place);
    for (const std::string_view line : lines) {
      inbox.log_only.push_back(
          {.event = core::EventKind::warning, .message = std::string{line}, .is_warning = true});
    }
  }
  inbox.warn("", "the reload is refused, and nothing has changed: " + cause);
}

}  // namespace

void Reloader::reload(Job job) {
  if (deps_.invocation.wrap) {
    return job.planned(
        fail(Fault::invalid, "a wrap or a watch has no policy file; start it again"));
  }
  jobs_.push_back(std::move(job));
  if (jobs_.size() == 1) read_files();
}

void Reloader::resume() {
  const int tries_left = deps_.daemon_record.reload_tries_left;
  if (tries_left > 0) reload_on_signal(tries_left - 1);
}

void Reloader::reload_on_signal(int retries) {
  deps_.daemon_record.reload_tries_left = retries;
  // A queued reload that has not begun will read the current files, so no other is needed.
  if (jobs_.size() > 1 && !jobs_.back().dry_run) return;
  notify_service_manager(deps_.link, fmt::format("RELOADING=1\nMONOTONIC_USEC={}",
                                                 os::now().time_since_epoch().count()));
  reload(
      {.planned = [this](const auto& /*plan*/) { notify_service_manager(deps_.link, "READY=1"); }});
}

Result<Reloader::NewPolicy> Reloader::read(const Invocation& invocation,
                                           const SupervisorSpec& before, bool dry_run) {
  NewPolicy incoming{.loaded = TRY(load_recorded(invocation))};
  const SupervisorSpec& settings = incoming.loaded.policy->supervisor;
  incoming.accounts = TRY(find_accounts(*incoming.loaded.policy));
  incoming.access = TRY(Access::resolve(settings));
  TRY(check_fixed_settings(before, settings));
  const std::optional<Address>& metrics = settings.metrics;
  if (!dry_run && metrics && metrics != before.metrics && os::is_socket_path(*metrics)) {
    incoming.metrics_socket = TRY(os::listen_on(*metrics, {0666}));
  }
  return incoming;
}

void Reloader::read_files() {
  // The path is the one that the first daemon worked out, since a link on it may have moved since.
  Invocation invocation = deps_.invocation;
  invocation.path = deps_.daemon_record.policies.at(deps_.state.policy).path;
  const auto work = [invocation, before = settings_of(deps_.state),
                     dry_run = jobs_.front().dry_run] { return read(invocation, before, dry_run); };
  lane_.attempt(work, [this](Result<NewPolicy> incoming) {
    const Job& job = jobs_.front();
    Result<ReloadPlan> plan = incoming ? plan_and_apply(*incoming, job) : Failure{incoming.error()};
    if (incoming && incoming->metrics_socket) {
      deps_.socket_files.remove(*incoming->loaded.policy->supervisor.metrics);
    }
    if (!job.dry_run && plan) {
      deps_.inbox.reports.push_back(
          {.event = core::EventKind::reload, .message = summary_of(*plan)});
    }
    if (!job.dry_run && !plan) report_refusal(deps_.inbox, plan.error());
    job.planned(std::move(plan));
    if (jobs_.size() == 1) deps_.daemon_record.reload_tries_left = 0;
    // The next one is planned against the state that this one leads to.
    deps_.inbox.after_saving.emplace_back([this] {
      jobs_.pop_front();
      if (!jobs_.empty()) read_files();
    });
  });
}

Result<ReloadPlan> Reloader::plan_and_apply(NewPolicy& incoming, const Job& job) {
  const core::State& state = deps_.state;
  const Policy& policy = *incoming.loaded.policy;
  if (state.shutting_down) return fail("the supervisor is shutting down");
  ReloadPlan plan{plan_reload(state, policy, deps_.rules), policy.warnings,
                  policy.supervisor != settings_of(state)};
  const auto acts = [](const auto& change) {
    return change.action != core::PoolChange::Action::none;
  };
  plan.changed = plan.changed || std::ranges::any_of(plan.changes, acts);
  if (job.dry_run || !plan.changed) return plan;

  TRY(deps_.listeners.reserve(policy));
  TRY(apply_settings_(policy.supervisor, incoming.access, std::move(incoming.metrics_socket)));
  deps_.listeners.apply_modes(policy);
  for (const auto& [key, account] : incoming.accounts) deps_.accounts.remember(key, account);
  // Whether a worker fits under a lowered limit depends on its size now.
  for (const core::PoolChange& change : plan.changes) {
    const Pool* pool = find_pool(deps_.state, change.pool);
    if (pool && acts(change)) deps_.sampler.refresh(*pool);
  }
  deps_.daemon_record.policies[state.policy + 1] = std::move(incoming.loaded.sources);
  deps_.inbox.post(core::PolicyApplied{incoming.loaded.policy, job.request});
  return plan;
}

}  // namespace coppice::daemon
