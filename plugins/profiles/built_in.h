// The profiles in this folder, as the build embeds them.
#pragma once

#include <span>

#include "policy/load.h"

namespace coppice {

std::span<const ProfileSource> built_in_profiles();

}  // namespace coppice
