// Values that are each sound, and do not go together.
#include <map>

#include "policy/load/draft.h"

namespace coppice::load {
namespace {

void check_memory_limits(const PoolDraft& draft, Loader& loader) {
  const MemorySpec& memory = draft.spec.memory;
  const auto keep_below = [&](Severity severity, std::string_view key, std::optional<Bytes> low,
                              std::string_view ceiling, std::optional<Bytes> high) {
    if (!low || !high || *low < *high || !draft.settings.contains(key)) return;
    loader.report(
        severity, draft.place_of(key),
        fmt::format("{}: {} is not below pool {}'s {} of {}, so the kernel would kill "
                    "first; lower it, or raise that",
                    key, format_bytes(*low), draft.spec.name, ceiling, format_bytes(*high)));
  };
  keep_below(Severity::error, "memory.recycle_at", memory.recycle_at, "memory.max", memory.max);
  keep_below(Severity::error, "memory.pool_recycle_at", memory.pool_recycle_at, "memory.pool_max",
             memory.pool_max);
  keep_below(Severity::error, "master.recycle_at", draft.spec.master.recycle_at, "memory.pool_max",
             memory.pool_max);
  keep_below(Severity::warning, "memory.recycle_at", memory.recycle_at, "memory.pool_max",
             memory.pool_max);
  if (memory.pool_max && memory.max > memory.pool_max) {
    keep_below(Severity::warning, "memory.max", memory.max, "memory.pool_max", memory.pool_max);
  }
}

// Only a warning, since the policy may be meant for a larger host.
void check_memory_reach(const PoolDraft& draft, Loader& loader) {
  const PoolSpec& spec = draft.spec;
  const Bytes available = loader.context.host.memory;
  const auto check = [&](std::string_view key, std::string_view derived_from,
                         std::optional<Bytes> limit, int sharers) {
    if (!limit || available <= 0 || *limit < available) return;
    const Bytes fitting = std::max<Bytes>(available / mib * 4 / 5 / std::max(sharers, 1), 1);
    const bool counts_forks = spec.profile && key == "memory.recycle_at";
    loader.report(
        Severity::warning, draft.place_of(draft.settings.contains(key) ? key : derived_from),
        fmt::format(
            "{}: pool {} cannot reach {}, since its container or host has {}, so the kernel "
            "would kill first; lower it to {}M{}",
            key, spec.name, format_bytes(*limit), format_bytes(available), fitting,
            counts_forks ? " divided by the number of workers" : ""));
  };
  check("memory.recycle_at", "memory.max", spec.memory.recycle_at, spec.profile ? 1 : spec.workers);
  check("memory.pool_recycle_at", "memory.pool_max", spec.memory.pool_recycle_at, 1);
  check("master.recycle_at", "memory.pool_max", spec.master.recycle_at, 2);
}

// Who listens on each host, by path, port and whether it is IPv6.
using Holders = std::map<std::tuple<std::string, int, bool>, std::map<std::string, std::string>>;

// The earlier holder, if there is one. A wildcard takes its port on every address of its family.
const std::string* claim(Holders& holders, const Address& address, const std::string& holder) {
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  const std::string wildcard = is_ipv6 ? "::" : "0.0.0.0";
  auto& hosts = holders[{address.path, address.port, is_ipv6}];
  auto clash = hosts.find(address.host);
  if (clash == hosts.end()) clash = address.host == wildcard ? hosts.begin() : hosts.find(wildcard);
  if (clash != hosts.end()) return &clash->second;
  hosts.emplace(address.host, holder);
  return nullptr;
}

}  // namespace

// A name becomes part of paths, cgroup names and targets, where / . and : have meanings.
void check_pool_name(const PoolDraft& draft, Loader& loader) {
  constexpr std::size_t longest = 64;
  const std::string& name = draft.spec.name;
  const bool plain = lower_case(name).find_first_not_of(
                         "abcdefghijklmnopqrstuvwxyz0123456789_-@") == std::string::npos;
  if (plain && !name.empty() && name.size() <= longest && name.find_first_of("-@") != 0) return;
  loader.refuse(draft.at,
                "{} cannot name a pool; write up to {} ASCII letters, digits, "
                "_, - and @, starting with none of the last two",
                quote(name), longest);
}

void check_pool_conflicts(const PoolDraft& draft, Loader& loader) {
  check_memory_limits(draft, loader);
  check_memory_reach(draft, loader);
  const PoolSpec& spec = draft.spec;
  if (loader.context.forbids_exec(spec.launch.sandbox)) {
    loader.refuse(draft.place_of("sandbox.deny"),
                  "sandbox.deny: this covers execve, so no command could start; take it out, or "
                  "add execve to sandbox.allow");
  }
  const auto warn = [&](std::string_view key, std::string_view message) {
    loader.report(Severity::warning, draft.place_of(key),
                  fmt::format("{}: in pool {}, {}", key, spec.name, message));
  };
  if (spec.is_attached() && spec.launch.attach->kind == AttachSpec::Kind::pid &&
      draft.at.line != 0) {
    warn("attach",
         "a pid names the service only until it restarts, and may then be a stranger's; name its "
         "unit or its pid_file");
  }
  if (spec.cpu.pool_max && spec.cpu.max > spec.cpu.pool_max) {
    warn("cpu.max", "cpu.pool_max is reached first; lower this, or raise that");
  }
  if (spec.recycle.handover && spec.recycle.surge == 0 && !spec.profile) {
    warn("recycle.surge", "a handover needs the replacement to start first; remove the key");
  }
  for (const Rule& rule : loader.context.rules.all()) {
    if (rule.conflicts == nullptr) continue;
    for (const Conflict& conflict : rule.conflicts(spec)) warn(conflict.key, conflict.message);
  }
}

void check_addresses(const std::vector<PoolDraft>& drafts, const SupervisorSpec& supervisor,
                     Loader& loader) {
  Holders holders;
  claim(holders, {.path = supervisor.socket}, "the control socket");
  if (supervisor.metrics) claim(holders, *supervisor.metrics, "supervisor.metrics");
  for (const PoolDraft& draft : drafts) {
    const Origin& place = draft.place_of("listen");
    for (const Address& address : draft.spec.launch.listen) {
      const std::string* holder =
          claim(holders, address, fmt::format("pool {} at {}", draft.spec.name, place.text()));
      if (holder == nullptr) continue;
      loader.refuse(place, "listen: {} is taken by {}; give pool {} another address",
                    address.text(), *holder, draft.spec.name);
    }
  }
}

}  // namespace coppice::load
