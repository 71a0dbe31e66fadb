// Serves /metrics to Prometheus: one GET a connection.
#pragma once

#include "supervisor/daemon/control/observer.h"
#include "supervisor/daemon/control/server.h"

namespace coppice::daemon {

class MetricsEndpoint {
 public:
  MetricsEndpoint(const Context& context, Observer& observer)
      : context_{context}, observer_{observer} {}

  // If it fails, the earlier address is still served.
  Result<> listen(const std::optional<Address>& address);

 private:
  void serve(ClientId client, const std::string& line);

  const Context& context_;
  Observer& observer_;
  std::optional<Server> server_;
  std::map<ClientId, std::string> request_lines_;  // until their headers end
};

}  // namespace coppice::daemon
