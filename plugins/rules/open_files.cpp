// A process that nears its limit on descriptors, at which each accept or open would fail.
#include <sys/resource.h>

#include <utility>

#include "plugins/rules/count_limit.h"

namespace coppice::rules {
namespace {

struct FilesSettings : CountSettings {};

CountedSubject counted_files(const Subject& subject) {
  const auto& files = subject.spec.rule_settings.of<FilesSettings>();
  const Counts& counts = subject.readings.counts;
  const auto resolve = [&](const std::optional<Threshold>& at) {
    return at ? at->under(counts.files_limit) : std::nullopt;
  };
  // A master holds a pipe or more for each worker, so a count that suits those may not suit it.
  const bool applies = subject.is_worker() || (files.recycle_at && files.recycle_at->share > 0);
  return {.measure = Measure::files,
          .key = "files",
          .noun = "open files",
          .count = counts.files,
          .limit = counts.files_limit,
          .warn_at = resolve(files.warn_at),
          .recycle_at = applies ? resolve(files.recycle_at) : std::nullopt};
}

Verdict judge_files(const Subject& subject, const Verdict& previous, Instant now) {
  return judge_count(subject, counted_files(subject), previous, now);
}

std::string describe_files(const Subject& subject, const Verdict& verdict, Instant now) {
  return describe_count(subject, counted_files(subject), verdict, now);
}

std::vector<Conflict> files_conflicts(const PoolSpec& spec) {
  const std::optional<Threshold> at = spec.rule_settings.of<FilesSettings>().recycle_at;
  const auto limit = spec.launch.limits.find(RLIMIT_NOFILE);
  if (!at || limit == spec.launch.limits.end() || std::cmp_less(at->count, limit->second.hard)) {
    return {};
  }
  return {{"files.recycle_at", "limits.nofile is reached first; lower this, or raise that"}};
}

void summarize_files(const PoolSpec& spec, Summary& summary) {
  if (const auto at = spec.rule_settings.of<FilesSettings>().recycle_at) {
    summary.limits.push_back("recycle at open files " + at->text());
  }
}

}  // namespace

Rule open_files() {
  using namespace load;
  return {
      .name = "files",
      .urgency = Urgency::immediate,
      .keys = {pool_key("files.recycle_at", SETTING(FilesSettings, recycle_at), threshold_or_off(),
                        "Replace a worker at this many open files, or share of its limit."),
               pool_key("files.warn_at", SETTING(FilesSettings, warn_at), threshold_or_off(),
                        "Report a worker at this many open files, or share of its limit.")},
      .needs = [](const PoolSpec&) { return count_needs(Measure::files); },
      .judge = judge_files,
      .describe = describe_files,
      .conflicts = files_conflicts,
      .summarize = summarize_files};
}

}  // namespace coppice::rules
