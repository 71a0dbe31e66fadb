#include "supervisor/tools/import/ini.h"

#include <algorithm>

#include "policy/keys/loader.h"
#include "policy/syntax/syntax.h"

namespace coppice::imports {
namespace {

bool is_ini_comment(std::string_view line) { return trim(line).find_first_of("#;") == 0; }

std::string_view without_inline_comment(std::string_view line) {
  std::size_t end = line.size();
  for (const char* mark : {" ;", "\t;", " #", "\t#"}) end = std::min(end, line.find(mark));
  return line.substr(0, end);
}

// As Python's configparser: a line that is indented further than its key continues the value.
Result<IniFile> read_supervisord_ini(std::string_view text, Entry place) {
  std::vector<Section> sections;
  std::size_t key_indent = 0;
  std::size_t blank_lines = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++place.line;
    if (trim(raw).empty()) ++blank_lines;
    if (trim(raw).empty() || is_ini_comment(raw)) continue;
    const std::string_view line = trim(without_inline_comment(raw));
    const std::size_t breaks = 1 + std::exchange(blank_lines, 0);
    const std::size_t indent = raw.find_first_not_of(" \t");
    if (!sections.empty() && !sections.back().entries.empty() && indent > key_indent) {
      sections.back().entries.back().value.append(breaks, '\n').append(line);
      continue;
    }
    key_indent = indent;
    if (const std::size_t end = line.rfind(']'); line.starts_with('[') && end != line.npos) {
      sections.push_back({{std::string{line.substr(1, end - 1)}, "", place.file, place.line}});
      continue;
    }
    const std::size_t equals = line.find_first_of("=:");
    if (equals == line.npos || equals == 0 || sections.empty()) {
      return place.refuse("this is not a setting; write key=value under a [section]");
    }
    sections.back().entries.push_back({lower_case(trim(line.substr(0, equals))),
                                       std::string{trim(line.substr(equals + 1))}, place.file,
                                       place.line});
  }
  return IniFile{std::move(sections)};
}

Result<> add_unit_line(std::string_view line, Entry entry, IniFile& file) {
  if (line.empty()) return {};
  if (line.starts_with('[')) {
    if (!line.ends_with(']')) return entry.refuse("this heading does not end with ]; end it there");
    entry.key = line.substr(1, line.size() - 2);
    file.sections.push_back({std::move(entry)});
    return {};
  }
  const std::size_t equals = line.find('=');
  entry.key = trim(line.substr(0, equals));
  if (equals == line.npos || equals == 0 || file.sections.empty()) {
    entry.key = excerpt(entry.key, 20);
    file.strays.push_back(std::move(entry));
    return {};
  }
  entry.value = trim(line.substr(equals + 1));
  file.sections.back().entries.push_back(std::move(entry));
  return {};
}

// A backslash that is last on its line, and is not itself escaped, joins the next to it.
Result<IniFile> read_systemd_ini(std::string_view text, Entry place) {
  IniFile file;
  std::string joined;
  int number = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++number;
    if (is_ini_comment(raw)) continue;
    if (joined.empty()) place.line = number;
    joined += raw;
    if ((raw.size() - (raw.find_last_not_of('\\') + 1)) % 2 == 1) {
      joined.back() = ' ';
      continue;
    }
    TRY(add_unit_line(trim(joined), place, file));
    joined.clear();
  }
  TRY(add_unit_line(trim(joined), place, file));
  return file;
}

}  // namespace

std::string Entry::place() const { return line == 0 ? file : fmt::format("{}:{}", file, line); }

Failure Entry::refuse(std::string_view why) const {
  return fail(Fault::invalid, "{}",
              printable(fmt::format("{}{}: {}", place(), line == 0 ? "" : ":1", why)));
}

const Entry* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(entries.rbegin(), entries.rend(), key, &Entry::key);
  return found == entries.rend() ? nullptr : &*found;
}

Result<IniFile> read_ini(const std::string& path, Dialect dialect, const LoadContext& context) {
  const Result<std::string> bytes = context.read(path);
  if (!bytes) return fail(Fault::invalid, "{}", printable(bytes.error().message));
  const std::string text = TRY(load::plain_text(*bytes, load::start_of_file(path)));
  const auto read = dialect == Dialect::systemd ? read_systemd_ini : read_supervisord_ini;
  return read(text, {.file = path});
}

}  // namespace coppice::imports
