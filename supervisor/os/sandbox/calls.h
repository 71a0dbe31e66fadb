// System calls by name and by group. The groups that systemd has too go by its names.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace coppice::os {

using Calls = std::set<std::string, std::less<>>;

bool is_call_group(std::string_view name);
// Names separated by spaces, with each group replaced by its calls.
Calls expand_calls(std::string_view names);

}  // namespace coppice::os
