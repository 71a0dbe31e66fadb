// The tracer of a start outlives its daemon, so it must know by itself when to end.
#include "supervisor/tracer/start_job.h"

#include <sys/socket.h>

#include "supervisor/os/net/sockets.h"
#include "tests/unit/os/support.h"

namespace coppice::tracer {
namespace {

TEST_SUITE_BEGIN("tracer");

TEST_CASE("a start's tracer ends if the worker and the daemon were gone before it attached") {
  const int gone = os::test::Running{"sleep 600"}.pid();
  const std::string said = os::test::said_by_child([gone] {
    ::alarm(30);
    const os::Fd socket = os::test::must(os::socket_pair(SOCK_SEQPACKET, "no pair")).first;
    run_start_job(Channel{socket.get()}, {.pid = gone, .longest = 1h});
    return "ended";
  });
  CHECK(said == "ended");
}

}  // namespace
}  // namespace coppice::tracer
