// The keys that say how much a worker may use, and when and how it is replaced.
#include <algorithm>
#include <cmath>

#include "policy/keys/pool_keys.h"
#include "policy/values.h"

namespace coppice::load {
namespace {

bool is_share(const Value& value) { return trim(value.text).ends_with('%'); }

std::optional<Bytes> share_of(std::optional<Bytes> whole, double share) {
  if (!whole) return std::nullopt;
  return std::min<Bytes>(std::llround(static_cast<double>(*whole) * share), *whole - 1);
}

Key<PoolSpec> noting_share(Key<PoolSpec> key) {
  key.read = [read = std::move(key.read)](const Value& value, Reading& reading, PoolSpec& pool) {
    read(value, reading, pool);
    pool.memory.pool_max_is_share = is_share(value);
  };
  return key;
}

void recycle_below_max(PoolSpec& pool) { pool.memory.recycle_at = share_of(pool.memory.max, 0.8); }

Key<PoolSpec> or_multiple(Key<PoolSpec> key) {
  key.schema = fmt::format(
      R"({{"anyOf": [{}, {{"type": "string", "pattern": "^\\s*[0-9.]+\\s*[xX]\\s*$"}}]}})",
      key.schema);
  key.read = [read = std::move(key.read)](const Value& value, Reading& reading, PoolSpec& pool) {
    if (!lower_case(trim(value.text)).ends_with('x')) return read(value, reading, pool);
    const Result<double> times = parse_multiple(trim(value.text));
    if (!times) return reading.refuse(value.at, times.error());
    pool.memory.recycle_multiple = *times;
    recycle_below_max(pool);
  };
  key.show = [show = std::move(key.show)](const PoolSpec& pool) {
    const std::optional<double> times = pool.memory.recycle_multiple;
    return times ? Value::of_text(fmt::format("{:g}x", *times)) : show(pool);
  };
  return key;
}

}  // namespace

Keys<PoolSpec> memory_keys() {
  const auto of_host = or_off(size_or_share(
      [](const Reading& reading) { return std::optional{reading.loader.context.host.memory}; }));
  const auto of_max =
      or_off(size_or_share([](const Reading& reading) { return reading.pool->memory.max; }));
  const auto of_pool_max =
      or_off(size_or_share([](const Reading& reading) { return reading.pool->memory.pool_max; }));
  constexpr PoolCondition share_has_max{
      [](const PoolSpec& pool, const Value& value) { return !is_share(value) || pool.memory.max; },
      Severity::open, "this is a share of memory.max, which is not set; set it, or write a size",
      true};
  constexpr PoolCondition share_has_pool_max{
      [](const PoolSpec& pool, const Value& value) {
        return !is_share(value) || pool.memory.pool_max;
      },
      Severity::open,
      "this is a share of memory.pool_max, which is not set; set it, or write a size", true};
  constexpr PoolCondition with_threshold{
      [](const PoolSpec& pool, const Value&) {
        return pool.memory.recycle_at || pool.memory.recycle_multiple ||
               pool.memory.pool_recycle_at || pool.master.recycle_at ||
               pool.master.helper_recycle_at;
      },
      Severity::open, "there is no limit to stay above; set memory.recycle_at, or remove the key"};
  return {
      pool_key("memory.max", FIELD(memory.max), of_host, "The hard limit for each worker."),
      or_multiple(
          pool_key("memory.recycle_at", FIELD(memory.recycle_at), of_max,
                   R"(Replace a worker gracefully above this size, or "3x" its usual one.)"))
          .only(share_has_max)
          .otherwise(recycle_below_max),
      noting_share(pool_key("memory.pool_max", FIELD(memory.pool_max), of_host,
                            "The hard limit for the whole pool, master included.")),
      pool_key("memory.pool_recycle_at", FIELD(memory.pool_recycle_at), of_pool_max,
               "Above this size for the whole pool, replace the worker that frees most.")
          .only(share_has_pool_max)
          .otherwise([](PoolSpec& pool) {
            pool.memory.pool_recycle_at = share_of(pool.memory.pool_max, 0.9);
          }),
      pool_key("master.recycle_at", FIELD(master.recycle_at), of_pool_max,
               "Replace the master gracefully when it and its helpers are above this size.")
          .only(with_master)
          .only(share_has_pool_max),
      pool_key("master.helper_recycle_at", FIELD(master.helper_recycle_at), of_pool_max,
               "Replace one helper that has grown above this size, or warn if it may not go alone.")
          .only(with_master)
          .only(share_has_pool_max)
          .otherwise([](PoolSpec& pool) {
            if (pool.profile) pool.master.helper_recycle_at = pool.memory.recycle_at;
          }),
      pool_key("memory.sustain", FIELD(memory.sustain), duration(),
               "How long memory must stay above a recycle_at.")
          .only(with_threshold),
      pool_key("memory.swap_max", FIELD(memory.swap_max), or_off(size()),
               "How much may be swapped out.")
          .otherwise([](PoolSpec& pool) {
            if (pool.memory.max || pool.memory.pool_max) pool.memory.swap_max = 0;
          }),
      pool_key("memory.on_oom", FIELD(memory.on_oom),
               one_of<MemorySpec::OnOom>({"restart", "hold"}),
               "What follows when a worker is killed for memory."),
  };
}

Keys<PoolSpec> cpu_keys() {
  return {
      pool_key("cpu.max", FIELD(cpu.max), or_off(cores()), "The hard limit for each worker."),
      pool_key("cpu.pool_max", FIELD(cpu.pool_max), or_off(cores()),
               "The hard limit for the whole pool."),
      pool_key("master.cpu_max", FIELD(master.cpu_max), or_off(cores()),
               "The hard limit for the master and its helpers together.")
          .only(with_master),
      pool_key("cpu.weight", FIELD(cpu.weight), integer(1, 10000),
               "The pool's share against other pools, when CPU is short."),
  };
}

Keys<PoolSpec> recycle_keys() {
  constexpr PoolCondition can_surge{
      [](const PoolSpec& pool, const Value& value) {
        return !pool.profile || pool.profile->surge || trim(value.text) == "0";
      },
      Severity::error, "this master cannot be made to start a replacement first; remove the key"};
  constexpr PoolCondition waits_for_idle{
      [](const PoolSpec& pool, const Value&) {
        return pool.profile->idle != Profile::Idle::any_time;
      },
      Severity::warning, "this profile does not wait for an idle moment; remove the key"};
  constexpr PoolCondition with_drain{
      [](const PoolSpec& pool, const Value&) { return pool.recycle.drains(); }, Severity::open,
      "nothing is drained; set recycle.drain or recycle.handover, or remove the key"};
  constexpr PoolCondition with_attach{
      [](const PoolSpec& pool, const Value&) { return pool.is_attached(); }, Severity::open,
      "this restarts an attached service, and there is no attach; remove the key"};
  return {
      pool_key("recycle.command", FIELD(recycle.command), argv(),
               R"(What restarts an attached service as a whole, such as "systemctl restart app".)")
          .only(with_attach),
      pool_key("recycle.handover", FIELD(recycle.handover), boolean(),
               "Whether a replacement starts on the old worker's ports, and takes them over."),
      pool_key("recycle.drain", FIELD(recycle.drain), one_of<RecycleSpec::Drain>({"off", "http"}),
               "Whether kept HTTP/1.1 connections are told to close before the signal comes.")
          .otherwise([](PoolSpec& pool) {
            if (pool.recycle.handover) pool.recycle.drain = RecycleSpec::Drain::http;
          }),
      pool_key("recycle.drain_timeout", FIELD(recycle.drain_timeout), positive_duration(),
               "How long to wait for a worker's connections to end.")
          .only(with_drain),
      pool_key("recycle.surge", FIELD(recycle.surge), integer(0, max_workers),
               "How many replacements may start before their old workers leave.")
          .only(can_surge)
          .otherwise([](PoolSpec& pool) {
            const bool shares_ports = !pool.launch.listen.empty() || pool.recycle.handover;
            pool.recycle.surge = shares_ports && !pool.profile ? 1 : 0;
          }),
      pool_key("recycle.parallel", FIELD(recycle.parallel), integer(1, max_workers),
               "How many recycles may be under way at once."),
      pool_key("recycle.gap", FIELD(recycle.gap), duration(),
               "The least time from the end of one recycle in the pool to the next."),
      pool_key("recycle.canary", FIELD(recycle.canary), or_off(positive_duration()),
               "How long a roll waits after its first replacement. It halts if that one fails."),
      pool_key("master.overlap", FIELD(master.overlap), maybe(boolean()),
               "Whether a new master starts beside the one that it replaces.")
          .only(with_master),
      pool_key("recycle.signal", FIELD(recycle.signal), signal_name(),
               "The signal that asks one of a master's workers to leave.")
          .only(with_master),
      pool_key("recycle.settle", FIELD(recycle.settle), duration(),
               "How long a master's new worker needs before it serves, and the next may leave.")
          .only(with_master),
      pool_key("recycle.idle_timeout", FIELD(recycle.idle_timeout), duration(),
               "How long to wait for an idle moment, before going ahead anyway.")
          .only(with_master)
          .only(waits_for_idle),
  };
}

}  // namespace coppice::load
