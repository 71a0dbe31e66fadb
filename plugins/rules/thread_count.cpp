// A worker whose threads and processes near the most that its pool, user or container may have.
#include "plugins/rules/count_limit.h"

namespace coppice::rules {
namespace {

struct ThreadSettings : CountSettings {};

// Every limit on threads is shared with the pool's other workers, so its own is what they leave.
CountedSubject counted_threads(const Subject& subject) {
  const auto& threads = subject.spec.rule_settings.of<ThreadSettings>();
  const std::optional<int> count = subject.readings.counts.threads;
  std::optional<int> whole = subject.readings.counts.threads_limit;
  if (const auto most = subject.spec.max_processes) whole = std::min(*most, whole.value_or(*most));
  const int others = std::max(subject.pool_threads - count.value_or(0), 0);
  CountedSubject counted{
      .measure = Measure::threads, .key = "threads", .noun = "threads", .count = count};
  if (whole) counted.limit = std::max(*whole - others, count.value_or(0));

  if (threads.warn_at) counted.warn_at = threads.warn_at->under(whole);
  if (counted.warn_at && threads.warn_at->share > 0) {
    // One that has fewer than the average is not to blame.
    const double average = static_cast<double>(subject.pool_threads) / subject.pool_workers;
    counted.warn_at = std::max(*counted.warn_at - others, average);
  }
  if (threads.recycle_at && subject.is_worker()) {
    counted.recycle_at = threads.recycle_at->under(subject.spec.max_processes);
  }
  return counted;
}

Verdict judge_threads(const Subject& subject, const Verdict& previous, Instant now) {
  return judge_count(subject, counted_threads(subject), previous, now);
}

std::string describe_threads(const Subject& subject, const Verdict& verdict, Instant now) {
  return describe_count(subject, counted_threads(subject), verdict, now);
}

std::vector<Conflict> thread_conflicts(const PoolSpec& spec) {
  const std::optional<Threshold> at = spec.rule_settings.of<ThreadSettings>().recycle_at;
  if (!at) return {};
  const std::optional<double> count = at->under(spec.max_processes);
  if (!count) {
    return {
        {"threads.recycle_at",
         "this is a share of sandbox.max_processes, which is not set; set it, or write a count"}};
  }
  if (*count <= 1) return {{"threads.recycle_at", "every worker has one thread; raise this"}};
  if (!spec.max_processes || *count * spec.workers <= *spec.max_processes) return {};
  return {{"threads.recycle_at",
           "workers that grow together reach sandbox.max_processes first; divide this among them"}};
}

void summarize_threads(const PoolSpec& spec, Summary& summary) {
  if (const auto at = spec.rule_settings.of<ThreadSettings>().recycle_at) {
    summary.limits.push_back("recycle at threads " + at->text());
  }
}

}  // namespace

Rule thread_count() {
  using namespace load;
  return {
      .name = "threads",
      .urgency = Urgency::immediate,
      .keys = {pool_key(
                   "threads.recycle_at", SETTING(ThreadSettings, recycle_at), threshold_or_off(),
                   "Replace a worker at this many threads, or share of sandbox.max_processes."),
               pool_key("threads.warn_at", SETTING(ThreadSettings, warn_at), threshold_or_off(),
                        "Report a worker at this many threads, or share of the nearest limit.")},
      .needs = [](const PoolSpec&) { return count_needs(Measure::threads); },
      .judge = judge_threads,
      .describe = describe_threads,
      .conflicts = thread_conflicts,
      .summarize = summarize_threads};
}

}  // namespace coppice::rules
