#include "supervisor/cli/arguments.h"

#include <algorithm>
#include <cctype>

namespace coppice::cli {
namespace {

// "-" is standard input, and "-1" is a number for the command to judge.
bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !std::isdigit(static_cast<unsigned char>(word[1]));
}

// True for "--socket" and "-sge", but not for "--socket=PATH" or "-e143".
bool takes_next_word(const Command& command, std::string_view word) {
  const auto has_value = [&](auto key, auto member) {
    const auto option = std::ranges::find(command.options, key, member);
    return option != command.options.end() && !option->value.empty();
  };
  if (word.starts_with("--")) return has_value(word.substr(2), &Option::name);
  for (std::size_t i = 1; i < word.size(); ++i) {
    if (has_value(word[i], &Option::letter)) return i + 1 == word.size();
  }
  return false;
}

struct SortedWords {
  std::vector<std::string> options;
  std::vector<std::string> operands;
};

SortedWords sort_words(const Command& command, std::span<const std::string_view> words) {
  SortedWords sorted;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (*word == "--") {
      ++word;
      break;
    }
    if (!is_option(*word)) {
      if (command.takes_command) break;
      sorted.operands.emplace_back(*word);
    } else if (word->ends_with('=') &&
               takes_next_word(command, word->substr(0, word->size() - 1))) {
      // CLI11 would take the next word as the value of "--socket=".
      sorted.options.emplace_back(word->substr(0, word->size() - 1));
      sorted.options.emplace_back();
    } else {
      sorted.options.emplace_back(*word);
      if (takes_next_word(command, *word) && word + 1 != words.end()) {
        sorted.options.emplace_back(*++word);
      }
    }
  }
  sorted.operands.insert(sorted.operands.end(), word, words.end());
  return sorted;
}

}  // namespace

Result<Arguments> parse_arguments(const Command& command, std::span<const std::string_view> words) {
  SortedWords sorted = sort_words(command, words);
  Arguments arguments;
  // Setting up the option parser would be a good part of the time of `coppice -- true`.
  if (!sorted.options.empty()) arguments = TRY(parse_options(command, std::move(sorted.options)));
  if (arguments.has(help_option.name)) return arguments;

  if (command.takes_command) {
    arguments.command = std::move(sorted.operands);
    return arguments;
  }
  auto word = sorted.operands.begin();
  for (const Operand& operand : command.operands) {
    if (word != sorted.operands.end()) {
      arguments.given[std::string{operand.name}].push_back(std::move(*word++));
    } else if (operand.required) {
      return fail(Fault::invalid, "{} is missing", operand.name);
    }
  }
  if (word != sorted.operands.end()) {
    return fail(Fault::invalid, "\"{}\" is one argument too many", *word);
  }
  return arguments;
}

}  // namespace coppice::cli
