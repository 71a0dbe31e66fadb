#include "supervisor/tools/import/writer.h"

#include <algorithm>
#include <cctype>

#include "supervisor/tools/import/quoting.h"

namespace coppice::imports {
namespace {

bool is_bare_key_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

// A pool that is sound whatever is tried beside it.
constexpr std::string_view trial_pool = "[pool.trial]\ncommand = \"true\"\n";

}  // namespace

Result<> Writer::validate(const std::string& text) const {
  constexpr std::string_view path = "/policy";
  LoadContext trial = context_.load;
  trial.read = [&](const std::string& file) { return file == path ? text : ""; };
  trial.list = [](const std::string&) { return std::vector<std::string>{}; };
  const Result<Policy> policy = load_policy(std::string{path}, trial);
  if (policy) return {};
  const std::string_view first = split(policy.error().message, '\n').front();
  return fail(Fault::invalid, "{}", first.substr(first.find(": ") + 2));
}

Result<> Writer::begin_pool(const Entry& from, std::string_view name, const Argv& command) {
  end_pool();
  std::string base{name.substr(0, 56)};
  std::ranges::replace_if(base, std::not_fn(is_bare_key_letter), '-');
  if (base.empty() || base.starts_with('-')) base.insert(0, "pool");
  if (std::ssize(names_) == max_pools) {
    return from.refuse(
        fmt::format("this makes more than the limit of {} pools; import fewer", max_pools));
  }
  std::string unique = base;
  while (!names_.try_emplace(unique, 1).second) unique = fmt::format("{}-{}", base, ++names_[base]);

  head_ = fmt::format("[pool.{}]\ncommand = {}\n", unique, toml_list(command));
  if (unique != name) warn(from, fmt::format("the pool is named {}", unique));
  const Result<> judged = validate(head_);
  if (judged) return {};
  return from.refuse(judged.error().message);
}

void Writer::set(const Entry& from, std::string_view key, std::string_view value) {
  keys_.push_back({from.with_value(""), fmt::format("{} = {}\n", key, value)});
}

void Writer::set_text(const Entry& from, std::string_view key, std::string_view text) {
  const bool is_number = is_digits(text) && text.size() < 10 && (text == "0" || text[0] != '0');
  const bool is_boolean = text == "true" || text == "false";
  set(from, key, is_number || is_boolean ? std::string{text} : toml_string(text));
}

void Writer::set_path(const Entry& from, std::string_view key, std::string_view path) {
  if (!path.starts_with('/')) {
    warn(from, "this path now starts from the folder of the policy's file; write it in full");
  }
  set(from, key, toml_string(path));
}

void Writer::set_variable(const Entry& from, std::string_view name, std::string_view text) {
  const bool bare = !name.empty() && std::ranges::all_of(name, is_bare_key_letter);
  variables_.push_back({from.with_value(""),
                        fmt::format("env.{} = {}\n", bare ? std::string{name} : toml_string(name),
                                    toml_string(text))});
}

// A key may need an earlier one. A variable needs none, and there may be thousands.
void Writer::drop_refused_lines() {
  std::string sound{trial_pool};
  const auto is_refused = [&](const Line& line) {
    const Result<> judged = validate(sound + line.text);
    if (!judged) warn(line.from, "left out, since " + judged.error().message);
    return !judged;
  };
  std::erase_if(variables_, is_refused);
  for (Line& line : std::exchange(keys_, {})) {
    if (is_refused(line)) continue;
    sound += line.text;
    keys_.push_back(std::move(line));
  }
}

bool Writer::record(const Entry& about, std::string_view message) {
  const std::string warning =
      printable(fmt::format("{}: {}: {}", about.place(), about.key, message));
  if (!warned_.insert(warning).second) return false;
  translation_.warnings.push_back(warning);
  return true;
}

void Writer::warn(const Entry& about, std::string_view message) {
  if (record(about, message)) {
    comments_ += printable(fmt::format("# {}: {}", about.key, message)) + "\n";
  }
}

void Writer::leave_out(const Entry& entry, std::span<const Advice> advice) {
  const auto known = std::ranges::find(advice, entry.key, &Advice::key);
  if (known != advice.end()) return warn(entry, fmt::format("left out; {}", known->instead));
  if (record(entry, "left out; it has no equivalent")) left_out_.insert(printable(entry.key));
}

void Writer::end_pool() {
  const auto pool_text = [&] {
    std::string text = head_;
    for (const Line& each : keys_) text += each.text;
    for (const Line& each : variables_) text += each.text;
    return text;
  };
  if (!head_.empty() && !validate(pool_text())) drop_refused_lines();
  const std::string pool = pool_text();
  head_.clear();
  keys_.clear();
  variables_.clear();

  constexpr std::size_t width = 100;
  std::string line = "# Left out, with no equivalent:";
  for (const std::string& key : left_out_) {
    if (line.size() + key.size() >= width) comments_ += std::exchange(line, "#  ") + "\n";
    line += " " + key;
  }
  if (!std::exchange(left_out_, {}).empty()) comments_ += line + "\n";
  if (pool.empty() && comments_.empty()) return;
  translation_.policy += '\n';
  translation_.policy += pool;
  translation_.policy += std::exchange(comments_, "");
}

Translation Writer::finish() && {
  end_pool();
  if (const Result<> whole = validate(translation_.policy); !whole) {
    translation_.warnings.push_back("the pools do not go together: " + whole.error().message);
  }
  return std::move(translation_);
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') quoted += '\\';
    const bool is_control = static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
    quoted += is_control ? fmt::format("\\u{:04x}", static_cast<int>(byte)) : std::string{byte};
  }
  return quoted + '"';
}

std::string toml_list(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), toml_string);
  return fmt::format("[{}]", join(quoted, ", "));
}

std::string escape_placeholders(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const bool is_field = text.starts_with("{slot}") || text.starts_with("{pool}");
    const std::string_view next = text.substr(0, is_field ? 6 : 1);
    kept += is_field ? fmt::format("{{{}}}", next) : next;
    text.remove_prefix(next.size());
  }
  return kept;
}

}  // namespace coppice::imports
