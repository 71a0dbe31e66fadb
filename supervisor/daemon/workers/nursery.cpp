#include "supervisor/daemon/workers/nursery.h"

namespace coppice::daemon {
namespace {

// Below either of these, starting a spawner would cost more than it saves.
constexpr std::size_t large_daemon = 64;
constexpr int long_burst = 8;
constexpr Duration burst_gap = 1s;
// A spawner that does not answer holds up the loop, which must not happen again and again.
constexpr Duration distrust = 5s;

}  // namespace

Nursery::Nursery(const Context& context)
    : context_{context}, lull_{context.loop, [this] { close(); }} {}

Result<os::Child> Nursery::spawn(const os::SpawnPlan& plan) {
  // A wrapped command inherits our terminal and signal settings, which a spawner has not.
  if (context_.state.workers.size() < large_daemon || plan.as_from_shell) return os::spawn(plan);
  lull_.set_in(burst_gap);
  if (!spawner_ && os::now() >= trusted_from_ && ++burst_ > long_burst) {
    burst_ = 0;
    if (Result<os::Spawner> started = os::Spawner::start()) spawner_ = std::move(*started);
  }
  if (spawner_ && spawner_->is_awake()) {
    if (Result<os::Child> child = spawner_->spawn(plan)) return child;
    close();
    trusted_from_ = os::now() + distrust;
  }
  return os::spawn(plan);  // if the plan is at fault, this says how
}

void Nursery::close() {
  if (spawner_) spawner_->kill();
  spawner_.reset();
  burst_ = 0;
}

}  // namespace coppice::daemon
