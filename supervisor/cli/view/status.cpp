// A status and a reload's plan, for people: tables with a remark beside each row.
#include <fmt/format.h>

#include <map>

#include "supervisor/base/text.h"
#include "supervisor/cli/view/cells.h"
#include "supervisor/cli/view/pages.h"
#include "supervisor/cli/view/table.h"

namespace coppice::cli::view {
namespace {

// Its last cell is the remark.
Row status_row(const Line& name, const Json& subject, const Json& limit, const Line& remark) {
  return {name,
          word_cell(subject["state"]),
          count_cell(subject["pid"]),
          bytes_cell(subject["memory_bytes"]),
          bytes_cell(limit),
          share_cell(share_of(subject["memory_bytes"], limit)),
          cores_cell(subject["cpu_cores"]),
          throttled_cell(subject["cpu_throttled"]),
          files_cell(subject),
          count_cell(subject["threads"]),
          time_cell(subject["uptime_seconds"]),
          remark};
}

Line forecast(const Json& worker) {
  const Line growth = rate_cell(worker["growth_bytes_per_second"]);
  const Line left = time_cell(worker["seconds_to_limit"]);
  return growth.empty() || left.empty() ? growth : growth + ", at its limit in " + left;
}

std::vector<Row> status_rows(const Json& status) {
  std::vector<Row> rows;
  for (const Json& pool : status["pools"].items()) {
    const Json name = pool["name"];
    rows.push_back(
        status_row({name.text(), Style::bold}, pool, pool_limit(pool), pool_remark(pool)));
    if (pool["master_pid"]) {
      rows.push_back({"  master", word_cell(pool["master_state"]), count_cell(pool["master_pid"]),
                      bytes_cell(pool["master_memory_bytes"])});
      rows.back().resize(rows.front().size());
    }
    const auto add = [&](const Json& part, const Json& limit) {
      Line remark = forecast(part);
      const Line said = worker_remark(part);
      remark += remark.empty() || said.empty() ? said : "; " + said;
      rows.push_back(
          status_row("  " + row_name(name, part), part, part["pid"] ? limit : Json{}, remark));
    };
    for (const Json& worker : pool["workers"].items()) add(worker, worker_limit(pool));
    for (const Json& helper : pool["helpers"].items()) add(helper, helper_limit(pool));
  }
  return rows;
}

// A remark that has no room beside its row goes under it.
Lines status_table(std::vector<Row> rows, int room) {
  constexpr Align right = Align::right;
  Lines lines = table({{"NAME"},
                       {"STATE"},
                       {"PID", right},
                       {"MEMORY", right},
                       {"LIMIT", right},
                       {"USE", right},
                       {"CPU", right},
                       {"THROTTLED", right},
                       {"FILES", right},
                       {"THREADS", right},
                       {"UPTIME", right}},
                      rows);
  const int margin = lines.front().width() + 2;
  Lines page{lines.front()};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Line& remark = rows[i].back();
    Line& line = page.emplace_back(std::move(lines[i + 1]));
    if (remark.empty()) continue;
    if (remark.width() <= room - margin) {
      line.pad_to(margin) += remark;
    } else {
      append(page, hanging(blank(6), remark, room));
    }
  }
  return page;
}

}  // namespace

Lines status_page(const Json& status, const Display& display) {
  std::vector<Row> rows = status_rows(status);
  Lines page = rows.empty() ? Lines{"The policy has no pools."}
                            : status_table(std::move(rows), display.columns);
  page.emplace_back();
  const auto add_notes = [&](const Json& owner, const std::string& label) {
    for (const Json& note : owner["notes"].items()) {
      append(page, hanging({label + ": ", Style::warning}, note.text(), display.columns));
    }
  };
  for (const Json& pool : status["pools"].items()) add_notes(pool, pool["name"].text());
  add_notes(status["supervisor"], "note");
  page.push_back(supervisor_summary(status["supervisor"]).styled(Style::dim));
  return page;
}

Lines plan_page(const Json& plan, bool awaited, const Display& display) {
  if (!plan["changed"].is_true()) return {"Nothing has changed."};
  const std::vector<Json> pools = plan["pools"].items();
  std::vector<Row> rows;
  rows.reserve(pools.size());
  for (const Json& pool : pools)
    rows.push_back({{pool["name"].text(), Style::bold}, word_cell(pool["action"])});
  const Lines labels = table({{"POOL"}, {"ACTION"}}, rows);
  const int margin = labels.front().width() + 2;

  Lines page{labels.front()};
  for (std::size_t i = 0; i < pools.size(); ++i) {
    std::vector<std::string> keys;
    for (const Json& key : pools[i]["keys"].items()) keys.push_back(key.text());
    Line what = pools[i]["message"].text();
    if (!keys.empty()) what += Line{" (" + join(keys, ", ") + ")", Style::dim};
    const Line& label = labels[i + 1];
    append(page, what.empty()
                     ? Lines{label}
                     : hanging(label + blank(margin - label.width()), what, display.columns));
  }
  page.emplace_back();
  if (plan["dry_run"].is_true()) {
    page.emplace_back("This was a dry run; `coppice reload` applies it.");
  } else {
    page.emplace_back(awaited ? "The policy is in force." : "The policy is being applied.");
  }
  return page;
}

Line state_counts(const Json& status) {
  std::map<std::string, std::vector<Json>> by_state;
  for (const Json& pool : status["pools"].items()) {
    for (const Json& worker : pool["workers"].items()) {
      by_state[worker["state"].text()].push_back(worker["state"]);
    }
  }
  Line line;
  for (const auto& [name, states] : by_state) {
    line += fmt::format("{}{} ", line.empty() ? "" : ", ", states.size()) + word_cell(states[0]);
  }
  return line;
}

Line supervisor_summary(const Json& supervisor) {
  Line line = "Coppice " + supervisor["version"].text() + ", pid " + count_cell(supervisor["pid"]) +
              ", up " + time_cell(supervisor["uptime_seconds"]) + ", cgroups " +
              supervisor["cgroups"].text();
  const auto restarts = supervisor["daemon_restarts"].integer().value_or(0);
  if (restarts > 0) line += ", " + counted(restarts, "daemon restart", "daemon restarts");
  return line;
}

Line pool_remark(const Json& pool) {
  Line line = count_cell(pool["ready"]) + "/" + count_cell(pool["wanted"]) + " ready";
  const auto add = [&](std::string_view key, std::string_view one, std::string_view many,
                       Style style) {
    const auto count = pool[key].integer().value_or(0);
    if (count > 0) line += ", " + Line{counted(count, one, many), style};
  };
  add("recycles", "recycle", "recycles", Style::plain);
  add("forced_recycles", "forced", "forced", Style::warning);
  add("crashes", "crash", "crashes", Style::warning);
  add("ooms", "OOM kill", "OOM kills", Style::bad);
  add("dropped_log_bytes", "byte of output dropped", "bytes of output dropped", Style::warning);
  if (pool["attached_to"]) line += ", attached to " + pool["attached_to"].text();
  if (pool["enforce"] && !pool["enforce"].is_true()) line += ", not enforced";
  return line;
}

Line worker_remark(const Json& worker) {
  if (const auto open = worker["connections"].integer()) {
    return {counted(*open, "connection", "connections") + " left; " + worker["reason"].text(),
            Style::warning};
  }
  if (worker["reason"]) return {worker["reason"].text(), Style::warning};
  return {worker["status_text"].text(), Style::dim};
}

}  // namespace coppice::cli::view
