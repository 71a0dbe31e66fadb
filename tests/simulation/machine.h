// Made-up processes, and the part of the daemon that acts on them and watches them.
#pragma once

#include <functional>

#include "supervisor/core/model/effects.h"
#include "supervisor/core/model/events.h"
#include "tests/simulation/random.h"

namespace coppice::simulation {

// How a command behaves. In a master, the memory and CPU are those of each fork.
struct Program {
  Duration starts_in = 100ms;
  Duration stops_in = 50ms;
  std::optional<Duration> exits_after;
  int status = 1;
  int status_when_asked = 0;
  Bytes size = 20 * mib;
  Bytes leak = 0;  // a second
  Bytes leak_ends_at = Bytes{1} << 50;
  Cores cpu = 0;
  double throttled = 0;
  int forks = 3;
  bool respawns = true;
  std::optional<Duration> forks_exit_after;
  std::optional<Duration> forks_load_in = 200ms;  // until they show their sign, if ever
  bool hides_sign = false;
  Bytes helper_size = 5 * mib;  // each of a master's helpers has these three
  Bytes helper_leak = 0;
  Cores helper_cpu = 0;
  bool unkillable = false;
  bool runs_alone = false;  // a second master exits at once
  Duration drains_in = 300ms;
  bool can_hand_over = true;
};

// A master has one for each [[helpers]] table.
struct HelperProcess {
  int pid = 0;
  Instant born;  // it is not there before this
  std::optional<int> signal;
};

struct Process {
  enum class Stage { gated, running, outlived };  // outlived: ended, but not its descendants
  int pid = 0;
  std::string pool;
  int slot = 0;
  int master = 0;  // its pid
  Role role = Role::own;
  Program program;
  Instant born;
  Stage stage = Stage::gated;
  bool ready = false;
  bool stopping = false;
  bool has_forked = false;
  Exit exit;
  std::map<std::string, HelperProcess> helpers;
  core::WorkerId worker = 0;  // none in a fork that has not been found
};

class Machine {
 public:
  static constexpr Profile::Surge surge_signals{SIGTTIN, SIGTTOU};

  Machine(Random& random, const Instant& now) : random_{random}, now_{now} {}

  void perform(const core::Effect& effect, const core::State& state);
  void sample(const core::State& state);
  // Lets all happen that is due, and gives the events that have arrived.
  std::vector<core::Event> catch_up();
  Instant next_change() const;

  // A new daemon has lost the old one's events and gates, and looks at the processes afresh.
  // Gives the workers that it sees running.
  std::set<core::WorkerId> adopt(const core::State& snapshot);

  Process* process_of(core::WorkerId worker);
  void end(Process& process, Exit exit);
  void kill_for_memory(Process& process);
  void tell(core::Event event);

  std::map<std::string, Program> programs;  // by the first word of the command
  std::map<int, Process> processes;
  std::optional<Bytes> memory;  // that the workers have between them, if it is to be sampled
  Duration look_takes = 300ms;

 private:
  Process& create(Process process);
  void later(const Process& process, Duration delay, std::function<void(Process&)> action);
  void spawn(const core::Worker& worker);
  void release(Process& process, const core::Worker& worker);
  void end_connections(Process& process);
  void ask_to_stop(Process& process, const core::AskToStop& how);
  void kill(core::WorkerId worker);
  void resize_master(Process& master, int signal);
  void keep_forks(Process& master);
  void watch_for_sign(const core::Worker& fork);
  void sample_helpers(const Process& master);
  void signal_helper(Process& master, const core::SignalHelper& signal);
  Readings reading(const Process& master, const HelperProcess& helper) const;
  void vanish(Process& process);
  std::vector<Process*> forks_of(const Process& master);
  core::Sampled reading(const Process& process) const;

  Random& random_;
  const Instant& now_;
  int last_pid_ = 100;
  std::multimap<Instant, std::function<void()>> scheduled_;
  std::multimap<Instant, core::Event> inbox_;
};

}  // namespace coppice::simulation
