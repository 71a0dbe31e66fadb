#include "supervisor/daemon/looks/incidents.h"

#include <algorithm>

#include "supervisor/diagnosis/json.h"
#include "supervisor/wire/json.h"

namespace coppice::daemon {
namespace {

constexpr std::size_t most_diagnoses = 6;
constexpr std::size_t longest_incident_text = 2000;

wire::WallTime wall_now() { return std::chrono::system_clock::now(); }

std::string incident_file_of(const WorkerOrHelper& subject) {
  const auto pid = static_cast<std::uint64_t>(subject.process().pid);
  return incident_file_name(subject.worker->pool_name, subject.born(),
                            subject.helper ? pid : subject.worker->id);
}

// The core forgets all this with the worker, so it is copied at each sample.
void copy_evidence(const WorkerOrHelper& subject, wire::Incident& incident) {
  incident.name = subject.name();
  incident.slot = slot_number(*subject.worker);
  incident.pid = subject.process().pid;
  incident.limit = subject.limit();
  for (const Verdict& verdict : subject.verdicts()) {
    if (verdict.growth > 0) incident.growth = verdict.growth;
  }
  const std::vector<History::Point> points = subject.memory_history().points();
  // A process that is ending gives up its memory, which would show as a dip.
  if (points.empty() || (subject.is_stopping() && !incident.points.empty())) return;
  incident.points.clear();
  for (const History::Point& point : points) {
    incident.points.push_back({to_seconds(point.at - subject.born()), point.low, point.high});
  }
}

// A worker chooses its names, and must not be able to push every other event out of the journal.
std::string details_within_bound(diagnosis::Diagnosis& found) {
  constexpr std::size_t largest_details = 24 * kib;
  while (true) {
    std::string details = wire::to_line(diagnosis::diagnosis_json(found));
    if (details.size() <= largest_details || found.findings.empty()) return details;
    found.findings.pop_back();
  }
}

void drop_old_diagnoses(wire::Incident& incident) {
  while (incident.diagnoses.size() > most_diagnoses) {
    incident.diagnoses.erase(incident.diagnoses.begin());
  }
}

void add_earlier_record(wire::Incident stored, wire::Incident& incident) {
  if (stored.leak_found) incident.leak_found = stored.leak_found;
  if (!incident.growth) incident.growth = stored.growth;
  if (incident.points.empty()) incident.points = std::move(stored.points);
  if (incident.reason.empty()) incident.reason = std::move(stored.reason);
  if (incident.message.empty()) incident.message = std::move(stored.message);
  incident.diagnoses.insert(incident.diagnoses.begin(), stored.diagnoses.begin(),
                            stored.diagnoses.end());
  drop_old_diagnoses(incident);
}

}  // namespace

void Incidents::resume() {
  if (!folder_.is_used()) return;
  const auto load = [](const Result<int>& folder) {
    return folder ? load_unended_incidents(*folder) : IncidentsByFile{};
  };
  folder_.run(load, [this](IncidentsByFile stored) {
    for (auto& [file, incident] : stored) take_up(file, std::move(incident));
    resumed_ = true;
    flush();
  });
}

void Incidents::take_up(const std::string& file, wire::Incident stored) {
  const auto running = WorkerOrHelper::find(
      state_,
      {.pool = stored.pool, .slot = stored.slot, .helper = stored.helper, .pid = stored.pid});
  if (running && incident_file_of(*running) == file) {
    return add_earlier_record(std::move(stored), open(*running).incident);
  }
  if (const auto closed = std::ranges::find(closed_, file, &Entry::file); closed != closed_.end()) {
    return add_earlier_record(std::move(stored), closed->incident);
  }
  // It went while no daemon watched, so the last that is known of it has to do for its end.
  stored.ended =
      stored.started + from_seconds(stored.points.empty() ? 0 : stored.points.back().seconds);
  if (!stored.diagnoses.empty())
    stored.ended = std::max(*stored.ended, stored.diagnoses.back().time);
  close({file, std::move(stored)});
}

Incidents::Entry& Incidents::open(const WorkerOrHelper& subject) {
  const auto [found, is_new] = open_.try_emplace(subject.id());
  Entry& entry = found->second;
  if (is_new) {
    const Argv& command = subject.worker->launched_as->launch.command;
    entry.file = incident_file_of(subject);
    entry.incident = {.pool = subject.worker->pool_name,
                      .helper = subject.report().helper,
                      .command = excerpt(join(command, " "), longest_incident_text),
                      .started = wall_now() - (os::now() - subject.born())};
  }
  copy_evidence(subject, entry.incident);
  entry.changed = has_changes_ = true;
  return entry;
}

Incidents::Entry* Incidents::find_open(const core::Report& about) {
  for (auto& [id, entry] : open_) {
    if (entry.incident.pid == about.pid && entry.incident.pool == about.pool) return &entry;
  }
  return nullptr;
}

void Incidents::on_sample(const WorkerOrHelper& sampled) {
  const auto found = open_.find(sampled.id());
  if (found == open_.end()) return;
  Entry& entry = found->second;
  copy_evidence(sampled, entry.incident);
  if (entry.incident.reason.empty() || !sampled.stays()) return;
  entry.incident.reason.clear();  // its recycle has failed
  entry.changed = has_changes_ = true;
}

// It may be forgotten before its `oom` event is reported.
void Incidents::on_oom(const Worker& worker) {
  if (worker.process && ran_out_of_memory(worker)) open({&worker});
}

void Incidents::on_report(const core::Report& report) {
  using core::EventKind;
  const EventKind event = report.event;
  if (event != EventKind::finding && event != EventKind::recycle && event != EventKind::oom &&
      event != EventKind::exit) {
    return;
  }
  const Rule* rule = report.reason ? rules_.find(report.reason->name) : nullptr;
  const bool is_diagnosed = (rule && rule->diagnoses) || report.reason == core::Reason::host;
  if (event == EventKind::finding && !is_diagnosed) return;
  if (is_diagnosed || event == EventKind::oom) {
    const auto subject = WorkerOrHelper::find(state_, report);
    // An `oom` event may also say that a master has lost one of its processes, and lives on.
    if (subject && !is_diagnosed && !ran_out_of_memory(*subject->worker)) return;
    if (subject) open(*subject);
  }
  Entry* entry = find_open(report);
  if (!entry) return;
  wire::Incident& incident = entry->incident;
  entry->changed = has_changes_ = true;

  const bool is_going = !incident.reason.empty();
  if (event == EventKind::finding && !incident.leak_found) incident.leak_found = wall_now();
  if (event == EventKind::exit) incident.ended = wall_now();
  if (is_going && (event == EventKind::finding || event == EventKind::exit)) return;
  incident.message = excerpt(report.message, longest_incident_text);
  if (event == EventKind::finding) return;
  incident.reason = event == EventKind::recycle ? report.reason->name : wire::event_name(report);
}

void Incidents::publish(const WorkerOrHelper& subject, const core::Reason& reason,
                        std::string message, diagnosis::Diagnosis diagnosis) {
  core::Report report = subject.report();
  report.event = core::EventKind::diagnosis;
  report.reason = reason;
  report.message = message;
  report.details = details_within_bound(diagnosis);
  inbox_.reports.push_back(std::move(report));

  wire::Incident& incident = open(subject).incident;
  incident.diagnoses.push_back({wall_now(), std::move(message), std::move(diagnosis)});
  drop_old_diagnoses(incident);
}

void Incidents::close_gone(WorkerId worker) {
  for (auto next = open_.lower_bound({worker});
       next != open_.end() && next->first.worker == worker;) {
    const auto entry = next++;
    if (!WorkerOrHelper::find(state_, entry->first))
      close(std::move(open_.extract(entry).mapped()));
  }
}

void Incidents::close(Entry entry) {
  if (!entry.incident.ended) entry.incident.ended = wall_now();
  if (entry.incident.reason.empty()) entry.incident.reason = "exit";
  entry.changed = has_changes_ = true;
  closed_.push_back(std::move(entry));
  const std::size_t most = folder_.is_used() ? most_incidents : most_incidents_of_pool;
  if (closed_.size() > most) closed_.pop_front();
}

void Incidents::flush() {
  if (!resumed_ || !std::exchange(has_changes_, false)) return;
  for (Entry& entry : closed_) write(entry);
  for (auto& [id, entry] : open_) write(entry);
}

// Few are queued at once, since the snapshot's writes wait behind them.
void Incidents::write(Entry& entry) {
  constexpr int most_queued = 2;
  if (!entry.changed) return;
  if (writes_queued_ == most_queued) {
    has_changes_ = true;
    return;
  }
  entry.changed = false;
  ++writes_queued_;
  const auto save = [file = entry.file, incident = entry.incident](const Result<int>& folder) {
    return folder.and_then([&](int held) { return save_incident(held, file, incident); });
  };
  const bool is_last = std::ranges::find(closed_, entry.file, &Entry::file) != closed_.end();
  folder_.run(save, [this, is_last, file = entry.file](const Result<>& saved) {
    --writes_queued_;
    if (saved && is_last)
      std::erase_if(closed_, [&](const Entry& each) { return each.file == file; });
    flush();
  });
}

void Incidents::list(const core::Target& target, Listed done) {
  // Jobs end in order, so what was not yet on the disk is still in memory here.
  const auto finish = [this, target, done = std::move(done)](Result<IncidentsByFile> stored) {
    const bool complete = stored.has_value();
    IncidentsByFile all = std::move(stored).value_or(IncidentsByFile{});
    const auto add = [&](const Entry& entry) {
      if (is_about(entry.incident, target)) all[entry.file] = entry.incident;
    };
    std::ranges::for_each(closed_, add);
    for (const auto& [id, entry] : open_) add(entry);
    std::vector<wire::Incident> found;
    for (auto& [file, incident] : all) {
      if (is_about(incident, target)) found.push_back(std::move(incident));
    }
    std::ranges::stable_sort(found, {}, &wire::Incident::started);
    done(std::move(found), complete);
  };
  if (!folder_.is_used()) return finish(IncidentsByFile{});
  const auto load = [pool = target.pool](const Result<int>& folder) {
    return folder.map([&](int held) { return load_incidents(held, pool); });
  };
  folder_.attempt(load, finish);
}

}  // namespace coppice::daemon
