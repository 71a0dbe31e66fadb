// What the core is told. An event about a worker that it does not know, or one that no longer
// fits that worker's phase, is ignored: events come late, twice and in any order.
#pragma once

#include <variant>

#include "supervisor/core/model/master_events.h"
#include "supervisor/core/model/service_events.h"
#include "supervisor/core/model/state.h"

namespace coppice::core {

// Its process exists, and waits to be released.
struct Spawned {
  WorkerId worker;
  ProcessId process;
};
// Its process has got past exec.
struct Launched {
  WorkerId worker;
};
struct LaunchFailed {
  WorkerId worker;
  std::string message;
};
struct BecameReady {
  WorkerId worker;
};
struct AskedForTime {
  WorkerId worker;
  Duration time;
};
struct SetStatus {
  WorkerId worker;
  std::string text;
};
// A master has handed over to another process of its tree.
struct MainProcessChanged {
  WorkerId worker;
  ProcessId process;
};
struct Sampled {
  WorkerId worker;
  Readings readings;
};
// Counts are taken apart from the other readings, and those in a Sampled are ignored.
struct Counted {
  WorkerId worker;
  Counts counts;
};
// A digest of what it runs, taken once it is ready.
struct ReleaseSeen {
  WorkerId worker;
  std::string release;
};
struct Unhealthy {
  WorkerId worker;
  std::string message;
};
// It has passed a health check again.
struct Recovered {
  WorkerId worker;
};
struct HookEnded {
  WorkerId worker;
};
struct DumpEnded {
  WorkerId worker;
};
// Its last look, or that of one of its helpers, has been taken or will not be.
struct LookEnded {
  WorkerId worker;
  std::optional<ProcessId> helper;
};
struct ListenersChanged {
  WorkerId worker;
  std::vector<Listener> listeners;
};
// It has not been released, since it could not share the ports of the worker that it replaces.
struct HandoverRefused {
  WorkerId worker;
  std::string message;
};
struct ConnectionsCounted {
  WorkerId worker;
  int count;
};
// There is nothing more to be gained by waiting for its connections.
struct Drained {
  WorkerId worker;
};
// An AskToStop has been carried out.
struct Signalled {
  WorkerId worker;
  std::string risk;  // how work may have been lost by it. Empty if the moment was a safe one.
};
// The limit that an OOM kill was for.
struct LimitHit {
  enum class Kind { unknown, worker, pool, enclosing, host };
  Kind kind = Kind::unknown;
  std::optional<Bytes> bytes;  // of the enclosing cgroup. The core knows its own limits.
};
struct OomKilled {
  WorkerId worker;
  std::optional<Bytes> peak;
  LimitHit limit;
  bool spares_master = false;  // the victim was another process of its group
};
// Its first process has ended.
struct Exited {
  WorkerId worker;
  Exit exit;
};
// All of its processes have ended.
struct Emptied {
  WorkerId worker;
};
struct ForkFound {
  WorkerId worker;  // the master
  ProcessId process;
  Instant born = never;  // known only in an attached service
};
// A fork lives on, but no longer matches its profile's description of a worker.
struct Disowned {
  WorkerId worker;
};

using WorkerEvent =
    std::variant<Spawned, Launched, LaunchFailed, BecameReady, AskedForTime, SetStatus,
                 MainProcessChanged, Sampled, Counted, ReleaseSeen, Unhealthy, Recovered, HookEnded,
                 DumpEnded, LookEnded, ListenersChanged, HandoverRefused, ConnectionsCounted,
                 Drained, Signalled, OomKilled, Exited, Emptied, ForkFound, FoundExclusive,
                 SignShown, SignHidden, NoForksExpected, HelpersSampled, Disowned>;

struct PoolSampled {
  std::string pool;
  Readings readings;
};
// Shared memory that is charged to the pool, though none of its processes has it mapped.
struct LeftBehindFound {
  std::string pool;
  std::optional<LeftBehind> memory;
};
// What an earlier supervisor had learned of a pool.
struct Remembered {
  std::string pool;
  Experience experience;
};
struct HostSampled {
  std::optional<Bytes> spare_memory;
  Bytes swap = 0;  // all that it has, used or not
  bool is_confined = false;
};
// Gets exactly one Reply, unless its id is 0.
struct Requested {
  RequestId id = 0;
  Verb verb = Verb::wait;
  Target target;  // for `wait`, no pool means all
  int size = 0;   // for `scale`
  bool waits = true;
};
// The first policy, or a reload. With an id, it is answered once every change has taken effect.
struct PolicyApplied {
  std::shared_ptr<const Policy> policy;
  RequestId id = 0;
};
struct RequestAbandoned {
  RequestId id;
};
struct ShutdownAsked {};

using Event = std::variant<WorkerEvent, ServiceEvent, PoolSampled, LeftBehindFound, Remembered,
                           HostSampled, Requested, PolicyApplied, RequestAbandoned, ShutdownAsked>;

}  // namespace coppice::core
