#include "supervisor/daemon/masters/helper_watch.h"

#include <algorithm>

#include "supervisor/daemon/processes/signals.h"
#include "supervisor/os/fs/files.h"

namespace coppice::daemon {
namespace {

constexpr Duration quick_look = 100ms;
constexpr Duration routine_look = 1s;

// Oldest first. The first table that fits a process names it, and none names a worker.
std::vector<core::HelperSample> find_helpers(const Worker& master) {
  const Profile& profile = *master.launched_as->profile;
  const int pid = master.process->pid;
  const std::string title = os::read_title(pid).value_or("");
  ListenCheck listens;
  std::vector<core::HelperSample> found;
  for (const HelperMatch& match : profile.helpers) {
    if (match.master_title && !match.master_title->found_in(title)) continue;
    for (const ProcessId& process : find_matching(*master.process, match, listens).workers) {
      if (std::ranges::find(found, process, &core::HelperSample::process) != found.end()) continue;
      found.push_back(
          {match.name, match.signal, process, is_attached(master) ? os::birth_of(process) : never});
    }
  }
  if (found.empty()) return found;
  const std::vector<ProcessId> workers = find_workers(*master.process, profile, listens).workers;
  std::erase_if(found, [&](const core::HelperSample& helper) {
    return std::ranges::find(workers, helper.process) != workers.end();
  });
  std::ranges::stable_sort(found, {}, [](const auto& helper) { return helper.process.started; });
  return found;
}

std::vector<int> helper_candidates(const Worker& master) {
  const std::vector<HelperMatch>& tables = master.launched_as->profile->helpers;
  if (tables.empty()) return {};
  return descendants_to(master.process->pid,
                        std::ranges::max_element(tables, {}, &HelperMatch::depth)->depth);
}

}  // namespace

void HelperWatch::add(const Worker& worker) {
  if (worker.role != Role::master) return;
  Master& seen = masters_[worker.id] = {};
  for (const core::Helper& helper : worker.helpers) {
    if (helper.process) seen.helpers.push_back({{helper.kind, helper.signal, *helper.process}});
  }
  timer_.set_no_later_than(os::now());
}

void HelperWatch::signal(const core::SignalHelper& effect) {
  const std::vector<core::HelperSample> found = find_helpers(*find_worker(state_, effect.worker));
  const auto helper = std::ranges::find(found, effect.helper, &core::HelperSample::process);
  if (helper != found.end() && helper->signal) {
    // A stopped process would not act on the signal.
    for (const int each : {effect.signal, SIGCONT})
      std::ignore = signal_process(effect.helper, each);
  }
  masters_[effect.worker].due = os::now() + quick_look;
  timer_.set_no_later_than(masters_[effect.worker].due);
}

void HelperWatch::tick() {
  std::erase_if(masters_, [&](const auto& entry) { return !find_worker(state_, entry.first); });
  for (auto& [id, seen] : masters_) {
    if (os::now() >= seen.due) {
      const Duration interval = visit(*find_worker(state_, id), seen);
      // Masters that are at rest share one wake.
      seen.due = os::now() + interval;
      if (interval == routine_look) seen.due -= seen.due.time_since_epoch() % routine_look;
    }
    timer_.set_no_later_than(seen.due);
  }
}

// Returns the time until the next visit.
Duration HelperWatch::visit(const Worker& master, Master& seen) {
  // A new process takes a while to set its title.
  constexpr Duration time_to_show = 3s;
  constexpr Duration rescan_after = 10s;
  if (master.launched_as->profile->helpers.empty() && master.helpers.empty()) return routine_look;
  if (!has_started(master) || master.exit || os::out_of_descriptors()) return quick_look;

  const Instant now = os::now();
  const std::vector<int> children = helper_candidates(master);
  if (std::exchange(seen.children, children) != children) seen.changed = now;
  if (now < seen.changed + time_to_show || now > seen.scanned + rescan_after ||
      !seen.seen_once.empty()) {
    scan(master, seen);
  }
  core::HelpersSampled sampled{master.id, now};
  for (auto helper = seen.helpers.begin(); helper != seen.helpers.end();) {
    const bool lives = measure(*helper, master.pool->needs);
    if (lives) sampled.helpers.push_back(helper->sample);
    helper = lives ? std::next(helper) : seen.helpers.erase(helper);
  }
  if (!sampled.helpers.empty() || !master.helpers.empty()) inbox_.post(std::move(sampled));

  const auto is_changing = [&](const core::Helper& helper) {
    return helper.recycle || now < helper.born + master.pool->spec->recycle.settle;
  };
  const bool hurries = !has_come_up(master) || !seen.seen_once.empty() ||
                       std::ranges::any_of(master.helpers, is_changing);
  if (hurries || master.pool->needs.interval < quick_look) return quick_look;
  return std::min(routine_look, master.pool->needs.interval);
}

// A process is a helper once it has matched twice. It stays one through a change of title, as when
// it is stopping, but not if it turns out to be a worker.
void HelperWatch::scan(const Worker& master, Master& seen) {
  seen.scanned = os::now();
  const std::set<ProcessId> earlier = std::exchange(seen.seen_once, {});
  for (Watched& helper : seen.helpers) helper.sample.signal.reset();
  for (core::HelperSample& found : find_helpers(master)) {
    const auto known = std::ranges::find(seen.helpers, found.process,
                                         [](const Watched& each) { return each.sample.process; });
    if (known != seen.helpers.end()) {
      known->sample.kind = std::move(found.kind);
      known->sample.signal = found.signal;
    } else if (earlier.contains(found.process)) {
      seen.helpers.push_back({std::move(found)});
    } else {
      seen.seen_once.insert(found.process);
    }
  }
  for (const Worker* fork : workers_in(*master.pool)) {
    std::erase_if(seen.helpers,
                  [&](const Watched& helper) { return helper.sample.process == fork->process; });
  }
}

// False if it has ended.
bool HelperWatch::measure(Watched& helper, const Needs& needs) {
  // Over a shorter span, the clock's ticks would show as swings in CPU use.
  constexpr Duration shortest_span = 700ms;
  const std::optional<os::ProcessStat> stat = os::read_stat(helper.sample.process.pid);
  if (!stat || stat->id != helper.sample.process || stat->dead()) return false;
  const std::optional<os::Resident> resident = os::read_resident(stat->id.pid);
  Readings& readings = helper.sample.readings;
  readings.at = os::now();
  readings.memory = resident ? std::optional{resident->own()} : std::nullopt;
  const Duration span = readings.at - helper.cpu_read_at;
  if (span < shortest_span) return true;
  if (helper.cpu_read_at != Instant{}) {
    readings.cpu = to_seconds(stat->cpu - helper.cpu_used) / to_seconds(span);
  }
  readings.counts = helper.counter.count({&stat->id.pid, 1}, needs.run_queue);
  helper.cpu_read_at = readings.at;
  helper.cpu_used = stat->cpu;
  return true;
}

}  // namespace coppice::daemon
