#include "supervisor/cli/catalog.h"

#include <algorithm>
#include <array>

#include "supervisor/base/text.h"

// Each command is declared by a `Command NAME_command()` beside the code that runs it.
#define COMMAND(name, topic)                        \
  CatalogEntry {                                    \
    #name, Topic::topic, [] {                       \
      extern Command name##_command(); /* NOLINT */ \
      return name##_command();                      \
    }                                               \
  }

namespace coppice::cli {

Command CatalogEntry::declare() const {
  Command command = unnamed();
  command.name = name;
  return command;
}

std::span<const CatalogEntry> command_catalog() {
  // clang-format off
  static constexpr std::array entries{
      COMMAND(run, supervise),
      COMMAND(wrap, supervise),
      COMMAND(watch, supervise),
      COMMAND(measure, supervise),

      COMMAND(status, observe),
      COMMAND(top, observe),
      COMMAND(explain, observe),
      COMMAND(diagnose, observe),
      COMMAND(events, observe),
      COMMAND(logs, observe),
      COMMAND(history, observe),
      COMMAND(report, observe),
      COMMAND(metrics, observe),
      COMMAND(wait, observe),

      COMMAND(start, control),
      COMMAND(stop, control),
      COMMAND(restart, control),
      COMMAND(recycle, control),
      COMMAND(scale, control),
      COMMAND(signal, control),
      COMMAND(capture, control),
      COMMAND(reload, control),
      COMMAND(upgrade, control),
      COMMAND(shutdown, control),

      COMMAND(doctor, prepare),
      COMMAND(check, prepare),
      COMMAND(suggest, prepare),
      COMMAND(replay, prepare),
      COMMAND(profiles, prepare),
      COMMAND(import, prepare),
      COMMAND(schema, prepare),

      COMMAND(help, shell),
      COMMAND(complete, hidden),
      COMMAND(manual, hidden),
      COMMAND(reader, hidden),
      COMMAND(tracer, hidden),
      COMMAND(vet, hidden),
  };
  // clang-format on
  return entries;
}

const CatalogEntry* find_command(std::string_view name) {
  const auto entries = command_catalog();
  const auto found = std::ranges::find(entries, name, &CatalogEntry::name);
  return found == entries.end() ? nullptr : &*found;
}

Result<Command> declare_command(std::string_view name) {
  if (const CatalogEntry* entry = find_command(name)) return entry->declare();
  std::vector<std::string> names;
  for (const CatalogEntry& entry : command_catalog()) {
    if (entry.topic != Topic::hidden) names.emplace_back(entry.name);
  }
  if (const auto meant = nearest(name, names)) {
    return fail(Fault::invalid, "there is no command \"{}\"; did you mean \"{}\"?", name, *meant);
  }
  return fail(Fault::invalid,
              "there is no command \"{0}\"; see `coppice --help`, or write `coppice -- {0}` to "
              "run a program of that name",
              name);
}

}  // namespace coppice::cli

#undef COMMAND
