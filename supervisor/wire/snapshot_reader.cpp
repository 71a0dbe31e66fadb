// Reading the snapshot, which may be torn, corrupt, or from any earlier release.
#include <algorithm>
#include <utility>

#include "supervisor/core/model/queries.h"
#include "supervisor/wire/field_reader.h"

namespace coppice::wire {
namespace {

// Reads the parts of a record that follow its kind.
bool read_parts(const Json& record, auto&... parts) {
  std::size_t index = 0;
  return record.size() > sizeof...(parts) && (FieldReader::read(record[++index], parts) && ...);
}

void resize_slots(auto& slots, std::size_t size) {
  slots.resize(size);
  for (int index = 0; auto& slot : slots) slot.index = index++;
}

bool read_entry(const Json& record, core::Pool& pool) {
  std::size_t slots = 0;
  std::size_t forks = 0;
  if (!read_parts(record, pool.name, pool, slots, forks)) return false;
  if (std::max(slots, forks) > max_workers) return false;
  resize_slots(pool.slots, slots);
  resize_slots(pool.forks, forks);
  return true;
}

bool read_entry(const Json& record, core::Worker& worker) {
  StoredWorker stored;
  if (!read_parts(record, stored.worker.id, stored)) return false;
  static_cast<core::WorkerRecord&>(worker) = worker_from(std::move(stored));
  return true;
}

bool read_entry(const Json& record, auto& entry) { return FieldReader::read(record[2], entry); }

// A record with a key and no value removes that entry.
template <class Map>
bool apply_entry(const Json& record, Map& entries) {
  typename Map::key_type key{};
  if (!read_parts(record, key)) return false;
  if (record.size() > 2) return read_entry(record, entries[key]);
  entries.erase(key);
  return true;
}

bool apply_slot(const Json& record, core::State& state) {
  std::string name;
  StoredSlot stored;
  if (!read_parts(record, name, stored) || !state.pools.contains(name)) return false;
  core::Pool& pool = state.pools[name];
  const auto index = static_cast<std::size_t>(stored.slot.index);
  if (index >= (stored.forked ? pool.forks.size() : pool.slots.size())) return false;
  if (stored.forked) {
    pool.forks[index] = {fork_slot_from(stored)};
  } else {
    pool.slots[index] = {std::move(stored.slot)};
  }
  return true;
}

bool apply_history(const Json& record, core::State& state) {
  core::WorkerId id = 0;
  std::vector<std::int64_t> packed;
  Measure measure = Measure::memory;
  const bool ok =
      record.size() > 3 ? read_parts(record, id, packed, measure) : read_parts(record, id, packed);
  if (!ok || !state.workers.contains(id)) return false;
  const Result<History> history = History::unpack(packed);
  if (history) state.workers[id].histories[measure] = *history;
  return history.has_value();
}

bool apply_record(const Json& record, Snapshot& snapshot) {
  if (!record.is_array() || record.empty()) return false;
  const Json& kind = record.front();
  core::State& state = snapshot.state;
  if (kind == "worker") return apply_entry(record, state.workers);
  if (kind == "slot") return apply_slot(record, state);
  if (kind == "pool")
    return apply_entry(record, state.pools) && state.pools.size() / 2 <= max_pools;
  if (kind == "history") return apply_history(record, state);
  if (kind == "descriptor") return apply_entry(record, snapshot.daemon_record.descriptors);
  if (kind == "policy") return apply_entry(record, snapshot.daemon_record.policies);
  if (kind == "supervisor") return read_parts(record, state);
  if (kind == "host") return read_parts(record, snapshot.daemon_record);
  return kind == "commit";
}

// The text before the first batch that is torn or fails its checksum.
std::string_view committed(std::string_view text) {
  constexpr std::string_view unchecked = "[\"commit\"]\n";  // for a file repaired by hand
  std::size_t valid_end = 0;
  while (true) {
    const std::size_t before = text.find("\n[\"commit\"", valid_end);
    if (before == text.npos) break;
    const std::string_view rest = text.substr(before + 1);
    const std::string checked = commit_line(text.substr(valid_end, before + 1 - valid_end));
    if (!rest.starts_with(checked) && !rest.starts_with(unchecked)) break;
    valid_end = before + 1 + rest.find('\n') + 1;
  }
  return text.substr(0, valid_end);
}

// Each machine relies on seeing only its own phases.
bool phase_fits(const core::Worker& worker, const core::Pool& pool) {
  const auto slot = static_cast<std::size_t>(worker.slot);
  if (worker.role != Role::master && !worker.helpers.empty()) return false;
  if (worker.role != Role::forked && worker.loading) return false;
  if (worker.role != Role::forked) return slot < pool.slots.size() && !awaits_idle(worker);
  if (slot >= pool.forks.size() || pool.slots.empty() || is_starting(worker)) return false;
  return !core::is_in<core::RunningHook, core::Dumping, core::Draining>(worker) ||
         is_recycling(pool.forks[slot]);
}

}  // namespace

Result<Snapshot> decode_snapshot(std::string_view text) {
  const Json header = parse_json(text.substr(0, text.find('\n')));
  int version = 0;
  std::uint64_t generation = 0;
  const bool ours = header.is_array() && read_parts(header, version) && version > 0 &&
                    header.front() == "coppice snapshot";
  if (ours && version > snapshot_version) {
    return fail("the state has format {}, and this release reads up to {}; use a later release",
                version, snapshot_version);
  }
  if (!ours || !read_parts(header, version, generation)) {
    return Snapshot{.damage = "it does not begin as a snapshot does"};
  }

  const std::string_view whole = committed(text);
  Snapshot snapshot{.generation = whole.empty() ? 0 : generation};
  if (whole.size() < text.size() || whole.empty()) {
    snapshot.damage =
        fmt::format("it is torn or corrupt from line {} on", std::ranges::count(whole, '\n') + 1);
  }
  const std::vector<std::string_view> lines = split(whole, '\n');
  for (std::size_t index = 1; index + 1 < lines.size(); ++index) {
    if (apply_record(parse_json(lines[index]), snapshot)) continue;
    // Half a batch has been applied, so start again and stop short of it.
    const auto good = static_cast<std::size_t>(lines[index].data() - text.data());
    Snapshot earlier = TRY(decode_snapshot(committed(text.substr(0, good))));
    earlier.damage = fmt::format("line {} is corrupt", index + 1);
    return earlier;
  }
  return snapshot;
}

Result<> check_references(const core::State& state) {
  const auto spec_in = [&](core::PolicySerial serial, const std::string& pool) {
    const auto found = state.policies.find(serial);
    return found == state.policies.end() ? nullptr : core::find_spec(*found->second, pool);
  };
  if (!state.policies.contains(state.policy)) return fail("its current policy is missing");
  for (const auto& [name, pool] : state.pools) {
    const bool falls_back = pool.fallback != 0 || pool.roll_halted;
    if (!spec_in(pool.policy, name) || (falls_back && !spec_in(pool.fallback, name)) ||
        pool.size < 0 || pool.size > std::ssize(pool.slots)) {
      return fail("the pool {} does not fit its policy", printable(name));
    }
  }
  for (const auto& [id, worker] : state.workers) {
    const auto pool = state.pools.find(worker.pool_name);
    const auto spec = spec_in(worker.policy, worker.pool_name);
    const bool forked = worker.role == Role::forked;
    if (pool == state.pools.end() || !spec || (worker.role != Role::own && !spec->profile) ||
        !phase_fits(worker, pool->second) || (forked && !state.workers.contains(worker.master)) ||
        (worker.process && worker.process->pid < (spec->is_attached() ? 1 : 2))) {
      return fail("worker {} does not fit its pool", id);
    }
  }
  return {};
}

}  // namespace coppice::wire
