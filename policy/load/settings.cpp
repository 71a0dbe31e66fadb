// A policy of one pool, from KEY=VALUE settings.
#include "policy/load/draft.h"
#include "policy/syntax/syntax.h"

namespace coppice {
namespace load {
namespace {

Origin origin_named(std::string name, const std::string& folder) {
  return {std::make_shared<const Source>(Source{std::move(name), folder})};
}

// A bare scalar stays as it was typed, since every type reads text, and 1.10 is not 1.1.
Value setting_value(std::string_view text, const Origin& at) {
  if (trim(text).find_first_of("\"'[{") == 0) {
    Result<Value> parsed = parse_toml(fmt::format("value = {}", text), at);
    if (parsed && parsed->items.size() == 1) return std::move(parsed->items.front());
  }
  return {.kind = Value::Kind::text, .text = std::string{text}, .key_at = at, .at = at};
}

// "a.b" and a value become { a = { b = value } }. Only one dot nests: env.a.b names "a.b".
Value as_table(std::string_view key, Value value) {
  const Origin at = value.at;
  const std::size_t dot = key.find('.');
  const auto wrap = [&](std::string_view name, Value inner) {
    return Value{.key_at = at, .at = at}.add(std::string{trim(name)}, std::move(inner));
  };
  if (dot == std::string_view::npos) return wrap(key, std::move(value));
  const std::string_view rest = key.substr(dot + 1);
  if (key.starts_with("start.ready.")) return wrap("start", as_table(rest, std::move(value)));
  return wrap(key.substr(0, dot), wrap(rest, std::move(value)));
}

}  // namespace

void add_settings(PoolDraft& pool, const std::vector<std::string>& settings, Loader& loader) {
  int rank = rank_of_own;
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.find('=');
    const std::string_view key = setting.substr(0, equals);
    // A variable's value may be a secret, which no message should carry.
    const Origin at = origin_named("setting " + quote(key.starts_with("env") ? key : setting),
                                   pool.at.source->folder);
    if (equals == std::string_view::npos) {
      loader.refuse(at, "there is no value; write KEY=VALUE, such as memory.max=512M");
      continue;
    }
    const Value& table = loader.keep(as_table(key, setting_value(setting.substr(equals + 1), at)));
    gather_pool_keys(table, ++rank, pool.settings, loader);
  }
}

}  // namespace load

Result<Policy> load_settings(const Argv& command, const std::vector<std::string>& settings,
                             const std::string& folder, const LoadContext& context) {
  using namespace load;
  Loader loader{context};
  PoolDraft pool{{.name = "main"}, origin_named("the command line", folder)};
  pool.spec.launch.command = command;
  PolicyDraft draft;
  std::vector<std::string> of_pool;
  int rank = rank_of_own;
  for (const std::string& setting : settings) {
    // The other keys of [supervisor] have flags, or mean nothing without a state folder.
    constexpr std::string_view keep_free = "supervisor.keep_free=";
    if (!setting.starts_with(keep_free)) {
      of_pool.push_back(setting);
      continue;
    }
    const Origin at = origin_named("setting " + quote(setting), folder);
    const Value& value = loader.keep(setting_value(setting.substr(keep_free.size()), at));
    draft.supervisor["keep_free"].push_back({&value, ++rank});
  }
  add_settings(pool, of_pool, loader);
  draft.pools.push_back(std::move(pool));
  return resolve_policy(std::move(draft), "", loader);
}

}  // namespace coppice
