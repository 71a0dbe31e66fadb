// What a pool's workers have shown, over their generations. docs/leaks.md gives the reasoning.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervisor/evidence/history.h"

namespace coppice {

// Where one worker's memory came to rest.
struct Plateau {
  std::uint64_t worker = 0;  // 0 if it was an earlier supervisor's
  Bytes first = 0;           // its floor when it first did
  Bytes floor = 0;           // and when it last did
  Bytes peak = 0;            // the most that it used there
  Duration age{};            // at which it got there
  bool grew = false;         // on the way, after leak.warmup
  bool operator==(const Plateau&) const = default;
};

struct Experience {
  // Of growth that is recycled on a forecast: whether it would really have gone on.
  enum class Growth { unseen, suspected, proven };

  std::string release;             // a digest of the command and its files
  std::uint64_t first_worker = 0;  // those before it ran another release
  std::vector<Bytes> warmed;       // the latest sizes at the end of leak.warmup
  std::vector<Plateau> plateaus;   // the latest
  Growth growth = Growth::unseen;
  Bytes proven_up_to = 0;             // the limit that was met
  std::uint64_t suspected_after = 0;  // the newest worker at the first such recycle
  std::uint64_t on_trial = 0;         // the worker that is left to run on

  void add_warmed(Bytes size);
  void add(Plateau plateau);

  // Of a worker that has warmed up.
  std::optional<Bytes> usual_size() const;
  // The middle one of the plateaus that other workers grew to.
  std::optional<Plateau> warm_up(std::uint64_t but_for = 0) const;
  bool operator==(const Experience&) const = default;
};

struct PlateauQuery {
  Instant ready;
  Duration warmup;
  Duration window;
};

// A floor is at rest once it has held for a window, and for half as long as it took to get there.
std::optional<Plateau> find_plateau(const History& history, const PlateauQuery& query);

}  // namespace coppice
