// A graceful stop: a signal raises a flag, which wakes every thread that is waiting.
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "tests/worker/worker.h"

namespace worker {
namespace {

std::atomic<bool> stop_asked = false;
std::atomic<int> stop_event = -1;

}  // namespace

void stop_on(int signal) {
  std::signal(signal, [](int) {
    stop_asked = true;
    ::eventfd_write(stop_event, 1);
  });
}

void reset_stop() {
  stop_asked = false;
  const int previous = stop_event.exchange(::eventfd(0, EFD_CLOEXEC));
  if (previous >= 0) ::close(previous);
}

bool stopping() { return stop_asked; }
int stop_fd() { return stop_event; }

bool nap(Seconds time) {
  const Seconds end = monotonic_time() + time;
  for (Seconds left = time; left > Seconds{} && !stopping(); left = end - monotonic_time()) {
    pollfd stop{.fd = stop_fd(), .events = POLLIN};
    ::poll(&stop, 1, static_cast<int>(std::clamp(left.count() * 1000, 1.0, 3'600'000.0)));
  }
  return !stopping();
}

}  // namespace worker
