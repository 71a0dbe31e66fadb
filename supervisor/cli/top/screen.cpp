#include "supervisor/cli/top/screen.h"

#include <fmt/format.h>

#include <algorithm>

#include "supervisor/cli/view/cells.h"
#include "supervisor/cli/view/chart.h"
#include "supervisor/cli/view/pages.h"
#include "supervisor/cli/view/table.h"

namespace coppice::cli::top {
namespace {

using namespace view;

constexpr int wide_columns = 120;
constexpr int fixed_rows = 4;  // the title, the headings, the selection's remark and the keys

int event_rows(const Display& display) {
  return display.rows < 16 ? 0 : std::min(display.rows / 5, 8);
}

// A leak adds the GROWTH and LEFT columns, which leaves a narrow window less room for names.
std::size_t longest_name(const Model& model, const Display& display) {
  if (display.columns >= wide_columns) return 40;
  const auto leaks = [](const Entry& entry) {
    return entry.worker["growth_bytes_per_second"].number() > 0;
  };
  return std::ranges::any_of(model.entries, leaks) ? 11 : 24;
}

Row entry_row(const Entry& entry, std::size_t longest, const Display& display) {
  const bool wide = display.columns >= wide_columns;
  const Json& subject = entry.worker ? entry.worker : entry.pool;
  const Json limit = limit_of(entry);
  const auto share = share_of(subject["memory_bytes"], limit);
  const Line percent = share_cell(share);
  std::vector<double> trend;
  for (const Json& bytes : subject["trend"].items()) trend.push_back(bytes.number().value_or(0));

  // The end of a long name is what tells its slots apart.
  std::string name = entry.target;
  if (name.size() > longest) name.replace(longest / 2 - 1, name.size() - longest + 1, "~");
  return {
      entry.worker ? Line{" " + name} : Line{name, Style::bold},
      word_cell(subject["state"]),
      count_cell(entry.worker ? subject["pid"] : subject["master_pid"]),
      bytes_cell(subject["memory_bytes"]),
      share ? bar(*share, wide ? 12 : 5, display) + blank(5 - percent.width()) + percent : Line{},
      share ? bytes_cell(limit) : Line{},
      sparkline(trend, wide ? 20 : 7, display),
      rate_cell(subject["growth_bytes_per_second"]),
      time_cell(subject["seconds_to_limit"]),
      cores_cell(subject["cpu_cores"]),
      throttled_cell(subject["cpu_throttled"]),
      files_cell(subject),
      count_cell(subject["threads"]),
      time_cell(subject["uptime_seconds"])};
}

Line spread(const Line& left, const Line& right, const Display& display) {
  const int gap = display.columns - left.width() - right.width();
  return gap < 2 ? left : left + blank(gap) + right;
}

Line title(const Model& model, const Display& display) {
  if (!model.status_error.empty()) return {model.status_error, Style::bad};
  return spread(supervisor_summary(model.status["supervisor"]).styled(Style::bold),
                state_counts(model.status), display);
}

Line selection_remark(const Model& model) {
  if (model.entries.empty()) return "The policy has no pools.";
  const Entry& entry = model.entries.at(static_cast<std::size_t>(model.selected));
  Line remark = entry.worker ? worker_remark(entry.worker) : pool_remark(entry.pool);
  if (entry.worker && remark.empty() && entry.worker["pid"]) {
    remark = "pid " + count_cell(entry.worker["pid"]) + ", up " +
             time_cell(entry.worker["uptime_seconds"]);
  }
  for (const Json& note : entry.worker ? std::vector<Json>{} : entry.pool["notes"].items()) {
    remark += "; " + Line{note.text(), Style::warning};
  }
  const bool names_itself = entry.worker["reason"].text().starts_with(entry.target + ' ');
  return names_itself ? remark : Line{entry.target, Style::bold} + "  " + remark;
}

Lines list_body(Model& model, const Display& display) {
  const int rows = list_rows(display);
  const int count = static_cast<int>(model.entries.size());
  model.list_scroll = std::clamp(std::min(model.list_scroll, count - rows),
                                 std::max(model.selected - rows + 1, 0), model.selected);
  Display narrower = display;
  --narrower.columns;
  const Lines all = entry_table(model, narrower);

  Lines body{" " + all.front()};
  for (int row = model.list_scroll; row < std::min(model.list_scroll + rows, count); ++row) {
    const Line& line = all.at(static_cast<std::size_t>(row) + 1);
    // The ">" shows the selection on a terminal without colour.
    body.push_back(
        row == model.selected
            ? (">" + line + blank(narrower.columns - line.width())).styled(Style::inverse)
            : " " + line);
  }
  body.resize(static_cast<std::size_t>(rows) + 1);
  body.push_back(selection_remark(model));
  const std::vector<Json> events = model.events["events"].items();
  const auto shown = std::min<std::ptrdiff_t>(event_rows(display), std::ssize(events));
  std::transform(events.end() - shown, events.end(), std::back_inserter(body), brief_event);
  return body;
}

Lines help_body() {
  return {"",
          "Up, Down, j, k     Select a pool or a worker",
          "PgUp, PgDn, g, G   Move by a page, or to either end",
          "s, S, Right, Left  Sort by name, memory, use, growth, time left or CPU",
          "Enter, e           Explain the selection",
          "r, then y          Recycle the selection",
          "q                  Go back, or quit",
          "",
          "USE      Memory, against the limit at which it is recycled",
          "HISTORY  Memory lately, oldest first",
          "GROWTH   The rate of a leak",
          "LEFT     The time until that reaches the limit",
          "THR      The share of the time that the CPU quota held the worker back",
          "FILES    Open descriptors, coloured as they near the process's limit"};
}

Lines scrolled_body(Model& model, const Display& display) {
  if (model.page == Page::explanation && !model.explanation) return {};
  Lines body = model.page == Page::help ? help_body() : explain_page(model.explanation, display);
  const int hidden = std::max(static_cast<int>(body.size()) - (display.rows - 2), 0);
  model.page_scroll = std::min({model.page_scroll, hidden, static_cast<int>(body.size())});
  body.erase(body.begin(), body.begin() + model.page_scroll);
  return body;
}

Line footer(const Model& model, const Display& display) {
  if (model.confirming) {
    const bool whole = model.subject.find(':') == std::string::npos;
    return {fmt::format("Recycle {}{}? (y/n)", whole ? "every worker of " : "", model.subject),
            Style::warning};
  }
  if (!model.message.empty()) return model.message;
  if (model.page == Page::help) return {"q back", Style::dim};
  if (model.page == Page::explanation) return {"q back  r recycle  j/k scroll", Style::dim};
  const std::string keys = fmt::format("q quit  e explain  r recycle  ? help  s sort: {}",
                                       sort_names.at(static_cast<std::size_t>(model.sort)));
  const std::string place =
      model.entries.empty() ? "" : fmt::format("{}/{}", model.selected + 1, model.entries.size());
  return spread(keys, place, display).styled(Style::dim);
}

}  // namespace

int list_rows(const Display& display) {
  return std::max(display.rows - fixed_rows - event_rows(display), 1);
}

Lines entry_table(const Model& model, const Display& display) {
  constexpr Align left = Align::left;
  constexpr Align right = Align::right;
  std::vector<Row> rows;
  rows.reserve(model.entries.size());
  const std::size_t longest = longest_name(model, display);
  for (const Entry& entry : model.entries) rows.push_back(entry_row(entry, longest, display));
  // clang-format off
  return table({{"NAME"}, {"STATE"}, {"PID", right, 10}, {"MEMORY", right}, {"USE", left, 1},
                {"LIMIT", right, 9}, {"HISTORY", left, 6}, {"GROWTH", right, 4}, {"LEFT", right, 2},
                {"CPU", right, 3}, {"THR", right, 5}, {"FILES", right, 7}, {"THREADS", right, 8},
                {"UPTIME", right, 11}},
               rows, display.columns);
  // clang-format on
}

Lines screen(Model& model, const Display& display) {
  Lines lines{title(model, display)};
  append(lines,
         model.page == Page::list ? list_body(model, display) : scrolled_body(model, display));
  lines.resize(static_cast<std::size_t>(display.rows) - 1);
  lines.push_back(footer(model, display));
  for (Line& line : lines) line = line.clipped(display.columns);
  return lines;
}

}  // namespace coppice::cli::top
