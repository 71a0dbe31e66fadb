// coppice check: validates a policy, and shows the limits that follow from it.
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "plugins/rules/catalog.h"
#include "policy/describe.h"
#include "policy/heap.h"
#include "policy/values.h"
#include "supervisor/base/text.h"
#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/daemon/state/policy_files.h"
#include "supervisor/os/fs/files.h"
#include "supervisor/os/host/accounts.h"
#include "supervisor/os/host/shell.h"
#include "supervisor/tracer/rights.h"

namespace coppice::cli {
namespace {

// A fragment is often checked in a deployment tool's own folder, before it is put in place.
Result<Policy> load_for_check(const std::string& path) {
  const LoadContext trusting = daemon::disk_context();
  if (!is_fragment(path, trusting)) return load_policy(path, trusting);

  std::vector<std::string> doubts;
  LoadContext lenient = trusting;
  lenient.read = [&](const std::string& file) {
    Result<std::string> text = trusting.read(file);
    if (text || text.error().fault != Fault::denied) return text;
    doubts.push_back(printable(text.error().message));
    return os::read_file(file);
  };
  Policy policy = TRY(load_fragment(path, lenient));
  std::ranges::move(doubts, std::back_inserter(policy.warnings));
  return policy;
}

// A path that we have no permission to check is assumed to exist.
bool may_exist_as(const std::string& path, mode_t type, mode_t any_permission) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return errno == EACCES;
  return (status.st_mode & S_IFMT) == type && (status.st_mode & any_permission) != 0;
}

// Coppice makes what is at `path`, and the folders above it. This says what is in the way.
std::optional<std::string> obstacle_at(std::string_view key, const std::string& path,
                                       std::string_view needed, bool (*suits)(mode_t mode)) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) {
    if (suits(status.st_mode)) return std::nullopt;
    return fmt::format("{}: {} is a {}, not a {}; name another path", key, path,
                       S_ISDIR(status.st_mode) ? "folder" : "file", needed);
  }
  if (errno != ENOTDIR) return std::nullopt;
  return fmt::format("{}: a part of {} is a file, not a folder; name another path", key, path);
}

std::optional<std::string> obstacle_to_socket(std::string_view key, const Address& address) {
  if (!address.path.starts_with('/')) return std::nullopt;
  return obstacle_at(key, address.path, "socket", [](mode_t mode) { return S_ISSOCK(mode); });
}

void add_gap(std::vector<std::string>& gaps, std::optional<std::string> gap) {
  if (gap) gaps.push_back(std::move(*gap));
}

bool is_installed(const std::string& program, const LaunchSpec& launch) {
  const auto runs = [&](const std::string& path) {
    return may_exist_as(resolve_path(path, launch.directory), S_IFREG, 0111);
  };
  if (program.find('/') != std::string::npos) return runs(program);
  const char* ours = std::getenv("PATH");
  const std::string search =
      launch.env.contains("PATH")
          ? launch.env.at("PATH")
          : fmt::format("{}:{}", ours != nullptr ? ours : "/bin", os::usual_path);
  return std::ranges::any_of(split(search, ':'), [&](std::string_view folder) {
    return runs(fmt::format("{}/{}", folder.empty() ? "." : folder, program));
  });
}

std::vector<const Argv*> commands_of(const PoolSpec& pool) {
  std::vector commands{&pool.launch.command,   &pool.hooks.before_recycle, &pool.hooks.dump,
                       &pool.hooks.after_exit, &pool.hooks.on_event,       &pool.recycle.command};
  if (const auto* probe = std::get_if<Probe>(&pool.start.ready))
    commands.push_back(&probe->command);
  if (pool.health.probe) commands.push_back(&pool.health.probe->command);
  std::erase_if(commands, [](const Argv* command) { return command->empty(); });
  return commands;
}

std::optional<std::string> obstacle_to_tracing(const PoolSpec& pool, std::optional<uid_t> user) {
  const std::string_view loss = tracer::loss_without_tracing(pool);
  if (loss.empty()) return std::nullopt;
  const Result<> allowed = tracer::check_pool(pool.launch.sandbox, user);
  if (allowed) return std::nullopt;
  return fmt::format("from here its workers cannot be traced, so {}: {}", loss,
                     allowed.error().message);
}

std::vector<std::string> gaps_of(const PoolSpec& pool) {
  const LaunchSpec& launch = pool.launch;
  std::vector<std::string> gaps;
  std::optional<uid_t> user;
  if (launch.user || launch.group) {
    const auto account = os::find_account(launch.user, launch.group);
    if (!account) gaps.push_back(account.error().message);
    if (account) user = account->uid;
  }
  add_gap(gaps, obstacle_to_tracing(pool, user));
  if (!may_exist_as(launch.directory, S_IFDIR, 0777)) {
    gaps.push_back(fmt::format("there is no folder {}; make it", launch.directory));
  }
  if (pool.log.file) {
    add_gap(gaps, obstacle_at("log.file", expand(*pool.log.file, pool.name, 0), "file",
                              [](mode_t mode) { return !S_ISDIR(mode); }));
  }
  for (const Address& address : launch.listen) add_gap(gaps, obstacle_to_socket("listen", address));
  for (const Argv* command : commands_of(pool)) {
    const std::string program = expand(command->front(), pool.name, 0);
    if (is_installed(program, launch)) continue;
    const bool has_blank = program.find(' ') != std::string::npos;
    const bool is_path = !has_blank && program.find('/') != std::string::npos;
    gaps.push_back(fmt::format("there is no program \"{}\" that can be run; {}",
                               is_path ? resolve_path(program, launch.directory) : program,
                               has_blank ? "make each word an item of the list" : "install it"));
  }
  // A variable that is passed on could set the size.
  if (std::string heap = heap_warning(launch.command, launch.env, pool);
      !heap.empty() && launch.pass_env.empty()) {
    gaps.push_back(std::move(heap));
  }
  return gaps;
}

std::vector<std::string> gaps_of(const SupervisorSpec& supervisor) {
  std::vector<std::string> gaps;
  for (const auto& name : {supervisor.control_group, supervisor.read_group}) {
    if (!name) continue;
    const auto group = os::find_group(*name);
    if (!group) gaps.push_back(group.error().message);
  }
  add_gap(gaps, obstacle_at("state_dir", supervisor.state_dir, "folder",
                            [](mode_t mode) { return S_ISDIR(mode); }));
  add_gap(gaps, obstacle_to_socket("socket", {.path = supervisor.socket}));
  if (supervisor.metrics) add_gap(gaps, obstacle_to_socket("metrics", *supervisor.metrics));
  return gaps;
}

// What a valid policy needs and this host does not have yet: users, paths and programs.
std::vector<std::string> host_gaps(const Policy& policy) {
  std::vector<std::string> gaps;
  for (const std::string& gap : gaps_of(policy.supervisor)) {
    gaps.push_back(printable("supervisor: " + gap));
  }
  for (const auto& pool : policy.pools) {
    for (const std::string& gap : gaps_of(*pool)) {
      gaps.push_back(printable(fmt::format("pool {}: {}", pool->name, gap)));
    }
  }
  return gaps;
}

// "memory max 512 MiB", or nothing if the limit is not set.
template <class T>
std::string limit_text(std::string_view words, const std::optional<T>& limit,
                       std::string (*show)(T)) {
  return limit ? fmt::format("{} {}", words, show(*limit)) : "";
}

// "  each worker  recycle at 410 MiB, memory max 512 MiB", or nothing if no limit is set.
std::string limit_line(std::string_view label, std::vector<std::string> limits) {
  std::erase(limits, "");
  return limits.empty() ? "" : fmt::format("  {:<12} {}\n", label, join(limits, ", "));
}

std::string recycling_of(const PoolSpec& pool, const Summary& of_rules) {
  if (pool.is_attached() && !pool.profile) return "";
  const bool surges = pool.recycle.surge > 0;
  const std::string signal = format_signal(pool.profile ? pool.recycle.signal : pool.stop.signal);
  std::string order = surges ? "replacement first" : "stop first";
  if (surges && pool.recycle.handover) order += ", on the same ports";
  if (pool.recycle.drain != RecycleSpec::Drain::off) {
    order += ", draining for up to " + format_duration(pool.recycle.drain_timeout);
  }
  std::string pace = fmt::format("{} at a time", pool.recycle.parallel);
  if (pool.recycle.gap > 0s) pace = "1 at a time, " + format_duration(pool.recycle.gap) + " apart";
  if (pool.recycle.canary) pace += ", with a canary for " + format_duration(*pool.recycle.canary);
  return fmt::format("  {:<12} {}, by {}, {}; {}\n", "recycling", order, signal, pace,
                     join(of_rules.remarks, "; "));
}

std::string replacement_of_master(const PoolSpec& pool) {
  if (!pool.profile || pool.is_attached()) return "";
  if (pool.overlaps_masters()) return "replaced side by side";
  return pool.master.overlap
             ? "stopped before it is replaced"
             : "stopped before it is replaced, for lack of listen or recycle.handover";
}

std::string attachment_of(const PoolSpec& pool) {
  if (!pool.is_attached()) return "";
  const Argv& command = pool.recycle.command;
  return limit_line("attached to",
                    {pool.launch.attach->text(),
                     command.empty() ? "which is never restarted"
                                     : "restarted by " + printable(join(command, " "))});
}

std::string limits_of(const PoolSpec& pool) {
  Summary of_rules;
  for (const Rule& rule : rules::catalog().all()) {
    if (rule.summarize != nullptr) rule.summarize(pool, of_rules);
  }
  const std::string size = pool.profile
                               ? fmt::format("a master ({})", printable(pool.profile->name))
                               : counted(pool.workers, "worker", "workers");
  std::vector each{limit_text("recycle at", pool.memory.recycle_at, format_bytes),
                   limit_text("memory max", pool.memory.max, format_bytes),
                   limit_text("swap max", pool.memory.swap_max, format_bytes),
                   limit_text("CPU max", pool.cpu.max, format_cores)};
  if (const auto times = pool.memory.recycle_multiple) {
    const std::optional<Bytes> most = pool.memory.recycle_at;
    each.front() = fmt::format("recycle at {:g}x its usual size{}", *times,
                               most ? " or " + format_bytes(*most) : "");
  }
  std::ranges::copy(of_rules.limits, std::back_inserter(each));
  const std::vector whole{limit_text("recycle at", pool.memory.pool_recycle_at, format_bytes),
                          limit_text("memory max", pool.memory.pool_max, format_bytes),
                          limit_text("CPU max", pool.cpu.pool_max, format_cores)};
  return fmt::format("\n{}: {}{}\n", pool.name, size, pool.enforce ? "" : ", nothing enforced") +
         attachment_of(pool) + limit_line("each worker", each) +
         limit_line("master", {limit_text("restart at", pool.master.recycle_at, format_bytes),
                               replacement_of_master(pool)}) +
         limit_line("whole pool", whole) + recycling_of(pool, of_rules);
}

Result<int> run_check(const Arguments& arguments) {
  const std::string path = TRY(policy_path(arguments));
  Policy policy = TRY(load_for_check(path));
  std::ranges::move(host_gaps(policy), std::back_inserter(policy.warnings));
  for (const std::string& warning : policy.warnings) remark("warning: " + warning);
  if (arguments.has("json")) return print_text(policy_json(policy, rules::catalog()) + "\n");

  std::string report = fmt::format("{} is valid: {}.\n", printable(path),
                                   counted(std::ssize(policy.pools), "pool", "pools"));
  for (const auto& pool : policy.pools) report += limits_of(*pool);
  return print_text(report);
}

}  // namespace

Command check_command() {
  return {.summary = "Validate a policy, and show the limits that follow from it",
          .details =
              "A main file is checked with the conf.d/ beside it. Any other file is checked as a\n"
              "lone fragment, and what only other files can settle is then a warning.\n"
              "A user, folder or program that is not there yet is always a warning.",
          .operands = {policy_operand},
          .options = {policy_option, {"json", 0, "", "Print the policy with every value resolved"}},
          .run = run_check};
}

}  // namespace coppice::cli
