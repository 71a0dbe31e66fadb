// The protocol's values, as a person reads them. An unknown one is an empty cell.
#pragma once

#include <optional>
#include <string>

#include "supervisor/cli/view/json.h"
#include "supervisor/cli/view/line.h"

namespace coppice::cli::view {

Line count_cell(const Json& number);
Line bytes_cell(const Json& bytes);
Line cores_cell(const Json& cores);
Line time_cell(const Json& seconds);
Line rate_cell(const Json& bytes_per_second);
Line throttled_cell(const Json& share);
// A worker's, coloured as it nears its limit.
Line files_cell(const Json& worker);
// A state, a verdict, an event or a plan's action, coloured by how good or bad it is.
Line word_cell(const Json& word);

// The limits that are met first: the graceful one, else the kernel's.
Json worker_limit(const Json& pool);
Json pool_limit(const Json& pool);
Json helper_limit(const Json& pool);
std::optional<double> share_of(const Json& memory, const Json& limit);
Style style_of_share(double share);
Line share_cell(std::optional<double> share);

// "web:0", or "web" for what has no slot.
std::string target_name(const Json& pool, const Json& slot);
// The target that names a worker or a helper.
std::string row_name(const Json& pool, const Json& row);

}  // namespace coppice::cli::view
