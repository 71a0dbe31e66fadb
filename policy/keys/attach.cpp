#include "policy/keys/attach.h"

#include <array>

#include "policy/values.h"

namespace coppice::load {
namespace {

// In the order of AttachSpec::Kind.
constexpr std::array<std::string_view, 4> attach_kinds{"unit", "cgroup", "pid_file", "pid"};

// As systemctl reads it.
Result<std::string> unit_name(const Value& value) {
  const std::string name = TRY(trimmed_text(value));
  if (name.find_first_of("/ ") != std::string::npos) {
    return fail(R"({} is not the name of a unit; write one such as "nginx.service")", quote(name));
  }
  const bool has_kind =
      name.ends_with(".service") || name.ends_with(".scope") || name.ends_with(".slice");
  return has_kind ? name : name + ".service";
}

Result<AttachSpec> read_attach(const Value& value, Reading& reading) {
  constexpr std::string_view forms =
      "write one of { unit = NAME }, { cgroup = PATH }, { pid_file = PATH } and { pid = N }";
  if (!value.is_table() || value.items.size() != 1)
    return fail("this is not one service; {}", forms);
  const Value& what = value.items.front();
  const auto* found = std::ranges::find(attach_kinds, what.key);
  if (found == attach_kinds.end())
    return fail("{} is not a way to find one; {}", quote(what.key), forms);
  const auto kind = static_cast<AttachSpec::Kind>(found - attach_kinds.begin());
  switch (kind) {
    case AttachSpec::Kind::unit: return AttachSpec{kind, TRY(unit_name(what))};
    case AttachSpec::Kind::cgroup:
      return AttachSpec{kind, resolve_path(TRY(trimmed_text(what)), "/")};
    case AttachSpec::Kind::pid_file: return AttachSpec{kind, TRY(file_path().read(what, reading))};
    case AttachSpec::Kind::pid: break;
  }
  return AttachSpec{kind, std::to_string(TRY(integer(1, 1 << 22).read(what, reading)))};
}

Value show_attach(const AttachSpec& attach) {
  Value what = Value::of_text(attach.name);
  if (attach.kind == AttachSpec::Kind::pid) what.kind = Value::Kind::integer;
  return Value{}.add(std::string{attach_kinds.at(static_cast<std::size_t>(attach.kind))}, what);
}

// A name that ends in a dot stands for its whole section.
bool is_listed(std::string_view key, std::string_view list) {
  return std::ranges::any_of(split(list, ' '), [&](std::string_view name) {
    return name.ends_with('.') ? key.starts_with(name) : key == name;
  });
}

}  // namespace

Key<PoolSpec> attach_key() {
  const Type<AttachSpec> type{
      R"({"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false,
          "properties": {"unit": {"type": "string"}, "cgroup": {"type": "string"},
                         "pid_file": {"type": "string"}, "pid": {"type": ["integer", "string"]}}})",
      read_attach, show_attach};
  return pool_key("attach", FIELD(launch.attach), maybe(type),
                  "A service that something else runs: a unit, a cgroup, a pid_file or a pid.");
}

std::string_view why_not_for_attached(std::string_view key) {
  if (is_listed(key, "memory.max memory.pool_max memory.swap_max memory.on_oom")) {
    return "Coppice writes no limit for an attached service; set that where it is started, and "
           "write memory.recycle_at here";
  }
  if (is_listed(key, "cpu.max cpu.pool_max cpu.weight master.cpu_max")) {
    return "Coppice writes no limit for an attached service; set that where it is started, and "
           "write cpu.warn_above here";
  }
  if (is_listed(key, "recycle.handover recycle.surge recycle.canary master.overlap")) {
    return "Coppice starts no replacement in an attached service; remove the key";
  }
  if (is_listed(key, "log.")) {
    return "an attached service's output does not pass through Coppice; remove the key";
  }
  if (is_listed(key,
                "command workers user group directory umask env_file env limits oom_score_adj "
                "stdin ignore_sigpipe listen listen_mode restart success_codes autostart after "
                "essential start. stop.signal stop.scope health.watchdog sandbox.")) {
    return "something else starts and stops an attached service; remove the key, or remove attach";
  }
  return "";
}

}  // namespace coppice::load
