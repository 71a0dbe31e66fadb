#include "supervisor/cli/top/live.h"

#include <poll.h>

#include <array>
#include <map>

#include "supervisor/cli/client/output.h"
#include "supervisor/cli/top/screen.h"
#include "supervisor/cli/top/terminal.h"
#include "supervisor/os/clock.h"

namespace coppice::cli::top {
namespace {

constexpr std::int64_t recent_events = 8;
constexpr Duration overdue = 3s;

// The requests under way, at most one of each command. Their answers go into the model.
class PendingRequests {
 public:
  PendingRequests(const std::string& socket, Model& model) : socket_{socket}, model_{model} {}

  // Drops an earlier request of the same command, whose answer would be out of date.
  void send(const Request& request) {
    open_.erase(request.command);
    Result<Connection> connection = Connection::open(socket_, request);
    if (!connection) return take(request.command, Failure{connection.error()});
    open_.emplace(request.command, std::move(*connection));
  }

  bool awaits(std::string_view command) const { return open_.contains(command); }

  void watch(std::vector<pollfd>& fds) const {
    for (const auto& [command, connection] : open_) fds.push_back({connection.fd(), POLLIN, 0});
  }

  void collect() {
    for (auto pending = open_.begin(); pending != open_.end();) {
      const Result<std::optional<Json>> reply = pending->second.read(os::now());
      if (reply && !*reply) {
        ++pending;
        continue;
      }
      take(pending->first, reply ? result_of(**reply) : Failure{reply.error()});
      pending = open_.erase(pending);
    }
  }

 private:
  void take(std::string_view command, const Result<Json>& answer) {
    if (command == "status") {
      model_.status_error = answer ? "" : answer.error().message;
      if (answer) show_status(model_, *answer);
    } else if (command == "events") {
      if (answer) model_.events = *answer;
    } else if (!answer) {
      const bool unknown = command == "recycle" && is_disconnect(answer.error());
      model_.message = {unknown ? "The supervisor went away; the events say whether it recycled."
                                : answer.error().message,
                        view::Style::bad};
    } else if (command == "explain") {
      model_.explanation = *answer;
    } else {
      model_.message = {(*answer)["message"].text(), view::Style::good};
    }
  }

  const std::string& socket_;
  Model& model_;
  std::map<std::string_view, Connection> open_;
};

// False if `top` should exit.
bool handle_keys(Model& model, PendingRequests& requests) {
  std::array<char, 4096> bytes;
  const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
  if (count <= 0) return false;
  for (const Key key : decode_keys({bytes.data(), static_cast<std::size_t>(count)})) {
    switch (press(model, key, list_rows(display_of(STDOUT_FILENO)))) {
      case Action::none: break;
      case Action::quit: return false;
      case Action::explain: requests.send({"explain", model.subject}); break;
      case Action::recycle:
        model.message = "Recycling " + model.subject + "...";
        requests.send({"recycle", model.subject});
        break;
    }
  }
  return true;
}

}  // namespace

Request status_request(const std::optional<std::string>& target) {
  return {"status", target, {{"trend", true}}};
}

Result<> run_live(const std::string& socket, const std::optional<std::string>& target,
                  Duration interval, Model model) {
  Terminal terminal;
  PendingRequests requests{socket, model};
  Instant asked;
  Instant next_refresh = os::now();
  while (true) {
    if (os::now() >= next_refresh) {
      next_refresh = os::now() + interval;
      if (!requests.awaits("status")) {
        asked = os::now();
        requests.send(status_request(target));
        requests.send({"events", target, {{"limit", recent_events}}});
        if (model.page == Page::explanation) requests.send({"explain", model.subject});
      } else if (os::now() - asked > overdue) {
        model.status_error =
            "the supervisor has not answered for " + format_duration(os::now() - asked);
      }
    }
    const view::Display display = display_of(STDOUT_FILENO);
    TRY(terminal.draw(screen(model, display), display));

    std::vector<pollfd> fds{{STDIN_FILENO, POLLIN, 0}, {terminal.signals(), POLLIN, 0}};
    requests.watch(fds);
    ::poll(fds.data(), fds.size(), milliseconds_until(next_refresh));
    // Keys are handled before answers, so that they act on the rows that the operator saw.
    if (fds[0].revents != 0 && !handle_keys(model, requests)) return {};
    if (!terminal.handle_signals()) return {};
    requests.collect();
  }
}

}  // namespace coppice::cli::top
