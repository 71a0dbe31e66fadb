#include "supervisor/tools/measure/sampling/holders.h"

#include <algorithm>
#include <map>
#include <utility>

#include "supervisor/base/text.h"
#include "supervisor/os/proc/proc.h"

namespace coppice::measure {
namespace {

// A process of another user, as under sudo, shows its resident size but not what it shares.
Bytes share_of(int pid) {
  if (const auto share = os::read_share(pid)) return share->proportional;
  return os::read_resident(pid).value_or(os::Resident{}).total();
}

// Commands that differ only in a pid, a time or a temporary name are one command.
std::string without_long_numbers(std::string command) {
  constexpr const char* digits = "0123456789";
  for (std::size_t at = 0; (at = command.find_first_of(digits, at)) != std::string::npos;) {
    const std::size_t length = std::min(command.find_first_not_of(digits, at), command.size()) - at;
    if (length >= 4) command.replace(at, length, "*");
    at += length >= 4 ? 1 : length;
  }
  return command;
}

}  // namespace

std::vector<Holder> holders_among(std::span<const int> pids, int first_pid) {
  std::map<std::pair<std::string, bool>, Holder> by_command;
  for (const int pid : pids) {
    const std::string command = excerpt(os::read_title(pid).value_or(""));
    if (command.empty()) continue;  // it is exiting
    const bool first = pid == first_pid;
    const std::string pattern = without_long_numbers(command);
    Holder& holder = by_command.try_emplace({pattern, first}, Holder{command, first}).first->second;
    if (holder.command != command) holder.command = pattern;
    ++holder.processes;
    const Bytes share = share_of(pid);
    holder.memory += share;
    if (share > holder.largest_memory) {
      holder.largest_pid = pid;
      holder.largest_memory = share;
    }
  }
  std::vector<Holder> holders;
  holders.reserve(by_command.size());
  for (auto& [key, holder] : by_command) holders.push_back(std::move(holder));
  std::ranges::sort(holders, std::greater{}, &Holder::memory);
  return holders;
}

Bytes explained_by(std::span<const Holder> holders, std::span<const int> pids, Bytes memory) {
  const auto is_exiting = [](int pid) { return os::read_title(pid).value_or("").empty(); };
  if (std::ranges::none_of(pids, is_exiting)) return memory;
  Bytes held = 0;
  for (const Holder& holder : holders) held += holder.memory;
  return std::min(memory, held);
}

}  // namespace coppice::measure
