// One HTTP or TCP probe. On a port that workers share, it finds out who has answered.
#pragma once

#include "policy/address.h"
#include "supervisor/daemon/context.h"

namespace coppice::daemon {

class Knock {
 public:
  // Fails with EAGAIN if another worker took the connection. It may destroy the Knock.
  using Done = std::function<void(Result<>)>;

  Knock(const Context& context, const Worker& worker, const Probe& probe, Instant deadline,
        Done done);

 private:
  enum class Stage { connecting, awaiting_accept, reading };

  Result<> start(const Worker& worker, const Probe& probe);
  void advance();
  Result<bool> step();
  Result<bool> is_accepted();
  Result<bool> read_response();
  void send(std::size_t bytes);

  const Context& context_;
  os::Group group_;
  Instant began_;
  Instant deadline_;
  Done done_;
  Result<> started_;
  Stage stage_ = Stage::connecting;
  std::string target_;
  bool http_ = false;
  bool held_ = false;    // by Coppice, so that a connection succeeds even if nobody serves
  bool shared_ = false;  // with another worker that is alive
  std::string request_;
  std::string response_;
  os::Fd socket_;
  Watch watch_;
  Timer timer_;
};

}  // namespace coppice::daemon
