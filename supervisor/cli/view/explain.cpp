// Explanations, and the events that they end with.
#include <algorithm>

#include "supervisor/cli/view/cells.h"
#include "supervisor/cli/view/chart.h"
#include "supervisor/cli/view/findings.h"
#include "supervisor/cli/view/pages.h"

namespace coppice::cli::view {
namespace {

Line worker_heading(const Json& worker) {
  const std::string name = row_name(worker["pool"], worker);
  Line line = Line{worker["slot"] || worker["name"] ? name : name + " (master)", Style::bold} +
              "  " + word_cell(worker["state"]);
  if (worker["pid"]) line += ", pid " + count_cell(worker["pid"]);
  if (!worker["memory_bytes"]) return line;
  line += ", " + bytes_cell(worker["memory_bytes"]);
  const auto share = share_of(worker["memory_bytes"], worker["limit_bytes"]);
  if (!share) return line + ", no memory limit";
  return line + " of " + bytes_cell(worker["limit_bytes"]) + " (" + share_cell(share) + ")";
}

Line padded(const Line& line, int width) { return line + blank(width - line.width()) + " "; }

// Under a worker's heading, its name need not open every sentence.
std::string without_name(const std::string& message, const Json& worker) {
  const std::string name = row_name(worker["pool"], worker) + ' ';
  return message.starts_with(name) ? message.substr(name.size()) : message;
}

Lines worker_section(const Json& worker, const Display& display) {
  Lines lines{worker_heading(worker)};
  for (const Json& rule : worker["rules"].items()) {
    const Line label = "  " + padded(rule["rule"].text(), 7);
    const Line verdict = word_cell(rule["verdict"]);
    const std::string message = without_name(rule["message"].text(), worker);
    append(lines, message.empty() ? Lines{label + verdict}
                                  : hanging(label + padded(verdict, 10), message, display.columns));
  }
  for (const char* key : {"reason", "postponed"}) {
    if (!worker[key]) continue;
    append(lines,
           hanging("  " + Line{key, Style::warning} + ": ", worker[key].text(), display.columns));
  }
  const Lines picture =
      chart(read_points(worker["points"]), worker["limit_bytes"].number(), display);
  if (!picture.empty()) lines.emplace_back();
  append(lines, picture);
  return lines;
}

std::string to_the_second(const Json& time) {
  const std::string text = time.text();
  return text.substr(0, text.find_first_of(".Z")) + 'Z';
}

// The chart of a worker that still runs is under its own heading.
Lines incident_section(const Json& incident, const Display& display) {
  const std::vector<Json> diagnoses = incident["diagnoses"].items();
  if (diagnoses.empty()) return {};
  Line heading = Line{"Diagnosis", Style::bold} + "  " + to_the_second(diagnoses.back()["time"]) +
                 ", pid " + count_cell(incident["pid"]);
  if (incident["ended"]) heading += ", which has gone (" + incident["reason"].text() + ")";
  Lines lines{heading};
  append(lines, hanging("  ", diagnoses.back()["message"].text(), display.columns));
  append(lines, finding_lines(read_diagnosis(diagnoses.back()), display.columns));
  if (!incident["ended"]) return lines;
  const Lines picture =
      chart(read_points(incident["points"]), incident["limit_bytes"].number(), display);
  if (!picture.empty()) lines.emplace_back();
  append(lines, picture);
  return lines;
}

Line event_label(const Json& event, bool dated) {
  constexpr int longest_kind = std::string_view{"recycle_failed"}.size();
  std::string time = to_the_second(event["time"]);
  if (!dated) time.erase(0, time.find('T') + 1);
  const Line kind = word_cell(event["event"]);
  return Line{time, Style::dim} + "  " + kind + blank(std::max(longest_kind - kind.width(), 0) + 1);
}

}  // namespace

Lines event_lines(const Json& event, int columns) {
  return hanging(event_label(event, true), event["message"].text(), columns);
}

Line brief_event(const Json& event) { return event_label(event, false) + event["message"].text(); }

Lines explain_page(const Json& explanation, const Display& display) {
  Lines page;
  const auto add_section = [&](const Lines& section) {
    if (!page.empty()) page.emplace_back();
    append(page, section);
  };
  for (const Json& worker : explanation["workers"].items())
    add_section(worker_section(worker, display));
  for (const Json& helper : explanation["helpers"].items())
    add_section(worker_section(helper, display));
  if (page.empty())
    add_section({"There is no worker now. `coppice logs` has what the last one printed."});
  Lines learned{{"Learned from the pool", Style::bold}};
  for (const Json& lesson : explanation["learned"].items()) {
    append(learned, hanging("  ", lesson.text(), display.columns));
  }
  if (learned.size() > 1) add_section(learned);
  for (const Json& note : explanation["notes"].items()) {
    add_section(hanging({"note: ", Style::warning}, note.text(), display.columns));
  }
  const Lines diagnosis = incident_section(explanation["incident"], display);
  if (!diagnosis.empty()) add_section(diagnosis);
  const std::vector<Json> events = explanation["events"].items();
  if (!events.empty()) add_section({{"Lately", Style::bold}});
  for (const Json& event : events) append(page, event_lines(event, display.columns));
  return page;
}

}  // namespace coppice::cli::view
