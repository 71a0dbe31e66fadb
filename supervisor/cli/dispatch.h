// Picks the command that a command line asks for, runs it, and reports its failure.
#pragma once

#include <span>
#include <string_view>

#include "policy/error.h"

namespace coppice::cli {

inline constexpr int own_failure_status = 125;  // as env(1) and timeout(1) have it

// Prints it, and returns the exit status of its Fault.
int complain(const Error& error);

// `words` leave out the program's name. Returns the exit status.
int dispatch(std::span<const std::string_view> words);

}  // namespace coppice::cli
