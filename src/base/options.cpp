#include "base/options.h"

#include <getopt.h>

#include <algorithm>

namespace berth {
namespace {

// What getopt_long returns for the long option at table[0].
constexpr int kFirstLong = 256;

int argument_kind(const Option& entry) {
  if (entry.value.empty()) return no_argument;
  return entry.value.starts_with('[') ? optional_argument : required_argument;
}

const Option* find_option(const Options& table, int code) {
  if (code >= kFirstLong) return &table.at(static_cast<std::size_t>(code - kFirstLong));
  const auto found = std::ranges::find(table, static_cast<char>(code), &Option::letter);
  return code == 0 || found == table.end() ? nullptr : &*found;
}

Failure unknown_option(const Options& table, std::string_view word) {
  const std::string_view given = cut(word, '=').first;
  const std::string_view name = given.substr(std::min(given.size(), given.find_first_not_of('-')));
  std::vector<std::string_view> names;
  std::vector<std::string_view> longer;
  for (const Option& entry : table) {
    names.push_back(entry.name);
    if (entry.name.starts_with(name)) longer.push_back(entry.name);
  }
  const bool ambiguous = given.starts_with("--") && longer.size() > 1;
  std::optional<std::string_view> guess = closest(name, ambiguous ? longer : names);
  if (ambiguous && !guess) guess = longer.front();
  return bad_input("{} option {}", ambiguous ? "ambiguous" : "unknown", quote(given))
      .help(guess ? fmt::format("did you mean --{}?", *guess) : "");
}

std::string letters_of(const Options& table, Operands operands) {
  // With "-", operands come back in place as option 1, whatever POSIXLY_CORRECT says.
  std::string letters = operands == Operands::kEndOptions ? "+:" : "-:";
  for (const Option& entry : table) {
    if (entry.letter == 0) continue;
    letters += entry.letter;
    letters.append(static_cast<std::size_t>(argument_kind(entry)), ':');
  }
  return letters;
}

}  // namespace

std::optional<std::string> Arguments::last(std::string_view name) const {
  std::optional<std::string> value;
  for (const GivenOption& option : options) {
    if (option.name == name) value = option.value;
  }
  return value;
}

Result<Arguments> parse_arguments(const Options& table, Strings arguments, Operands operands) {
  Strings names;
  names.reserve(table.size());
  std::vector<option> longs;
  for (const Option& entry : table) {
    longs.push_back({.name = names.emplace_back(entry.name).c_str(),
                     .has_arg = argument_kind(entry),
                     .val = kFirstLong + static_cast<int>(longs.size())});
  }
  longs.push_back({});
  const std::string letters = letters_of(table, operands);

  arguments.insert(arguments.begin(), "berth");
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  Arguments result;
  optind = 0;  // Makes glibc start afresh.
  for (;;) {
    const auto at = static_cast<std::size_t>(std::max(optind, 1));
    const int code =
        ::getopt_long(static_cast<int>(arguments.size()), argv.data(), letters.c_str(), longs.data(), nullptr);
    if (code == -1) {
      result.after_dashes = at < arguments.size() && arguments[at] == "--";
      break;
    }
    if (code == 1) {
      result.operands.emplace_back(optarg);
      continue;
    }
    const Option* const entry = find_option(table, code == '?' || code == ':' ? optopt : code);
    if (entry == nullptr) return unknown_option(table, arguments[at]);
    if (code == '?') return bad_input("--{} takes no value", entry->name);
    const std::string value = optarg == nullptr ? "" : optarg;
    if (code == ':' || value == "--") return bad_input("--{0} needs a value: --{0} {1}", entry->name, entry->value);
    result.options.push_back({.name = entry->name, .value = value});
  }
  result.operands.insert(result.operands.end(), arguments.begin() + optind, arguments.end());
  return result;
}

std::string describe_options(const Options& table) {
  const auto usage_of = [](const Option& entry) { return fmt::format("--{} {}", entry.name, entry.value); };
  std::size_t width = 20;
  for (const Option& entry : table) width = std::max(width, entry.help.empty() ? 0 : usage_of(entry).size());
  std::string text;
  for (const Option& entry : table) {
    if (entry.help.empty()) continue;
    const std::string letter = entry.letter == 0 ? "" : fmt::format("-{},", entry.letter);
    text += fmt::format("  {:3} {:{}} {}\n", letter, usage_of(entry), width, entry.help);
  }
  return text;
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace berth
