// The result of `reload`.
#include "supervisor/wire/json.h"
#include "supervisor/wire/names.h"
#include "supervisor/wire/views.h"

namespace coppice::wire {

Json plan_view(const std::vector<core::PoolChange>& changes,
               const std::vector<std::string>& warnings, bool changed, bool dry_run) {
  constexpr Names<5> actions{"none", "add", "remove", "update", "roll"};
  Json pools = Json::array();
  for (const core::PoolChange& change : changes) {
    pools.push_back({{"name", change.pool},
                     {"action", actions.at(static_cast<std::size_t>(change.action))},
                     {"keys", change.keys},
                     {"message", change.message}});
  }
  return {{"changed", changed},
          {"dry_run", dry_run},
          {"warnings", warnings},
          {"pools", std::move(pools)}};
}

}  // namespace coppice::wire
