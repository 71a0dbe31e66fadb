#include "supervisor/daemon/masters/idle_wait.h"

#include "supervisor/daemon/processes/activity.h"
#include "supervisor/daemon/processes/signals.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

constexpr Duration poll_interval = 10ms;
constexpr Duration longest_stop = 200ms;

}  // namespace

void IdleWait::begin(const Worker& fork, int signal, std::string risk) {
  std::ignore =
      signal_first_process(fork, SIGCONT);  // the last daemon may have died while it was stopped
  waiting_[fork.id] = {*fork.process, signal, std::move(risk)};
  timer_.set_no_later_than(os::now());
}

void IdleWait::release(WorkerId worker) {
  const auto entry = waiting_.extract(worker);
  if (entry && entry.mapped().stopped != never) {
    std::ignore = signal_process(entry.mapped().process, SIGCONT);
  }
}

void IdleWait::tick() {
  for (auto each = waiting_.begin(); each != waiting_.end();) {
    const Worker* fork = find_worker(state_, each->first);
    const bool waits = fork && awaits_idle(*fork) && advance(*fork, each->second);
    if (waits)
      timer_.set_no_later_than(os::now() + (each->second.stopped == never ? poll_interval : 1ms));
    // The core may have ended the wait while its process was stopped.
    if (!waits && each->second.stopped != never)
      std::ignore = signal_process(each->second.process, SIGCONT);
    each = waits ? std::next(each) : waiting_.erase(each);
  }
}

// Work can arrive between a look and a signal. So a fork that seems idle is stopped, looked at
// again, and continued only with the signal already pending. False once it has been signalled.
bool IdleWait::advance(const Worker& fork, Waiting& waiting) {
  const int pid = fork.process->pid;
  const Profile::Idle sign = fork.launched_as->profile->idle;
  if (waiting.stopped == never) {
    waiting.bytes_read = bytes_read_by(pid);
    const std::optional<bool> idle = is_idle(pid, sign);
    if (!idle && os::read_resident(pid)) {
      warnings_.set(fork.pool_name, Topic::idle,
                    "Coppice may not see when a worker is idle, so each recycle waits for "
                    "recycle.idle_timeout; give it CAP_SYS_PTRACE, or run it as the workers' "
                    "user with kernel.yama.ptrace_scope = 0");
    }
    if (idle == true && forks_.confirm(fork) && signal_first_process(fork, SIGSTOP)) {
      waiting.stopped = os::now();
    }
    return true;
  }
  const auto stat = os::read_stat(pid);
  const bool has_stopped = stat && stat->state == 'T';
  if (!has_stopped && os::now() < waiting.stopped + longest_stop) return true;
  waiting.stopped = never;
  // A read that completed as it was stopped still shows as the call that it is in.
  if (has_stopped && is_idle(pid, sign) == true && bytes_read_by(pid) == waiting.bytes_read) {
    ask_to_stop(inbox_, fork, waiting.signal, waiting.risk);
    return false;
  }
  std::ignore = signal_first_process(fork, SIGCONT);
  return true;
}

}  // namespace coppice::daemon
