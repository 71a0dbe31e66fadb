// What the rules on descriptors and threads share: a count that must stay under a limit.
#pragma once

#include "policy/rules/rule.h"

namespace coppice::rules {

// A count, or a share of a limit.
struct Threshold {
  int count = 0;
  double share = 0;

  std::optional<double> under(std::optional<int> limit) const;
  std::string text() const;
};

load::Type<std::optional<Threshold>> threshold_or_off();

struct CountSettings {
  std::optional<Threshold> warn_at = Threshold{.share = 0.8};
  std::optional<Threshold> recycle_at;
};

struct CountedSubject {
  Measure measure;
  std::string_view key;   // "files"
  std::string_view noun;  // "open files"
  std::optional<int> count;
  std::optional<int> limit;  // at which it begins to fail
  std::optional<double> warn_at;
  std::optional<double> recycle_at;
};

Needs count_needs(Measure measure);
Verdict judge_count(const Subject& subject, const CountedSubject& counted, const Verdict& previous,
                    Instant now);
std::string describe_count(const Subject& subject, const CountedSubject& counted,
                           const Verdict& verdict, Instant now);

}  // namespace coppice::rules
