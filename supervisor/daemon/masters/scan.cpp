#include "supervisor/daemon/masters/scan.h"

#include <algorithm>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/net/sockets.h"
#include "supervisor/os/proc/kernel_text.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::daemon {
namespace {

std::vector<int> next_generation(const std::vector<int>& parents) {
  std::vector<int> children;
  for (const int parent : parents)
    std::ranges::copy(os::children_of(parent), std::back_inserter(children));
  return children;
}

std::optional<std::uint64_t> read_caught_signals(int pid) {
  constexpr std::string_view key = "\nSigCgt:\t";
  constexpr std::size_t digits = 16;
  const std::string status = os::read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const std::size_t at = status.find(key);
  if (at == std::string::npos) return std::nullopt;
  return os::parse_integer<std::uint64_t>(status.substr(at + key.size(), digits), 16).value_or(0);
}

std::optional<bool> was_started_with(int pid, const std::string& variable) {
  const Result<std::string> block = os::read_file(fmt::format("/proc/{}/environ", pid));
  if (!block) return std::nullopt;
  return ('\0' + *block).find('\0' + variable + '=') != std::string::npos;
}

// Reads only what `match` tests.
std::vector<ChildFacts> read_facts(const std::vector<int>& pids, const WorkerMatch& match,
                                   ListenCheck& listens) {
  std::vector<ChildFacts> children;
  for (const int pid : pids) {
    std::optional<os::ProcessStat> stat = os::read_stat(pid);
    if (!stat || stat->dead()) continue;
    ChildFacts& child = children.emplace_back(ChildFacts{std::move(*stat)});
    if (match.title || match.not_title) child.title = os::read_title(pid).value_or("");
    if (!match.catches.empty() || !match.not_catches.empty())
      child.caught_signals = read_caught_signals(pid);
    if (match.listens || match.beside_listener || match.sibling_listens)
      child.listens = listens(pid);
    if (match.variable) child.has_variable = was_started_with(pid, *match.variable);
  }
  return children;
}

}  // namespace

std::optional<bool> ListenCheck::operator()(int pid) {
  const auto held = os::read_socket_inodes(pid);
  if (!held) return std::nullopt;
  if (!inodes_) inodes_ = os::read_tcp_inodes(pid).listening;
  return std::ranges::any_of(*held, [&](std::uint64_t each) { return inodes_->contains(each); });
}

Matches find_workers(ProcessId master, const Profile& profile, ListenCheck& listens) {
  const Result<const WorkerMatch*> chosen =
      choose_match(profile, os::read_title(master.pid).value_or(""));
  if (!chosen) return {.why_none = chosen.error().message};
  return find_matching(master, **chosen, listens);
}

Matches find_matching(ProcessId master, const WorkerMatch& match, ListenCheck& listens) {
  Matches matches;
  std::vector<int> parents{master.pid};
  for (int depth = 1; depth < match.depth; ++depth) parents = next_generation(parents);
  for (const int parent : parents)
    match_children(read_facts(os::children_of(parent), match, listens), match, matches);
  // A master that is not our child gives up its pid before we hear of its end.
  const std::optional<os::ProcessStat> still = os::read_stat(master.pid);
  if (!still || still->id != master) return {.why_none = "the master has ended"};
  if (matches.why_none.empty())
    matches.why_none = fmt::format("the master has forked nothing at depth {}", match.depth);
  return matches;
}

std::optional<bool> process_fits(int pid, const WorkerMatch& match) {
  ListenCheck listens;
  const std::vector<ChildFacts> facts = read_facts({pid}, match, listens);
  if (match.listens && !facts.empty() && !facts.front().listens) return std::nullopt;
  Matches matches;
  match_children(facts, match, matches);
  return !matches.workers.empty();
}

std::vector<int> list_candidates(int master, const Profile& profile) {
  return descendants_to(master, std::ranges::max(profile.workers, {}, &WorkerMatch::depth).depth);
}

std::vector<int> descendants_to(int master, int depth) {
  std::vector<int> generation{master};
  std::vector<int> all;
  for (; depth > 0; --depth) {
    generation = next_generation(generation);
    all.insert(all.end(), generation.begin(), generation.end());
  }
  return all;
}

}  // namespace coppice::daemon
