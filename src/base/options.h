// Command-line options, read by getopt_long from tables that also give the help text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth {

struct Option {
  std::string_view name;
  char letter = 0;
  std::string_view value;  // Such as "N". Empty for a flag; in brackets if it may be left out.
  std::string_view help;   // Empty for an option that the help text leaves out.
  // The options of berth 0.2 are generation 0, and each later release gives those that it adds the next number. An
  // abbreviation stands for the oldest options that it fits, so a new option never takes one from a released option.
  std::uint8_t generation = 0;
};
using Options = std::vector<Option>;

struct GivenOption {
  std::string_view name;  // The full name, from the table.
  std::string value;
};

struct Arguments {
  std::vector<GivenOption> options;
  Strings operands;
  bool after_dashes = false;  // "--" stood before the operands.

  [[nodiscard]] bool has(std::string_view name) const { return last(name).has_value(); }
  [[nodiscard]] std::optional<std::string> last(std::string_view name) const;
};

enum class Operands : std::uint8_t {
  kAnywhere,
  kEndOptions,  // The first operand starts a command, whose options are its own.
};

// A long option may be abbreviated. An unknown one is refused with a suggestion.
Result<Arguments> parse_arguments(const Options& table, Strings arguments, Operands operands);

// One line for each option that has help.
std::string describe_options(const Options& table);

Options operator+(Options first, const Options& second);

}  // namespace berth
