// All that the core knows. Each *Record is saved in the snapshot; the rest is derived from the
// records or measured again.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policy/rules/verdict.h"
#include "supervisor/base/process.h"
#include "supervisor/core/model/helper.h"
#include "supervisor/core/model/phase.h"

namespace coppice::core {

using WorkerId = std::uint64_t;      // never reused, so a late event is harmless
using PolicySerial = std::uint64_t;  // counts the policies applied, from 1
using RequestId = std::uint64_t;

// A TCP socket of a worker's own, on a port that a handover shares. The core only keeps these.
struct Listener {
  std::uint64_t inode = 0;
  int port = 0;
  std::optional<int> index;  // among the sockets on its address, in the kernel's order
  bool from_start = false;   // it was opened as the worker started, and not on demand later
  bool operator==(const Listener&) const = default;
};

// A new fork that has yet to serve. It is no phase, since a sign that is missed must not keep a
// fork from its rules and limits.
struct Loading {
  Instant deadline = never;
  bool by_sign = false;  // if not, it is taken to serve at the deadline
  bool operator==(const Loading&) const = default;
};

struct WorkerRecord {
  WorkerId id = 0;
  std::string pool_name;
  Role role = Role::own;
  int slot = 0;
  WorkerId master = 0;      // of a forked worker
  PolicySerial policy = 0;  // the newest policy whose launch settings it runs with
  Phase phase;
  std::optional<ProcessId> process;
  Instant born;
  Instant ready = never;
  std::optional<Exit> exit;         // of its first process; others may live on
  std::optional<Cause> requested;   // a recycle that an operator or a health check has asked for
  std::optional<Bytes> memory_max;  // in force, which lags a policy that lowers it
  std::string status_text;
  std::vector<Listener> listeners;
  std::optional<Loading> loading;
  std::vector<Helper> helpers;  // of a master
  std::string exclusive;        // why a second master could not run beside it: "has a pid file"
  bool operator==(const WorkerRecord&) const = default;
};

// A short watch of a young worker that is over its limit, to see whether it is still growing.
struct GrowthCheck {
  Instant since = never;
  Bytes size = 0;
  bool finished = false;
};

// How fast a worker's memory has lately grown.
struct Growth {
  double rate = 0;             // bytes a second
  Instant over_since = never;  // its soft limit
  bool lasting = false;        // the rate leaves out the jump that took it over
};

// How near a growing worker is to an OOM kill. Both levels mean that it would come within
// stop.timeout, so that a signal sent later may be too late.
enum class Pressure {
  critical,  // half of the room above its soft limit is used: it waits for nothing
  high,      // a quarter is: it no longer waits for its turn
  none,
};

// A candidate's place in its pool's queue. The least goes first.
struct QueuePlace {
  Pressure pressure = Pressure::none;
  Urgency urgency = Urgency::normal;
  Instant due;
  int slot = 0;
  WorkerId worker = 0;
  auto operator<=>(const QueuePlace&) const = default;
};

// What a master has shown of its forks.
struct ForkHistory {
  bool lasted = false;  // the first of them have, or the wait for that is over
  int early_exits = 0;  // until then
  Instant none_since = never;
  Instant first_forked = never;
  bool expects_forks = true;  // it may still be loading the app that they will share
};

// What a worker has added to its pool's experience. A new daemon may add it once more.
struct Lessons {
  bool warmed = false;
  Bytes plateau = 0;
};

struct Pool;

struct Worker : WorkerRecord {
  Pool* pool = nullptr;
  std::shared_ptr<const PoolSpec> launched_as;  // how to start and stop it; limits are the pool's
  Readings readings;
  Histories histories;            // saved, but only when they change
  std::vector<Verdict> verdicts;  // one for each rule, once it has been judged
  Bytes peak = 0;
  std::optional<Bytes> settled_size;  // a moment after it began to serve
  Bytes settled_peak = 0;             // since then, which leaves out what it needed only to start
  Instant peak_rose_at;
  Lessons lessons;
  std::string blame;  // why it must go for the host's sake, once it is chosen for that
  Cores usual_cpu = 0;
  bool fails_checks = false;       // even if a recycle has been requested for another reason
  std::optional<int> connections;  // counted only while it drains
  Growth growth;
  GrowthCheck growth_check;
  ForkHistory fork_history;                               // of a master
  std::map<std::string, HelperEvidence> helper_evidence;  // by name
  Instant helpers_read_at;
  Instant helper_left_at;  // the last one that was replaced alone
  std::optional<QueuePlace> place;
  Instant due_since = never;   // when it became a candidate for a recycle
  std::string_view postponed;  // and why that has not begun
  Instant quiet_until;         // it has been warned of, as one that Coppice may not recycle
  Instant look_until = never;  // the end of the wait for its last look, once that is asked for
};

// What both kinds of slot have beside their records.
struct Occupancy {
  std::vector<Worker*> workers;  // oldest first; all but the newest are being replaced
};

// A place that Coppice keeps filled, with a worker or with a master.
struct SlotRecord {
  enum class State { open, backoff, held, stopped, finished };
  int index = 0;
  State state = State::open;
  Instant until = never;  // the end of a back-off
  Duration next_backoff{};
  int failures = 0;     // since one of its workers last had a good run
  int short_lives = 0;  // workers in a row that were over the memory limit while young
  bool recycling = false;
  std::string reason;  // why it is down
  std::optional<Exit> last_exit;
  bool operator==(const SlotRecord&) const = default;
};
struct Slot : SlotRecord, Occupancy {};

// The replacement of one of a master's forks, from the recycle's start until the next may begin.
struct ForkRecycle {
  // The old fork is still there.
  struct Vacating {
    bool operator==(const Vacating&) const = default;
  };
  // It has gone, and the master has until the deadline to fork another.
  struct AwaitingSuccessor {
    Instant deadline = never;
    bool operator==(const AwaitingSuccessor&) const = default;
  };
  // The successor is starting up, or the master is giving up its extra fork.
  struct Settling {
    Instant deadline = never;
    bool operator==(const Settling&) const = default;
  };
  // The master was asked for an extra fork, and must be asked to give one up afterwards.
  struct Surge {
    WorkerId extra = 0;  // once it has come
    bool operator==(const Surge&) const = default;
  };

  std::variant<Vacating, AwaitingSuccessor, Settling> step;
  WorkerId newest_before = 0;  // only a fork with a later id can be the successor
  std::optional<Surge> surge;
  WorkerId master = 0;
  bool operator==(const ForkRecycle&) const = default;
};

// A place that a master keeps filled. It gives a fork and its successors one number.
struct ForkSlotRecord {
  int index = 0;
  int short_lives = 0;
  std::optional<ForkRecycle> recycle;
  bool operator==(const ForkSlotRecord&) const = default;
};
struct ForkSlot : ForkSlotRecord, Occupancy {
  int lost_successors = 0;  // in a row, that ended before they served
};

// A pause in recycling, because fresh workers are as large as those that they replace.
struct Futility {
  Instant until;
  Duration backoff{};
  Bytes fresh_size = 0;
  bool leak_proven = false;
  bool operator==(const Futility&) const = default;
};

// A roll's wait for the first of its new workers to prove itself.
struct Canary {
  WorkerId newest_before = 0;  // when the roll began
  bool of_forks = false;       // it replaces a master's forks, and not the master
  Instant until = never;       // known once a new worker has come up
  bool operator==(const Canary&) const = default;
};

// What is saved of an attached pool's service.
struct ServiceRecord {
  std::optional<ProcessId> last;  // its main process, even once that has ended
  Instant next_command;           // recycle.command runs no sooner, unless an operator asks
  Duration pause{};
  bool operator==(const ServiceRecord&) const = default;
};

// And what is measured again.
struct ServiceFacts {
  std::optional<Bytes> limit;  // less what others take of it
  bool may_signal = true;
  bool runs_command = false;
};

struct PoolRecord {
  std::string name;
  PolicySerial policy = 0;    // behind the supervisor's once the pool has been removed
  PolicySerial fallback = 0;  // during a roll, the last policy whose workers are known to start
  bool roll_halted = false;
  std::optional<Canary> canary;
  Instant gap_ends;               // never while the recycle that it follows is under way
  bool successor_missed = false;  // its master did not replace the last fork that was recycled
  int size = 0;
  bool dependencies_met = false;    // the pools in `after` have been ready
  std::optional<Bytes> memory_max;  // in force. An attached pool's is its service's own.
  Futility futility;
  Experience experience;
  ServiceRecord service;
  std::uint64_t recycles = 0;         // counted when the old worker leaves, so that it never falls
  std::uint64_t forced_recycles = 0;  // those of them that had no safe moment for the signal
  std::uint64_t crashes = 0;
  std::uint64_t ooms = 0;
  bool operator==(const PoolRecord&) const = default;
};

// Start-up times of workers that did not overlap.
struct StartTrend {
  Instant last_ready;
  Duration first{};
  Duration last{};
  int rises = 0;
};

struct LeftBehind {
  Bytes bytes = 0;
  std::string where;  // "/dev/shm", or empty if no tmpfs holds that much
};

struct Pool : PoolRecord {
  std::shared_ptr<const PoolSpec> spec;
  Needs needs;              // of the rules, under that spec
  std::vector<Slot> slots;  // with a profile there is one, for the master
  std::vector<ForkSlot> forks;
  // The slots that a pass looks at. Each of the others is at rest: see is_at_rest().
  std::set<int> active;
  std::set<int> unsaved_slots;  // of either kind
  std::map<QueuePlace, Worker*> queue;
  std::vector<std::string> dependents;  // the pools that name it in `after`
  Readings readings;
  std::optional<LeftBehind> left_behind;
  Instant over_since = never;       // its total has been above pool_recycle_at
  bool recycled_for_total = false;  // and a worker has been recycled for that
  Instant last_change;              // a total that was read before this is out of date
  std::optional<Bytes> fresh_size;  // of the latest worker, when it began to serve
  double growth = 0;                // the sum of its workers' verdicts', in bytes a second
  int threads = 0;                  // the sum of its workers'
  ServiceFacts service_facts;
  StartTrend starts;
  // Whether its forks are known to show their profile's sign when they serve.
  enum class Sign { unknown, proven, unseen };
  Sign sign = Sign::unknown;
  bool up = false;             // as last told to the pools that come after it
  Instant settled;             // the time of the last pass over it
  std::size_t arbitrated = 0;  // how many candidates that pass looked at
  Instant deadline = never;    // the time of the next, if nothing happens sooner
};

struct Target {
  std::string pool;
  std::optional<int> slot;
  std::string part;  // in place of a slot: "master", or the name of a helper
};

enum class Verb { start, stop, restart, recycle, scale, wait, reload };

// A request that waits for its outcome. It is not saved, as its connection ends with the daemon.
struct Pending {
  RequestId id = 0;
  Verb verb = Verb::wait;
  std::vector<Target> targets;
  WorkerId newest = 0;  // when it was made
};

struct SupervisorRecord {
  WorkerId newest_worker = 0;
  PolicySerial policy = 0;
  bool shutting_down = false;
  int exit_status = 0;
  bool operator==(const SupervisorRecord&) const = default;
};

// A time in which the host or container has little more than supervisor.keep_free.
struct Shortage {
  Instant quiet_until;  // it has been warned of
  bool has_named_worker = false;
  WorkerId blamed = 0;  // the last that was chosen to go
  Bytes spare_then = 0;
  WorkerId newest_then = 0;  // when the first was chosen
  // Recycles that cannot end it are spaced out.
  Instant next_futile;
  Duration backoff{};
};

// What has changed since the snapshot was last written. A name that is no longer in the State
// stands for a removal. Each pool lists its own slots.
struct Unsaved {
  bool supervisor = false;
  std::set<std::string> pools;
  std::set<WorkerId> workers;
  std::set<WorkerId> histories;
  bool experience = false;  // which also has a file that outlasts the snapshot

  bool empty() const {
    return !supervisor && pools.empty() && workers.empty() && histories.empty();
  }
};

// Its parts point at one another, so it can be moved but not copied.
struct State : SupervisorRecord {
  State() = default;
  State(State&&) = default;
  State& operator=(State&&) = default;

  std::map<PolicySerial, std::shared_ptr<const Policy>> policies;  // those still referred to
  std::map<std::string, Pool, std::less<>> pools;
  std::map<WorkerId, Worker> workers;
  std::vector<Pending> pending;
  std::optional<Bytes> spare_memory;  // the host's
  Bytes host_swap = 0;
  Instant spare_read_at;
  bool is_confined = false;  // spare_memory is of our own container, which others do not share
  Shortage shortage;
  std::set<std::string> unsettled;  // pools that must be looked at again
  Unsaved unsaved;
};

}  // namespace coppice::core
