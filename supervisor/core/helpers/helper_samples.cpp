#include "supervisor/core/helpers/helper_samples.h"

#include "supervisor/core/helpers/helper_recycles.h"
#include "supervisor/core/model/findings.h"
#include "supervisor/core/model/parts.h"

namespace coppice::core {
namespace {

std::string free_helper_name(const Worker& master, const std::string& kind) {
  std::string name = kind;
  for (int number = 2; find_helper(master, name); ++number) {
    name = fmt::format("{}-{}", kind, number);
  }
  return name;
}

// A successor takes the name of the helper that it replaces.
Helper& admit_helper(const Transaction& tx, Worker& master, const HelperSample& sample) {
  std::vector<Helper>& helpers = tx.edit(master).helpers;
  auto found = std::ranges::find_if(
      helpers, [&](const Helper& each) { return !each.process && each.kind == sample.kind; });
  const bool is_successor = found != helpers.end();
  if (!is_successor) {
    found = helpers.insert(helpers.end(), {.name = free_helper_name(master, sample.kind)});
  }
  *found = {.name = found->name,
            .kind = sample.kind,
            .process = sample.process,
            .born = tx.now,
            .least_life = found->least_life};
  // It was there before its service was attached, and may have been leaking for weeks.
  if (sample.born < tx.now - 10s) {
    found->born = sample.born;
    found->fresh_size = 0;
  }
  if (is_successor) {
    report_helper(tx, master, *found,
                  {.event = EventKind::start, .message = "was started again by its master"});
  }
  return *found;
}

void drop_missing_helpers(const Transaction& tx, Worker& master, const HelpersSampled& event) {
  for (Helper& helper : master.helpers) {
    const auto is_it = [&](const HelperSample& sample) {
      return sample.process == helper.process && sample.kind == helper.kind;
    };
    if (!helper.process || std::ranges::any_of(event.helpers, is_it)) continue;
    tx.edit(master).helper_evidence.erase(helper.name);
    helper.process.reset();
    helper.requested = false;
    helper.failure.clear();
    if (helper.recycle) on_helper_gone(tx, master, helper);
  }
  std::erase_if(master.helpers, [](const Helper& helper) {
    return !helper.process && !helper.recycle && helper.failure.empty();
  });
}

// True if one that is not of a count has completed a span.
bool extend_helper_histories(const Transaction& tx, Worker& master, Helper& helper) {
  HelperEvidence& evidence = master.helper_evidence[helper.name];
  if (evidence.histories.empty()) {
    evidence.histories[Measure::memory] =
        History::unpack(helper.packed_history).value_or(History{});
  }
  bool grew = false;
  for (const auto& [measure, window] : master.pool->needs.histories) {
    const std::optional<Amount> amount = evidence.readings.of(measure);
    if (!amount || !is_worth_a_history(evidence.histories, measure, *amount)) continue;
    if (evidence.histories[measure].add(tx.now, *amount, window)) grew = grew || !is_count(measure);
  }
  if (const History& memory = evidence.histories[Measure::memory]; grew && memory.has_moved()) {
    tx.edit(master);
    helper.packed_history = memory.pack();
  }
  return grew;
}

void judge_helper(const Transaction& tx, Worker& master, const Helper& helper, bool history_grew) {
  const std::span<const Rule> rules = tx.rules.all();
  std::vector<Verdict>& verdicts = master.helper_evidence[helper.name].verdicts;
  const Subject subject = subject_of(master, helper, history_grew || verdicts.empty());
  verdicts.resize(rules.size());
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const Verdict before = std::exchange(verdicts[i], rules[i].judge(subject, verdicts[i], tx.now));
    if (auto finding = new_finding(rules[i], subject, before, verdicts[i], tx.now)) {
      report_helper(tx, master, helper, std::move(*finding));
    }
    if (verdicts[i].finding == Finding::recycle || before.finding == Finding::recycle) {
      tx.unsettle(master);
    }
  }
}

void take_helper_sample(const Transaction& tx, Worker& master, const HelperSample& sample) {
  const auto known = std::ranges::find(master.helpers, sample.process, &Helper::process);
  Helper& helper = known == master.helpers.end() ? admit_helper(tx, master, sample) : *known;
  const std::optional<Bytes> size = sample.readings.memory;
  const bool is_fresh = !helper.fresh_size || tx.now <= helper.born + time_to_settle(master);
  if (helper.signal != sample.signal || (is_fresh && size > helper.fresh_size)) {
    tx.edit(master);
    helper.signal = sample.signal;
    if (is_fresh) helper.fresh_size = std::max(helper.fresh_size, size);
  }
  master.helper_evidence[helper.name].readings = sample.readings;
  judge_helper(tx, master, helper, extend_helper_histories(tx, master, helper));
}

}  // namespace

void handle(const Transaction& tx, Worker& master, const HelpersSampled& event) {
  if (master.role != Role::master || event.at < master.helpers_read_at) return;
  master.helpers_read_at = event.at;
  if (master.due_since != never) tx.unsettle(master);
  drop_missing_helpers(tx, master, event);
  if (is_leaving(master)) return;
  for (const HelperSample& sample : event.helpers) take_helper_sample(tx, master, sample);
}

}  // namespace coppice::core
