// coppice suggest: the limits that a running pool's history supports.
#include <cmath>

#include "supervisor/cli/arguments/options.h"
#include "supervisor/cli/client/client.h"
#include "supervisor/cli/client/output.h"
#include "supervisor/cli/view/cells.h"
#include "supervisor/wire/json.h"

namespace coppice::cli {
namespace {

struct SuggestedKey {
  std::string key;
  std::string value;
  std::string reason;
};

struct Suggestion {
  std::string pool;
  std::vector<SuggestedKey> keys;
  std::vector<std::string> notes;
  // The most that its workers can take together: with the policy's limits, and with these.
  Bytes present_total = 0;
  Bytes suggested_total = 0;
};

Bytes bytes_or_zero(const Json& number) { return number.integer().value_or(0); }

// Up to two digits of MiB, since more would claim a precision that it lacks.
Bytes rounded_up(Bytes size) {
  Bytes step = mib;
  while (size > 100 * step) step *= 10;
  return (size + step - 1) / step * step;
}

SuggestedKey size_key(std::string key, Bytes size, std::string reason) {
  return {std::move(key), fmt::format("{}M", size / mib), std::move(reason)};
}

// A forked worker's size includes what it shares with the others, so this may be too high.
Bytes total_of(const Json& pool, Bytes each) {
  const Bytes workers = bytes_or_zero(pool["wanted"]) + bytes_or_zero(pool["surge"]);
  const Bytes total = workers * each + bytes_or_zero(pool["master_memory_bytes"]);
  const Bytes whole = bytes_or_zero(view::pool_limit(pool));
  if (each == 0) return whole > 0 ? whole : bytes_or_zero(pool["memory_bytes"]);
  return whole > 0 ? std::min(total, whole) : total;
}

void suggest_sizes(const Json& pool, Suggestion& suggestion) {
  const Json learned = pool["learned"];
  const Bytes usual =
      std::max(bytes_or_zero(learned["usual_bytes"]), bytes_or_zero(learned["warm_up_bytes"]));
  const Bytes peak = bytes_or_zero(learned["peak_bytes"]);
  const bool has_spikes = peak * 5 / 4 > 2 * usual;
  const Bytes soft = rounded_up(std::max({2 * usual, peak * 5 / 4, usual + 16 * mib}));
  std::string reason =
      fmt::format("A worker's usual size is {}. This leaves room for at least as much again.",
                  format_bytes(usual));
  if (has_spikes) {
    reason =
        fmt::format("A worker's usual size is {}, with peaks of {}. This is a quarter above those.",
                    format_bytes(usual), format_bytes(peak));
  }
  suggestion.keys.push_back(size_key("memory.recycle_at", soft, std::move(reason)));
  suggestion.suggested_total = total_of(pool, soft);
  for (const Json& worker : pool["workers"].items()) {
    if (bytes_or_zero(worker["memory_bytes"]) <= soft) continue;
    suggestion.notes.push_back(fmt::format(
        "{} already uses {}, and would be recycled. `coppice explain` says whether it leaks.",
        view::row_name(pool["name"], worker), format_bytes(bytes_or_zero(worker["memory_bytes"]))));
    break;
  }
  // A hard limit kills, so it is suggested only where the healthy peaks have been seen.
  if (peak > 0) {
    suggestion.keys.push_back(
        size_key("memory.max", rounded_up(soft * 3 / 2),
                 "Half as much again, for what it takes while it is replaced."));
  } else {
    suggestion.notes.emplace_back(
        "No worker has levelled off, so the usual size is that at the end of leak.warmup. If a "
        "cache was still filling then, raise leak.warmup and ask again.");
  }
  if (const Bytes master = bytes_or_zero(pool["master_memory_bytes"]); master > 0) {
    suggestion.keys.push_back(size_key(
        "master.recycle_at", rounded_up(std::max(3 * master, master + 32 * mib)),
        fmt::format("The master and its helpers use {} now. This is at least three times that.",
                    format_bytes(master))));
  }
}

void suggest_for_counts(const Json& pool, Suggestion& suggestion) {
  for (const Json& worker : pool["workers"].items()) {
    if (view::share_of(worker["open_files"], worker["open_files_limit"]).value_or(0) < 0.5)
      continue;
    suggestion.keys.push_back(
        {"files.recycle_at", "90%",
         fmt::format("{} has {} open files, of a limit of {}. If it needs them, raise "
                     "limits.nofile instead.",
                     view::row_name(pool["name"], worker), bytes_or_zero(worker["open_files"]),
                     bytes_or_zero(worker["open_files_limit"]))});
    return;
  }
}

Suggestion suggestion_for(const Json& pool) {
  const Bytes present = bytes_or_zero(view::worker_limit(pool));
  Suggestion suggestion{.pool = pool["name"].text(), .present_total = total_of(pool, present)};
  suggestion.suggested_total = suggestion.present_total;
  if (pool["learned"]["usual_bytes"]) {
    suggest_sizes(pool, suggestion);
  } else {
    suggestion.notes.emplace_back(
        "There is too little history: no worker has served for as long as leak.warmup. Ask again "
        "once the pool has had its usual load.");
  }
  if (pool["learned"]["growth"].text() == "proven") {
    suggestion.notes.emplace_back(
        "Its workers grow until they meet a limit, so a higher one only makes recycles rarer.");
  }
  suggest_for_counts(pool, suggestion);
  return suggestion;
}

// Every pool counts, though only one may be shown.
std::vector<std::string> notes_on_totals(const std::vector<Suggestion>& all,
                                         const Json& supervisor) {
  const Bytes host = bytes_or_zero(supervisor["memory_bytes"]);
  const Bytes reserve = bytes_or_zero(supervisor["keep_free_bytes"]);
  std::vector<std::string> notes;
  const auto check = [&](std::string_view which, Bytes Suggestion::* member) {
    Bytes total = 0;
    for (const Suggestion& each : all) total += each.*member;
    if (host == 0 || total <= host - reserve) return;
    notes.push_back(
        fmt::format("The {} limits of all pools add up to {}, more than the {} that this host or "
                    "container has{}. "
                    "Run fewer workers, or bound a pool with memory.pool_recycle_at.",
                    which, format_bytes(total), format_bytes(host - reserve),
                    reserve > 0 ? " beside supervisor.keep_free" : ""));
  };
  check("present", &Suggestion::present_total);
  if (std::ranges::any_of(all, [](const Suggestion& each) { return !each.keys.empty(); })) {
    check("suggested", &Suggestion::suggested_total);
  }
  return notes;
}

std::string as_comment(const std::string& sentence) {
  std::string text;
  for (const view::Line& line : view::hanging("", sentence, 98))
    text += "# " + line.render({}) + '\n';
  return text;
}

std::string suggestions_as_toml(const std::vector<Suggestion>& shown,
                                const std::vector<std::string>& notes) {
  std::vector<std::string> blocks;
  for (const Suggestion& each : shown) {
    const bool is_bare = each.pool.find('@') == std::string::npos;
    std::string& text =
        blocks.emplace_back(fmt::format("[pool.{1}{0}{1}]\n", each.pool, is_bare ? "" : "\""));
    for (const auto& [key, value, reason] : each.keys) {
      text += fmt::format("{}{} = \"{}\"\n", as_comment(reason), key, value);
    }
    for (const std::string& note : each.notes) text += as_comment(note);
  }
  for (const std::string& note : notes) blocks.push_back(as_comment(note));
  return join(blocks, "\n");
}

std::string suggestions_as_json(const std::vector<Suggestion>& shown,
                                const std::vector<std::string>& notes) {
  wire::Json pools = wire::Json::array();
  for (const Suggestion& each : shown) {
    wire::Json keys = wire::Json::array();
    for (const auto& [key, value, reason] : each.keys) {
      keys.push_back({{"key", key}, {"value", value}, {"reason", reason}});
    }
    pools.push_back({{"name", each.pool}, {"keys", std::move(keys)}, {"notes", each.notes}});
  }
  return wire::to_line({{"pools", std::move(pools)}, {"notes", notes}});
}

Result<int> run_suggest(const Arguments& arguments) {
  const Client client = TRY(Client::from(arguments));
  const std::optional<std::string> name = arguments.last("POOL");
  if (name && name->find(':') != std::string::npos) {
    return fail(Fault::invalid,
                "limits are for a whole pool; leave out the colon and what follows");
  }
  if (name) TRY(client.query({"status", name}));  // for its refusal, which names the pools
  const Json status = TRY(client.query({"status"}));
  if (!status["supervisor"]["memory_bytes"]) {
    return fail("the supervisor is of an earlier release; run `coppice upgrade`");
  }
  std::vector<Suggestion> pools;
  for (const Json& pool : status["pools"].items()) pools.push_back(suggestion_for(pool));
  const std::vector<std::string> notes = notes_on_totals(pools, status["supervisor"]);
  std::erase_if(pools, [&](const Suggestion& each) { return name && each.pool != *name; });
  return print_text(arguments.has("json") ? suggestions_as_json(pools, notes)
                                          : suggestions_as_toml(pools, notes));
}

}  // namespace

Command suggest_command() {
  return {.summary = "Print the limits that a running pool's history supports, as TOML",
          .details = R"(
Each key comes with its reason. It also says when the pools' limits add up to more
than the host or container has. It changes nothing: copy the keys to your policy.

  coppice suggest web)",
          .operands = {{"POOL", "Only this pool", false}},
          .options = client_options({json_option}),
          .run = run_suggest};
}

}  // namespace coppice::cli
