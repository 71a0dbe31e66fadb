// The compound kinds of value: environments, resource limits, probes and sandbox names.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "policy/address.h"
#include "policy/load/syntax.h"
#include "policy/load/types.h"
#include "policy/overloaded.h"
#include "policy/values.h"

namespace coppice::load {
namespace {

Result<Environment> read_environment(const Value& table, Reading& reading) {
  if (!table.is_table()) return fail(R"(this is not a table; write {{ NAME = "value" }})");
  Environment env;
  for (const Value& entry : table.items) {
    Result<std::string> text = literal_text(entry);
    if (entry.key.empty() || entry.key.find_first_of(std::string{'=', '\0'}) != std::string::npos) {
      text = fail("{} cannot name a variable; write a name without =", quote(entry.key));
    }
    if (text) env[entry.key] = std::move(*text);
    if (!text) reading.refuse(entry.at, text.error());
  }
  return env;
}

Result<> add_environment_file(Value name, Reading& reading, Environment& env) {
  name.text = TRY(trimmed_text(name));
  const bool may_be_missing = name.text.starts_with('-');
  if (may_be_missing) name.text.erase(0, 1);
  const std::string path = TRY(file_path().read(name, reading));
  const Result<std::string>& text = reading.loader.read(path);
  if (!text && text.error().os_code == ENOENT) {
    if (may_be_missing) return {};
    reading.report(
        Severity::open, name.at,
        fmt::format(R"(there is no {0}; make it, or write "-{0}" if it may be missing)", path));
  } else if (!text) {
    reading.report(Severity::open, name.at, text.error().message);
  } else if (const auto parsed = parse_env_file(*text, start_of_file(path))) {
    for (const auto& [variable, value] : *parsed) env[variable] = value;
  } else {
    reading.loader.refuse(parsed.error());
  }
  return {};
}

struct Resource {
  enum class Unit { count, bytes, seconds, microseconds };
  std::string_view name;
  int number;
  Unit unit = Unit::count;
};

constexpr std::array<Resource, 16> resources{{
    {"as", RLIMIT_AS, Resource::Unit::bytes},
    {"core", RLIMIT_CORE, Resource::Unit::bytes},
    {"cpu", RLIMIT_CPU, Resource::Unit::seconds},
    {"data", RLIMIT_DATA, Resource::Unit::bytes},
    {"fsize", RLIMIT_FSIZE, Resource::Unit::bytes},
    {"locks", RLIMIT_LOCKS},
    {"memlock", RLIMIT_MEMLOCK, Resource::Unit::bytes},
    {"msgqueue", RLIMIT_MSGQUEUE, Resource::Unit::bytes},
    {"nice", RLIMIT_NICE},
    {"nofile", RLIMIT_NOFILE},
    {"nproc", RLIMIT_NPROC},
    {"rss", RLIMIT_RSS, Resource::Unit::bytes},
    {"rtprio", RLIMIT_RTPRIO},
    {"rttime", RLIMIT_RTTIME, Resource::Unit::microseconds},
    {"sigpending", RLIMIT_SIGPENDING},
    {"stack", RLIMIT_STACK, Resource::Unit::bytes},
}};

std::vector<std::string> resource_names() {
  std::vector<std::string> names;
  names.reserve(resources.size());
  for (const Resource& resource : resources) names.emplace_back(resource.name);
  return names;
}

Result<std::uint64_t> read_amount(std::string_view text, Resource::Unit unit) {
  const std::string word = lower_case(trim(text));
  if (word == "unlimited" || word == "infinity") return RLIM_INFINITY;
  switch (unit) {
    case Resource::Unit::bytes: return TRY(parse_size(text));
    case Resource::Unit::seconds: return (TRY(parse_duration(text)) + 1s - 1us) / 1s;
    case Resource::Unit::microseconds: return TRY(parse_duration(text)) / 1us;
    case Resource::Unit::count: break;
  }
  return TRY(parse_integer(text, 0, std::numeric_limits<std::int64_t>::max()));
}

Result<std::pair<int, ResourceLimit>> read_resource_limit(const Value& entry) {
  const auto* resource = std::ranges::find(resources, lower_case(entry.key), &Resource::name);
  if (resource == resources.end()) {
    return fail("{} is not a resource; write {}", quote(entry.key),
                nearest(entry.key, resource_names()).value_or(join(resource_names(), ", ")));
  }
  const std::string text = TRY(trimmed_text(entry));
  const std::size_t colon = text.find(':');
  const ResourceLimit limit{.soft = TRY(read_amount(text.substr(0, colon), resource->unit)),
                            .hard = TRY(read_amount(text.substr(colon + 1), resource->unit))};
  if (limit.soft <= limit.hard) return std::pair{resource->number, limit};
  return fail(R"(the soft limit in {} is above the hard one; write "SOFT:HARD")", quote(text));
}

Result<std::map<int, ResourceLimit>> read_resource_limits(const Value& table, Reading& reading) {
  if (!table.is_table()) return fail("this is not a table; write one such as {{ nofile = 4096 }}");
  std::map<int, ResourceLimit> limits;
  for (const Value& entry : table.items) {
    const auto limit = read_resource_limit(entry);
    if (limit) limits.insert(*limit);
    if (!limit) reading.refuse(entry.at, limit.error());
  }
  return limits;
}

Value show_resource_limits(const std::map<int, ResourceLimit>& limits) {
  const auto show = [](std::uint64_t amount) {
    return amount == RLIM_INFINITY ? Value::of_text("unlimited")
                                   : Value::of_integer(static_cast<long long>(amount));
  };
  Value shown{Value::Kind::table};
  for (const auto& [number, limit] : limits) {
    shown.add(std::string{std::ranges::find(resources, number, &Resource::number)->name},
              Value{}.add("soft", show(limit.soft)).add("hard", show(limit.hard)));
  }
  return shown;
}

constexpr std::array<std::string_view, 3> probe_names{"http", "tcp", "exec"};

Result<Probe> read_probe(Probe::Kind kind, const Value& value, Reading& reading) {
  if (kind == Probe::Kind::exec) {
    Argv command = TRY(argv().read(value, reading));
    if (command.empty()) return fail("the command is empty; write one");
    return Probe{.kind = kind, .command = std::move(command)};
  }
  std::string target = TRY(trimmed_text(value));
  const std::string& folder = value.at.source->folder;
  for (const int slot : {0, reading.pool->workers - 1}) {
    const std::string expanded = expand(target, reading.pool->name, slot);
    if (kind == Probe::Kind::http) {
      TRY(parse_url(expanded));
    } else if (TRY(parse_address(expanded, folder)).is_unix()) {
      target = TRY(parse_address(target, folder)).text();
    }
  }
  return Probe{.kind = kind, .target = std::move(target)};
}

Value show_probe(const Probe& shown) {
  return shown.kind == Probe::Kind::exec ? argv().show(shown.command)
                                         : Value::of_text(shown.target);
}

Result<Readiness> read_readiness(const Value& value, Reading& reading) {
  constexpr std::string_view forms =
      R"(write "notify", a time such as "1s", or one of { http = URL }, { tcp = ADDRESS }, )"
      "{ exec = [...] } and { log = REGEX }";
  if (value.is_table() && value.items.size() == 1) {
    const Value& how = value.items.front();
    if (how.key == "log") return PrintsLine{TRY(pattern().read(how, reading))};
    const auto* name = std::ranges::find(probe_names, how.key);
    if (name == probe_names.end()) return fail("{} is not a test; {}", quote(how.key), forms);
    return TRY(read_probe(static_cast<Probe::Kind>(name - probe_names.begin()), how, reading));
  }
  const std::string word = lower_case(trim(value.text));
  if (word == "notify") return Notifies{};
  if (word.find_first_of("0123456789.+-") != 0) return fail("this is not one test; {}", forms);
  return AliveFor{TRY(duration().read(value, reading))};
}

Value show_readiness(const Readiness& ready) {
  return std::visit(
      Overloaded{
          [](const AliveFor& alive) { return duration().show(alive.time); },
          [](const Notifies&) { return Value::of_text("notify"); },
          [](const PrintsLine& line) { return Value{}.add("log", pattern().show(line.pattern)); },
          [](const Probe& test) {
            const std::string name{probe_names.at(static_cast<std::size_t>(test.kind))};
            return Value{}.add(name, show_probe(test));
          },
      },
      ready);
}

Result<std::string> read_capability(const Value& value, Reading& /*reading*/) {
  return format_capability(TRY(parse_capability(TRY(trimmed_text(value)))));
}

}  // namespace

Type<Environment> environment() {
  return {
      R"({"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}})",
      read_environment, [](const Environment& env) {
        Value shown{Value::Kind::table};
        for (const auto& [name, text] : env) shown.add(name, Value::of_text(text));
        return shown;
      }};
}

Type<Environment> environment_files() {
  return {list_of(file_path()).schema, [](const Value& names, Reading& reading) {
            Environment env;
            for (const Value& name : items_of(names)) {
              const Result<> added = add_environment_file(name, reading, env);
              if (!added) reading.refuse(name.at, added.error());
            }
            return env;
          }};
}

Type<std::map<int, ResourceLimit>> resource_limits() {
  return {fmt::format(R"({{"type": "object", "propertyNames": {{"enum": ["{}"]}},
                          "additionalProperties": {{"type": ["string", "integer"]}}}})",
                      join(resource_names(), R"(", ")")),
          read_resource_limits, show_resource_limits};
}

Type<Readiness> readiness() {
  return {fmt::format(R"({{"anyOf": [{{"const": "notify"}}, {0}, {{"type": "object",
                          "minProperties": 1, "maxProperties": 1, "additionalProperties": false,
                          "properties": {{"http": {1}, "tcp": {1}, "log": {1}, "exec": {2}}}}}]}})",
                      duration().schema, pattern().schema, argv().schema),
          read_readiness, show_readiness};
}

Type<Probe> probe(Probe::Kind kind) {
  return {kind == Probe::Kind::exec ? argv().schema : address().schema,
          [kind](const Value& value, Reading& reading) { return read_probe(kind, value, reading); },
          [kind](const Probe& test) { return test.kind == kind ? show_probe(test) : Value{}; }};
}

Type<std::string> system_call() {
  return {pattern().schema,
          [](const Value& value, Reading& reading) -> Result<std::string> {
            std::string name = lower_case(TRY(trimmed_text(value)));
            if (reading.loader.context.is_system_call(name)) return name;
            return fail(R"({} is no system call or group; write one such as "ptrace" or "@mount")",
                        quote(name));
          },
          Value::of_text};
}

Type<std::string> capability() { return {pattern().schema, read_capability, Value::of_text}; }

}  // namespace coppice::load
