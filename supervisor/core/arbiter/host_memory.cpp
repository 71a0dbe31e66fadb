#include "supervisor/core/arbiter/host_memory.h"

#include <cmath>

#include "supervisor/core/lifecycle/machines.h"
#include "supervisor/core/model/limits.h"

namespace coppice::core {
namespace {

constexpr Duration time_to_load = 1s;

Bytes reserve_of(const State& state) {
  return state.policies.contains(state.policy) ? settings_of(state).keep_free.value_or(0) : 0;
}

bool may_be_recycled(const Worker& worker) {
  const PoolSpec& spec = *worker.pool->spec;
  return spec.memory.has_limit() || spec.profile;
}

// A collector's sawtooth sets no new peaks.
bool is_rising(const Worker& worker) { return worker.readings.at < worker.peak_rose_at + 3s; }

bool is_growing(const Worker& worker) { return is_rising(worker) || is_seen_to_grow(worker); }

bool has_grown(const State& state, const Worker& worker) {
  if (state.is_confined && is_attached(worker)) return false;
  const Bytes reserve = reserve_of(state);
  return grown_by(worker) >=
         std::max({2 * mib, worker.settled_size.value_or(0) / 10, std::min(reserve / 8, 32 * mib)});
}

struct Growers {
  double rate = 0;  // of those that are rising
  Bytes total = 0;  // that recycles could give back
  const Worker* most = nullptr;
};

Growers find_growers(const State& state) {
  Growers growers;
  for (const auto& [id, worker] : state.workers) {
    if (is_rising(worker)) growers.rate += std::max(worker.growth.rate, 0.0);
    if (!has_grown(state, worker)) continue;
    if (may_be_recycled(worker)) growers.total += grown_by(worker);
    if (!growers.most || grown_by(worker) > grown_by(*growers.most)) growers.most = &worker;
  }
  return growers;
}

std::string memory_left(const State& state) {
  const Bytes reserve = reserve_of(state);
  const Bytes spare = *state.spare_memory;
  return fmt::format(
      "the host or container has {} of memory left, {} {} supervisor.keep_free of {}",
      format_bytes(spare), format_bytes(std::abs(spare - reserve)),
      spare < reserve ? "below" : "above", format_bytes(reserve));
}

bool is_replacement(const State& state, const Worker& worker) {
  return state.shortage.blamed != 0 && worker.id > state.shortage.newest_then;
}

std::string describe_shortage(const State& state, const Growers& growers) {
  const Worker* most = growers.most;
  if (!most) {
    return memory_left(state) +
           ": no worker has grown, so none is recycled; look for another process";
  }
  std::string_view spared;
  if (is_replacement(state, *most))
    spared = ", and as a replacement has half of keep_free in which to level off";
  if (!may_be_recycled(*most))
    spared = ", but is not recycled, as its pool has no memory limit or profile";
  return fmt::format("{}: {} has grown most, by {}{}", memory_left(state), name_of(*most),
                     format_bytes(grown_by(*most)), spared);
}

// Once in a shortage, and once more if there was no worker to name at first.
void warn_of_shortage(const Transaction& tx, const Growers& growers) {
  Shortage& shortage = tx.state.shortage;
  const bool is_new = std::exchange(shortage.quiet_until, tx.now + 10min) <= tx.now;
  if (is_new) shortage.blamed = 0;
  if (!is_new && (shortage.has_named_worker || !growers.most)) return;
  shortage.has_named_worker = growers.most != nullptr;
  tx.emit(Report{.event = EventKind::warning,
                 .message = describe_shortage(tx.state, growers),
                 .reason = Reason::host,
                 .is_warning = true});
}

// `lead` is what the workers will take while one of them stops.
bool is_to_blame(const State& state, const Worker& worker, Bytes reserve, Bytes lead) {
  const Bytes spare = *state.spare_memory;
  // A replacement may only be warming up, and has half of the reserve in which to level off.
  if (is_replacement(state, worker)) {
    return is_growing(worker) && spare < (reserve + lead) / 2;
  }
  if (is_growing(worker)) return spare < reserve + lead;
  const Experience* experience = experience_for(worker);
  const std::optional<Plateau> plateau = experience ? experience->warm_up(worker.id) : std::nullopt;
  const bool would_grow_back = plateau && worker.readings.memory < plateau->peak * 11 / 10;
  return spare < reserve && !would_grow_back &&
         grown_by(worker) >= std::max(reserve / 2, reserve - spare);
}

Worker* choose_culprit(State& state, const Growers& growers, Bytes reserve, Bytes lead) {
  const auto rank = [](const Worker& worker) {
    return std::pair{is_growing(worker), grown_by(worker)};
  };
  // No worker goes for one that has grown far more and may not be recycled.
  const bool is_spared = growers.most && !may_be_recycled(*growers.most);
  const Bytes least = is_spared ? grown_by(*growers.most) / 2 : 0;
  Worker* chosen = nullptr;
  for (auto& [id, worker] : state.workers) {
    if (!is_steady(worker) || !worker.blame.empty() || !may_be_recycled(worker)) continue;
    if (!has_grown(state, worker) || grown_by(worker) < least) continue;
    if (!is_to_blame(state, worker, reserve, lead)) continue;
    if (!chosen || rank(worker) > rank(*chosen)) chosen = &worker;
  }
  return chosen;
}

// True while the last one that was chosen may yet be enough.
bool awaits_last_choice(const Transaction& tx, const Growers& growers, Bytes reserve) {
  const Shortage& shortage = tx.state.shortage;
  const Bytes spare = *tx.state.spare_memory;
  const auto found = tx.state.workers.find(shortage.blamed);
  if (found == tx.state.workers.end() || found->second.blame.empty()) return false;
  Worker& worker = found->second;
  // A signal at a bad moment is better than the kernel's kill.
  if (recycle_cause(worker) && !is_leaving(worker) && static_cast<double>(spare) < growers.rate) {
    warn_of_early_stop(tx, worker,
                       "is stopped without more waiting, as the host's memory is about to run out");
    stop_now(tx, worker);
  }
  return worker.pool->spec->enforce && !lacks_remedy(worker) &&
         spare > shortage.spare_then - reserve / 2;
}

// The memory went elsewhere, or this one would free little and the end is not at hand.
bool would_be_in_vain(const State& state, const Worker& worker, const Growers& growers) {
  const Bytes reserve = reserve_of(state);
  const Bytes spare = *state.spare_memory;
  if (spare + growers.total < reserve) return true;
  return is_replacement(state, worker) && grown_by(worker) < reserve / 2 &&
         static_cast<double>(spare) > 2 * growers.rate;
}

// Such recycles come no sooner than 10 s apart, then 20, and so on.
bool may_recycle_in_vain(Shortage& shortage, Instant now) {
  if (now < shortage.next_futile) return false;
  if (now > shortage.next_futile + 10min) shortage.backoff = 0s;
  shortage.backoff = std::clamp<Duration>(2 * shortage.backoff, 10s, 10min);
  shortage.next_futile = now + shortage.backoff;
  return true;
}

void withdraw_blame(const Transaction& tx) {
  for (auto& [id, worker] : tx.state.workers) {
    if (worker.blame.empty() || !is_steady(worker)) continue;
    worker.blame.clear();
    tx.unsettle(worker);
  }
}

}  // namespace

void follow_size(Worker& worker, Instant now) {
  const Bytes size = *worker.readings.memory;
  worker.peak = std::max(worker.peak, size);
  if (worker.ready > now - time_to_load || worker.loading) return;
  if (!worker.settled_size) {
    worker.settled_size = worker.settled_peak = size;
    // A new daemon finds it in the history.
    for (const History::Point& point : history_of(worker.histories, Measure::memory).points()) {
      if (point.from < worker.ready + time_to_load) continue;
      worker.settled_size = std::min(*worker.settled_size, point.low);
    }
  }
  if (size < worker.settled_peak + 256 * kib) return;
  worker.settled_peak = size;
  worker.peak_rose_at = now;
}

Bytes grown_by(const Worker& worker) {
  if (!worker.settled_size || !worker.readings.memory) return 0;
  return std::max<Bytes>(*worker.readings.memory - *worker.settled_size, 0);
}

void handle(const Transaction& tx, const HostSampled& event) {
  State& state = tx.state;
  Shortage& shortage = state.shortage;
  state.spare_memory = event.spare_memory;
  state.host_swap = event.swap;
  state.is_confined = event.is_confined;
  state.spare_read_at = tx.now;
  const Bytes reserve = reserve_of(state);
  const Bytes spare = event.spare_memory.value_or(3 * reserve);
  if (spare >= 3 * reserve || state.shutting_down) {
    if (tx.now < shortage.quiet_until) withdraw_blame(tx);
    return;
  }
  const Growers growers = find_growers(state);
  const Bytes lead = std::min<Bytes>(std::llround(2 * growers.rate), 2 * reserve);
  if (spare >= reserve + std::max(reserve, 2 * lead)) return withdraw_blame(tx);
  warn_of_shortage(tx, growers);
  if (awaits_last_choice(tx, growers, reserve)) return;
  Worker* culprit = choose_culprit(state, growers, reserve, lead);
  if (!culprit) return;
  if (would_be_in_vain(state, *culprit, growers) && !may_recycle_in_vain(shortage, tx.now)) return;
  culprit->blame =
      fmt::format("has grown by {}, and {}", format_bytes(grown_by(*culprit)), memory_left(state));
  if (std::exchange(shortage.blamed, culprit->id) == 0) shortage.newest_then = state.newest_worker;
  shortage.spare_then = spare;
  tx.unsettle(*culprit);
}

std::optional<std::string> shortage_note(const State& state) {
  const Bytes reserve = reserve_of(state);
  if (state.spare_memory.value_or(2 * reserve) >= 2 * reserve) return std::nullopt;
  return describe_shortage(state, find_growers(state));
}

}  // namespace coppice::core
