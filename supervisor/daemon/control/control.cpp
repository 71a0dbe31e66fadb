#include "supervisor/daemon/control/control.h"

#include "policy/values.h"
#include "supervisor/core/model/parts.h"
#include "supervisor/daemon/processes/signals.h"
#include "supervisor/os/net/sockets.h"
#include "supervisor/wire/event.h"
#include "supervisor/wire/json.h"

namespace coppice::daemon {
namespace {

using wire::Command;

const std::string control_socket = "control";

bool concerns(const core::Target& target, const std::string& pool, std::optional<int> slot) {
  return target.pool.empty() || (target.pool == pool && (!target.slot || target.slot == slot));
}

bool follows(const wire::Request& request) {
  return request.follow && (request.command == Command::events || request.command == Command::logs);
}

std::string refusal_line(const Error& error) { return wire::message_line(Failure{error}); }

Result<wire::Json> captured(const Result<std::vector<std::string>>& files,
                            const core::Target& target) {
  return files.map([&](const auto& paths) {
    return wire::Json{{"message", name_of(target) + " is captured"}, {"files", paths}};
  });
}

}  // namespace

Result<> Control::listen(const std::string& path) {
  if (path.empty()) return {};
  int listener = deps_.descriptors.find(control_socket);
  if (listener < 0) {
    Result<os::Fd> socket = os::listen_on({.path = path}, {0600});
    if (!socket && socket.error().os_code == EADDRINUSE) {
      return fail(
          "another supervisor is already running on {}; stop it with `coppice shutdown`, "
          "or give this one its own socket",
          path);
    }
    listener = deps_.descriptors.keep(control_socket, TRY(std::move(socket)));
  }
  path_ = path;
  const auto is_privileged = [this](int connection) -> Result<bool> {
    const Peer peer = TRY(peer_of(connection));
    return TRY(access_.right_of(peer)) == wire::Right::control;
  };
  server_.emplace(
      deps_.loop, listener,
      Server::Protocol{.admit = is_privileged,
                       .serve = [this](ClientId id, const std::string& line) { serve(id, line); },
                       .refusal = refusal_line,
                       .forget = [this](ClientId id) { forget(id); }});
  watch_file();
  return {};
}

void Control::watch_file() {
  deps_.socket_files.watch({.path = path_}, [this] { make_file_again(); });
}

void Control::make_file_again() {
  deps_.socket_files.unwatch({.path = path_});
  deps_.socket_files.listen({.path = path_}, {0600}, [this](Result<os::Fd> socket) {
    watch_file();
    const std::string gone = fmt::format("the control socket {} is gone", path_);
    deps_.warnings.set("", Topic::socket, socket ? "" : gone + ": " + socket.error().message);
    if (!socket) return;
    server_->listen_to(socket->get());
    deps_.descriptors.keep(control_socket, std::move(*socket));
    if (access_is_set_) set_access(access_);
    deps_.inbox.warn("", gone + ", and is made again");
  });
}

void Control::look_up_access(const SupervisorSpec& settings) {
  look_ups_.run([settings] { return Access::resolve(settings); },
                [this](const Result<Access>& access) {
                  if (access_is_set_) return;  // by a reload
                  if (access) return set_access(*access);
                  deps_.warnings.set("", Topic::access, access.error().message);
                });
  look_ups_.drain(os::now() + 1s);
}

void Control::set_access(const Access& access) {
  access_ = access;
  access_is_set_ = true;
  if (!server_) return;
  deps_.socket_files.set_mode({.path = path_}, access.socket_mode(), [this](const Result<>& set) {
    deps_.warnings.set("", Topic::access, set);
  });
  for (const auto& [client, target] : event_followers_) {
    if (!permit(client, Command::events)) server_->disconnect(client);
  }
  for (const auto& [client, target] : log_followers_) {
    if (!permit(client, Command::logs)) server_->disconnect(client);
  }
}

Result<> Control::permit(ClientId client, Command command) const {
  return access_.permit(TRY(peer_of(server_->socket_of(client))), command);
}

void Control::serve(ClientId client, const std::string& line) {
  if (trim(line).empty()) return server_->answer(client, "");
  const Result<> taken =
      wire::parse_request(line).and_then([&](const auto& each) { return dispatch(client, each); });
  if (!taken) server_->answer(client, refusal_line(taken.error()));
}

Result<> Control::dispatch(ClientId client, const wire::Request& request) {
  // Checked for each request, since a reload may have taken the right away.
  TRY(permit(client, request.command));
  if (follows(request) || request.command == Command::wait ||
      request.command == Command::diagnose) {
    TRY(server_->keep_waiting(client));
  }
  switch (request.command) {
    case Command::status:
    case Command::history:
    case Command::metrics: server_->answer(client, TRY(deps_.queries.reply_to(request))); break;
    case Command::explain:
    case Command::events:
    case Command::incidents:
    case Command::logs: query(client, request); break;
    case Command::wait:
    case Command::start:
    case Command::stop:
    case Command::restart:
    case Command::recycle:
    case Command::scale:
      deps_.inbox.post(core::Requested{client, describe(request.command).verb.value(),
                                       request.target, request.workers, request.wait});
      break;
    case Command::signal: server_->answer(client, wire::message_line(signal(request))); break;
    case Command::capture:
      deps_.capture.run(request.target, [this, client, request](const auto& files) {
        server_->answer(client, wire::reply_line(captured(files, request.target)));
      });
      break;
    case Command::diagnose:
      return deps_.on_demand.begin(client, request.target, request.span,
                                   [this, client](auto result) {
                                     server_->answer(client, wire::reply_line(std::move(result)));
                                   });
    case Command::reload: reload(client, request); break;
    case Command::upgrade: upgrade_(client); break;
    case Command::shutdown:
      deps_.inbox.post(core::ShutdownAsked{});
      if (request.wait) awaiting_shutdown_.insert(client);
      if (!request.wait) reply({client, "accepted"});
      break;
  }
  return {};
}

void Control::query(ClientId client, const wire::Request& request) {
  // A command line may hold secrets, as output may.
  const bool sees_commands = permit(client, Command::logs).has_value();
  deps_.queries.ask(
      client, request, sees_commands, [this, client, request](Result<std::string> reply) {
        // A reload may have taken the right away meanwhile.
        reply = permit(client, request.command).and_then([&] { return std::move(reply); });
        if (!reply) return server_->answer(client, refusal_line(reply.error()));
        if (!follows(request)) return server_->answer(client, std::move(*reply));
        (request.command == Command::logs ? log_followers_ : event_followers_)[client] =
            request.target;
        follow_logs();
        server_->stream(client, *reply);
      });
}

void Control::reload(ClientId client, const wire::Request& request) {
  const auto planned = [this, client, request](const Result<ReloadPlan>& plan) {
    if (!plan) return server_->answer(client, refusal_line(plan.error()));
    plans_[client] = wire::reply_line(
        wire::plan_view(plan->changes, plan->warnings, plan->changed, request.dry_run));
    if (plan->changed && request.wait && !request.dry_run) return;
    deps_.inbox.after_saving.emplace_back([this, client] { reply({client, ""}); });
  };
  deps_.reloader.reload({request.dry_run, request.wait ? client : 0, planned});
}

// For a pool with a profile, a target with no slot means the master.
Result<std::string> Control::signal(const wire::Request& request) const {
  const core::Target& target = request.target;
  const Pool& pool = *TRY(find_target(deps_.state, target));
  if (pool.spec->is_attached() && !pool.spec->enforce) {
    return fail(Fault::invalid, "{} is only watched; send the signal with kill", pool.name);
  }
  if (names_helper(target)) {
    TRY(signal_process(*TRY(running_helper(pool, target))->process, request.signal));
    return fmt::format("sent {} to {}", format_signal(request.signal), name_of(target));
  }
  std::vector<const Worker*> workers = occupants(pool, target.slot);
  if (master_of(pool) && !target.slot) workers = {master_of(pool)};
  std::erase_if(workers,
                [](const Worker* worker) { return !has_started(*worker) || worker->exit; });
  if (workers.empty()) {
    return fail("{} has no process to signal; see `coppice status {}`", name_of(target), pool.name);
  }
  for (const Worker* worker : workers) TRY(signal_first_process(*worker, request.signal));
  return fmt::format("sent {} to {}", format_signal(request.signal),
                     workers.size() == 1
                         ? name_of(*workers.front())
                         : fmt::format("{} workers of {}", workers.size(), pool.name));
}

void Control::reply(const core::Reply& reply) {
  const auto plan = plans_.extract(reply.id);
  // The core reports a worker's failure just before it fails the requests that waited for it.
  if (!reply.outcome && just_failed_ &&
      reply.outcome.error().message.find(name_of(*just_failed_)) != std::string::npos) {
    return server_->answer(reply.id, wire::failure_line(reply.outcome.error(), just_failed_));
  }
  if (!plan || !reply.outcome) return server_->answer(reply.id, wire::message_line(reply.outcome));
  // A reload is not done until the sockets have their new modes.
  deps_.socket_files.after_jobs(
      [this, client = reply.id, line = plan.mapped()] { server_->answer(client, line); });
}

void Control::publish(const core::Report& report, const std::string& line) {
  if (report.event == core::EventKind::start_failed ||
      (report.event == core::EventKind::exit && report.is_warning)) {
    just_failed_ = core::Target{report.pool, report.slot};
    deps_.inbox.after_saving.emplace_back([this] { just_failed_.reset(); });
  }
  for (const auto& [client, target] : event_followers_) {
    if (wire::is_about(report, target)) server_->stream(client, line);
  }
}

void Control::publish(const logs::Line& line) {
  for (const auto& [client, target] : log_followers_) {
    if (concerns(target, line.pool, line.slot ? line.slot : target.slot)) {
      server_->stream(client, log_line(line));
    }
  }
}

void Control::follow_logs() {
  std::vector<std::string> pools;
  pools.reserve(log_followers_.size());
  for (const auto& [client, target] : log_followers_) pools.push_back(target.pool);
  deps_.pump.follow(std::move(pools));
}

void Control::forget(ClientId client) {
  event_followers_.erase(client);
  plans_.erase(client);
  deps_.queries.cancel(client);
  deps_.on_demand.cancel(client);
  awaiting_shutdown_.erase(client);
  if (log_followers_.erase(client) > 0) follow_logs();
  deps_.inbox.post(core::RequestAbandoned{client});
}

void Control::close() {
  if (!server_) return;
  deps_.socket_files.remove({.path = path_});
  deps_.socket_files.drain(os::now() + 5s);
  const char* outcome = only_watches(deps_.state) ? "the watch has ended, and the service runs on"
                                                  : "every worker has stopped";
  for (const ClientId client : awaiting_shutdown_) reply({client, outcome});
  server_->flush(500ms);
}

}  // namespace coppice::daemon
