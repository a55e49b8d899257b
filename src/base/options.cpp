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

// The names that start with `prefix`, among the oldest generation that has any.
std::vector<std::string_view> oldest_names_starting_with(const Options& table, std::string_view prefix) {
  std::uint8_t oldest = UINT8_MAX;
  for (const Option& entry : table) {
    if (entry.name.starts_with(prefix)) oldest = std::min(oldest, entry.generation);
  }
  std::vector<std::string_view> names;
  for (const Option& entry : table) {
    if (entry.name.starts_with(prefix) && entry.generation == oldest) names.push_back(entry.name);
  }
  return names;
}

// A name that getopt_long is told of, and the place in the table of the option that it stands for.
struct LongName {
  std::string text;
  std::size_t index = 0;
};

// Each option's name, and each abbreviation that a newer option would make ambiguous. getopt_long prefers a whole name
// to an abbreviation, so these keep their meaning.
std::vector<LongName> long_names_of(const Options& table) {
  std::vector<LongName> names;
  names.reserve(table.size());
  for (const Option& entry : table) names.push_back({.text = std::string(entry.name), .index = names.size()});
  for (const Option& newer : table) {
    if (newer.generation == 0) continue;
    for (std::size_t length = 1; length < newer.name.size(); ++length) {
      const std::string_view prefix = newer.name.substr(0, length);
      const std::vector<std::string_view> meanings = oldest_names_starting_with(table, prefix);
      if (meanings.size() != 1 || std::ranges::count(names, prefix, &LongName::text) > 0) continue;
      const auto meant = std::ranges::find(table, meanings.front(), &Option::name);
      names.push_back({.text = std::string(prefix), .index = static_cast<std::size_t>(meant - table.begin())});
    }
  }
  return names;
}

Failure unknown_option(const Options& table, std::string_view word) {
  const std::string_view given = cut(word, '=').first;
  const std::string_view name = given.substr(std::min(given.size(), given.find_first_not_of('-')));
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const Option& entry : table) names.push_back(entry.name);
  const std::vector<std::string_view> longer = oldest_names_starting_with(table, name);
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
  const std::vector<LongName> names = long_names_of(table);
  std::vector<option> longs;
  longs.reserve(names.size() + 1);
  for (const LongName& name : names) {
    longs.push_back({.name = name.text.c_str(),
                     .has_arg = argument_kind(table[name.index]),
                     .val = kFirstLong + static_cast<int>(name.index)});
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
