// Serves requests that are lines, to clients that may be slow, silent or flooding. Each has one
// request under way at most. They take turns, the privileged first, in at most half our time.
#pragma once

#include <deque>

#include "supervisor/daemon/context.h"

namespace coppice::daemon {

using ClientId = std::uint64_t;

class Server {
 public:
  struct Protocol {
    // Whether a new client is privileged, or else its refusal. The others get only half the places.
    std::function<Result<bool>(int connection)> admit;
    std::function<void(ClientId, const std::string& line)> serve;
    std::function<std::string(const Error&)> refusal;
    std::function<void(ClientId)> forget = [](ClientId /*gone*/) {};
  };

  Server(Loop& loop, int listener, Protocol protocol);

  // Each of these does nothing if the client has gone.
  void answer(ClientId id, std::string text);  // and its next request is taken
  void stream(ClientId id, std::string_view text);
  void dismiss(ClientId id, std::string text);
  void cut_off(ClientId id);  // with whatever it has not read
  os::Fd detach(ClientId id);
  int socket_of(ClientId id) const { return clients_.at(id).socket.get(); }
  void flush(Duration limit);

 private:
  struct Client {
    os::Fd socket;
    Watch watch;
    bool privileged = false;
    bool busy = false;     // in the queue, or waiting for an answer
    bool hung_up = false;  // it sends no more, but may still read
    bool dismissed = false;
    Instant heard;
    std::string input;
    std::string output;
    std::optional<std::size_t> most_unread;  // once it is streamed to
  };

  void accept();
  Result<> make_room(bool privileged, std::size_t places);
  void attend(ClientId id);
  void review(ClientId id, Client& client);
  void serve_queues();
  void serve_one(ClientId id, Client& client);
  void limit_unread(ClientId spared);
  void drop(ClientId id);

  Loop& loop_;
  int listener_;
  Protocol protocol_;
  std::map<ClientId, Client> clients_;
  std::deque<ClientId> privileged_queue_;
  std::deque<ClientId> queue_;
  ClientId newest_ = 0;
  Watch watch_;
  Timer resume_;
  Chore chore_;
  Timer rest_;
  bool resting_ = false;
};

}  // namespace coppice::daemon
