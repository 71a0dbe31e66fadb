// Facts about the machine, and our default paths on it.
#pragma once

#include <optional>
#include <string>

#include "policy/load.h"

namespace coppice::os {

Host describe_host();
// Cheaper than describe_host(), for a client that needs only the socket's path.
std::string default_socket();
std::string boot_id();
Bytes physical_memory();
Bytes total_swap();
// kernel.yama.ptrace_scope, which is 0 without Yama.
int yama_scope();
// What can still be allocated, under our container's limit if there is one.
std::optional<Bytes> spare_memory();
// The most threads that our container or unit may have.
std::optional<int> most_threads();
// Keeps each page of our code in memory once it has been used, so that we still run while the host
// thrashes. It does what it can within RLIMIT_MEMLOCK.
void keep_code_resident();

}  // namespace coppice::os
