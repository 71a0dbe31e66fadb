// The file of what each pool has learned. Unlike the snapshot, it outlasts a shutdown and a reboot.
#pragma once

#include "supervisor/core/model/state.h"

namespace coppice::wire {

inline constexpr int experience_version = 1;

using Experiences = std::map<std::string, Experience>;

std::string encode_experience(const core::State& state);
// A later release's file gives none.
Result<Experiences> decode_experience(std::string_view text);

}  // namespace coppice::wire
