// What a rule is shown of a worker, and what it answers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "policy/spec.h"
#include "supervisor/evidence/experience.h"

namespace coppice {

enum class Role {
  own,     // a worker that Coppice started
  master,  // started by Coppice, and measured with its helpers but without its workers
  forked,  // a worker that a master started
  helper,  // any other process of a master that its profile names. It is never a Worker.
};

// What must be measured for a rule to judge.
struct Needs {
  Duration interval = Duration::max();    // the longest time between two samples
  std::map<Measure, Duration> histories;  // each with the window that it keeps in full detail
  Duration warmup{};       // how long a new worker's size says nothing of its usual one
  bool run_queue = false;  // the time that its threads wait for a core
};

struct Subject {
  const PoolSpec& spec;
  Role role;
  std::uint64_t id;
  Instant born;
  Instant ready;
  const Readings& readings;
  const Histories& histories;
  bool history_grew;  // since the previous verdict
  // What is left under the pool's limit, and how fast the other workers are growing into it.
  std::optional<Bytes> pool_headroom;
  double siblings_growth;
  const Experience* experience = nullptr;  // its pool's, for a worker
  Duration warmup{};
  std::optional<Bytes> service_limit;  // an attached service's own, if pool_headroom is under that
  int pool_threads = 0;
  int pool_workers = 1;
  int short_lives = 0;  // of those before it in its slot, how many in a row met a limit while young

  bool is_worker() const { return role == Role::own || role == Role::forked; }
};

// A worker that meets a limit sooner than this may have needed that much from the start.
inline constexpr Duration short_life = 30s;

// The size at which it is recycled. A multiple of the usual size applies only once it is warm.
std::optional<Bytes> recycle_size(const PoolSpec& spec, Role role, const Experience* experience,
                                  bool is_warm);
std::optional<Bytes> recycle_size(const Subject& subject, Instant now);

enum class Finding {
  off,        // the policy does not use this rule
  undecided,  // too little evidence so far
  healthy,
  warn,  // wrong, but not to be acted on, or not yet
  recycle,
};

// The order in which waiting recycles begin.
enum class Urgency {
  immediate,  // the worker is failing, or is about to be killed
  normal,     // it is doing harm, or an operator has asked
  forecast,   // it will do harm later
  routine,
};

struct Verdict {
  Finding finding = Finding::undecided;
  double measured = 0;  // in the rule's own unit, as is `limit`
  double limit = 0;
  double growth = 0;      // bytes a second by which the worker's memory is expected to grow
  Instant since = never;  // when the condition began
  Instant due = never;    // when the limit was, or will be, reached. The soonest goes first.
  Duration may_wait{};    // how long its recycle may wait for the worker to be less busy
  Instant quiet_until;    // if it is found again before then, that is no new event
  // A rule's own notes for its next verdict.
  double baseline = 0;
  Duration margin{};
  Instant holds_until;
};

}  // namespace coppice
