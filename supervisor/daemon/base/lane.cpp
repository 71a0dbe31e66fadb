#include "supervisor/daemon/base/lane.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace coppice::daemon {

// Some jobs come every 2 s, and a new thread for each would be a third of an idle daemon's work.
constexpr Duration thread_idle_time = 2500ms;

// What the loop and the thread share.
struct Lane::Queue {
  void work_until_idle(Duration idle_time);

  Callback wake_loop;
  std::mutex mutex;  // guards the rest
  std::condition_variable filled;
  std::condition_variable emptied;
  bool has_thread = false;
  std::deque<Job> jobs;  // the first is running
  Instant began;         // the first
  std::vector<Callback> ended;
};

void Lane::Queue::work_until_idle(Duration idle_time) {
  std::unique_lock lock{mutex};
  while (filled.wait_for(lock, idle_time, [this] { return !jobs.empty(); })) {
    const Callback work = std::move(jobs.front().work);
    lock.unlock();
    work();
    lock.lock();
    ended.push_back(std::move(jobs.front().done));
    jobs.pop_front();
    began = os::now();
    if (ended.size() == 1) wake_loop();
    if (jobs.empty()) emptied.notify_one();
  }
  has_thread = false;
}

Lane::Lane(Loop& loop, std::string subject, Duration patience, Callback on_change)
    : loop_{loop},
      subject_{std::move(subject)},
      patience_{patience},
      on_change_{std::move(on_change)},
      queue_{std::make_shared<Queue>()} {
  // The thread may outlast the daemon's loop, so it has a copy.
  queue_->wake_loop = [this, loop] { loop.post([this] { deliver(); }); };
}

bool Lane::is_idle() const {
  const std::lock_guard lock{queue_->mutex};
  return queue_->jobs.empty();
}

Error Lane::stuck_error() const {
  return {fmt::format("{} has not answered for over {}", subject_, format_duration(patience_))};
}

void Lane::queue(Job job) {
  if (stuck_ && job.give_up) return loop_.post(std::move(job.give_up));
  std::unique_lock lock{queue_->mutex};
  queue_->jobs.push_back(std::move(job));
  if (queue_->jobs.size() > 1) return;
  queue_->began = os::now();
  timer_.set(queue_->began + patience_);
  const bool had_thread = std::exchange(queue_->has_thread, true);
  lock.unlock();
  if (had_thread) return queue_->filled.notify_one();
  try {
    std::thread{&Queue::work_until_idle, queue_, thread_idle_time}.detach();
  } catch (const std::system_error&) {
    // Out of pids. A disk that hangs just now is less likely than a job that must be done.
    queue_->work_until_idle(0s);
  }
}

void Lane::deliver() {
  std::unique_lock lock{queue_->mutex};
  const std::vector<Callback> ended = std::exchange(queue_->ended, {});
  timer_.set(queue_->jobs.empty() ? never : queue_->began + patience_);
  lock.unlock();
  const bool freed = !ended.empty() && std::exchange(stuck_, false);
  for (const Callback& done : ended) done();
  if (freed) on_change_();
}

void Lane::check_progress() {
  std::unique_lock lock{queue_->mutex};
  std::deque<Job>& jobs = queue_->jobs;
  if (jobs.empty() || !queue_->ended.empty()) return;  // deliver() is due
  if (os::now() < queue_->began + patience_) return timer_.set(queue_->began + patience_);
  std::vector<Callback> given_up;
  std::deque<Job> kept;
  for (Job& job : jobs) {
    const bool stays = !job.give_up || &job == &jobs.front();
    if (job.give_up) {
      given_up.push_back(std::exchange(job.give_up, nullptr));
      job.done = [] {};
    }
    if (stays) kept.push_back(std::move(job));
  }
  jobs = std::move(kept);
  lock.unlock();
  if (!std::exchange(stuck_, true)) on_change_();
  for (const Callback& give_up : given_up) give_up();
}

void Lane::drain(Instant give_up_at) {
  while (!stuck_) {
    std::unique_lock lock{queue_->mutex};
    const auto idle = [this] { return queue_->jobs.empty(); };
    if (!queue_->emptied.wait_for(lock, give_up_at - os::now(), idle)) return;
    if (queue_->ended.empty()) return;
    lock.unlock();
    deliver();
  }
}

}  // namespace coppice::daemon
