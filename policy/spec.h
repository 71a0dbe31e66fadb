// A policy with every default filled in and every value resolved, as docs/policy.md describes it.
#pragma once

#include <any>
#include <csignal>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policy/pattern.h"
#include "policy/profile.h"
#include "supervisor/base/text.h"
#include "supervisor/base/units.h"

namespace coppice {

using Argv = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

// Fills in {pool} and {slot}. {{slot}} is the text "{slot}"; other braces are left alone.
std::string expand(std::string_view text, std::string_view pool, int slot);

struct Address {
  std::string host;  // a numeric IPv4 or IPv6 address; empty for a Unix socket
  std::uint16_t port = 0;
  std::string path;  // a Unix socket: absolute, or abstract after '@'

  bool is_unix() const { return host.empty(); }
  std::string text() const;  // "127.0.0.1:80", "[::1]:80", "/run/web.sock"
  auto operator<=>(const Address&) const = default;
};

// Ways to learn that a worker is well. Their texts may hold {slot} and {pool}.
struct AliveFor {
  Duration time = 1s;
};
struct Notifies {};
struct Listens {};
struct PrintsLine {
  Pattern pattern;
};
struct Probe {
  enum class Kind { http, tcp, exec };
  Kind kind = Kind::tcp;
  std::string target;  // the URL, or the address
  Argv command;
};
using Readiness = std::variant<AliveFor, Notifies, Listens, PrintsLine, Probe>;

struct ResourceLimit {
  std::uint64_t soft = 0;  // RLIM_INFINITY for "unlimited"
  std::uint64_t hard = 0;
  bool operator==(const ResourceLimit&) const = default;
};

struct SandboxSpec {
  enum class Filter { off, standard, strict };  // "off", "default", "strict"
  enum class OnDeny { eperm, kill, audit };
  Filter seccomp = Filter::off;
  std::vector<std::string> allow;  // calls and @groups
  std::vector<std::string> deny;
  OnDeny on_deny = OnDeny::eperm;
  bool no_new_privs = false;                             // a filter turns it on by default
  std::optional<std::vector<std::string>> capabilities;  // the only ones kept: "CAP_CHOWN"
  std::vector<std::string> ambient_capabilities;

  bool filters() const { return seccomp != Filter::off || !deny.empty(); }
  bool operator==(const SandboxSpec&) const = default;
};

// A service that something else started, and goes on owning.
struct AttachSpec {
  enum class Kind { unit, cgroup, pid_file, pid };
  Kind kind = Kind::unit;
  std::string name;  // of the unit; the path of the cgroup or the file; or the pid's digits

  std::string text() const;  // "the unit salt-master.service"
  bool operator==(const AttachSpec&) const = default;
};

// All that is fixed once a worker has started. A reload that changes any of it rolls the pool.
struct LaunchSpec {
  enum class Input { null, pipe };
  Argv command;
  std::optional<std::string> user;
  std::optional<std::string> group;
  std::string directory;  // absolute. Default: the folder of the file that defines the pool
  unsigned umask = 022;
  std::vector<std::string> pass_env;    // names or globs, taken from the supervisor's own
  Environment env;                      // env_file first, then env
  std::map<int, ResourceLimit> limits;  // by RLIMIT_*
  std::optional<int> oom_score_adj;     // unset: above the supervisor's own
  Input input = Input::null;            // stdin
  bool ignore_sigpipe = false;
  std::vector<Address> listen;
  SandboxSpec sandbox;
  bool notify_socket = false;        // derived: start.ready is "notify", or there is a watchdog
  std::optional<Duration> watchdog;  // health.watchdog
  std::string profile;               // its name, or empty
  std::optional<AttachSpec> attach;  // in place of a command
  bool operator==(const LaunchSpec&) const = default;
};

struct StartSpec {
  Readiness ready;
  Duration timeout = 90s;
  std::optional<int> parallel;
};

struct StopSpec {
  enum class Scope { main, tree };
  int signal = SIGTERM;
  Scope scope = Scope::main;
  Duration timeout = 30s;
};

struct MemorySpec {
  enum class OnOom { restart, hold };
  std::optional<Bytes> recycle_at;
  // Of the pool's usual size. recycle_at is then the most that it may come to.
  std::optional<double> recycle_multiple;
  Duration sustain = 0s;
  std::optional<Bytes> max;
  std::optional<Bytes> swap_max;
  std::optional<Bytes> pool_recycle_at;
  std::optional<Bytes> pool_max;
  bool pool_max_is_share = false;  // of the container's limit, or of RAM
  OnOom on_oom = OnOom::restart;

  bool has_limit() const {
    return recycle_at || recycle_multiple || max || pool_recycle_at || pool_max;
  }
  bool operator==(const MemorySpec&) const = default;
};

struct CpuSpec {
  std::optional<Cores> max;
  std::optional<Cores> pool_max;
  int weight = 100;  // the pool's, against other pools
};

struct RecycleSpec {
  enum class Drain { off, http };
  int surge = 0;
  int parallel = 1;
  Duration gap = 0s;
  std::optional<Duration> canary;
  int signal = SIGTERM;  // to one forked worker
  Duration idle_timeout = 5min;
  Duration settle = 1s;  // how long a new fork needs before it serves or is signalled
  bool handover = false;
  Drain drain = Drain::off;
  Duration drain_timeout = 30s;
  Argv command;  // restarts an attached service

  bool drains() const { return handover || drain != Drain::off; }
};

struct MasterSpec {
  std::optional<Bytes> recycle_at;
  std::optional<Bytes> helper_recycle_at;
  std::optional<Cores> cpu_max;
  std::optional<bool> overlap;  // unset: where it has sockets to share, and can run twice
  bool operator==(const MasterSpec&) const = default;
};

struct LogSpec {
  std::optional<std::string> file;
  std::optional<Bytes> rotate_at = 50 * mib;
  int keep = 10;
};

struct HealthSpec {
  std::optional<Probe> probe;
  Duration interval = 10s;
  Duration timeout = 5s;
  int failures = 3;
};

struct HooksSpec {
  Argv before_recycle;
  Argv dump;
  Argv after_exit;
  Argv on_event;
  Duration timeout = 30s;
};

// Each rule keeps its settings in a struct that only its own file knows.
class RuleSettings {
 public:
  template <class Settings>
  const Settings& of() const {
    for (const std::any& each : all_) {
      if (const auto* found = std::any_cast<Settings>(&each)) return *found;
    }
    static const Settings defaults{};
    return defaults;
  }
  template <class Settings>
  Settings& of() {
    for (std::any& each : all_) {
      if (auto* found = std::any_cast<Settings>(&each)) return *found;
    }
    return all_.emplace_back().emplace<Settings>();
  }

 private:
  std::vector<std::any> all_;
};

struct PoolSpec {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"  // GCC takes Restart::never to hide the Instant
  enum class Restart { always, on_failure, never };
#pragma GCC diagnostic pop
  std::string name;
  LaunchSpec launch;
  int workers = 1;
  Restart restart = Restart::always;
  std::vector<int> success_codes{0};
  bool autostart = true;
  bool enforce = true;
  bool essential = false;
  bool diagnose = true;  // leak.diagnose
  std::vector<std::string> after;
  std::optional<unsigned> listen_mode;  // of its Unix sockets, which belong to the pool's user
  std::optional<int> max_processes;     // sandbox.max_processes, for the whole pool
  StartSpec start;
  StopSpec stop;
  MemorySpec memory;
  CpuSpec cpu;
  RecycleSpec recycle;
  MasterSpec master;
  LogSpec log;
  HealthSpec health;
  HooksSpec hooks;
  RuleSettings rule_settings;
  std::shared_ptr<const Profile> profile;  // set if the command is a master

  bool is_attached() const { return launch.attach.has_value(); }
  bool overlaps_masters() const {
    return profile && master.overlap.value_or(recycle.handover || !launch.listen.empty());
  }
};

struct SupervisorSpec {
  enum class Cgroups { automatic, required, off };
  enum class LogFormat { text, json };
  std::string socket;
  std::string state_dir;
  Cgroups cgroups = Cgroups::automatic;
  std::optional<Bytes> keep_free;
  std::optional<Address> metrics;
  LogFormat log_format = LogFormat::text;
  std::optional<std::string> control_group;  // may do all that the owner may
  std::optional<std::string> read_group;     // may only read
  bool operator==(const SupervisorSpec&) const = default;
};

struct Policy {
  SupervisorSpec supervisor;
  std::vector<std::shared_ptr<const PoolSpec>> pools;  // each after those that it names in `after`
  std::vector<std::string> warnings;
  Bytes host_memory = 0;  // that its shares are of
};

inline constexpr int max_pools = 4096;
inline constexpr int max_workers = 16384;  // in all pools together

}  // namespace coppice
