// The options of another program's command line or directive, with their places. Unlike parse_arguments, it reads on
// past a mistake.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "formats/source.h"

namespace berth::formats {

struct Flag {
  enum class Flaw : std::uint8_t { kNone, kUnknown, kAmbiguous, kNoValue, kNeedlessValue, kStray };
  std::string name;  // The full name if it is known; else as written, without dashes.
  Excerpt value;
  Span span;  // Of the option and its value.
  Flaw flaw = Flaw::kNone;
  std::string written;  // The whole first word.
};
using Flags = std::vector<Flag>;

// The last of those that are among `names` and have no flaw, or null.
const Flag* find_flag(const Flags& flags, std::string_view names);

// From "name", "name=" with a value, "name?" with one that may be left out, and "name/n=" with a letter.
Options options_from(std::string_view list);

enum class FlagStyle : std::uint8_t {
  kGetopt,  // Letters can be joined, and long names abbreviated.
  kPython,  // "_" is "-", and an unknown option takes the next word if that is a number.
  kWords,   // A long name may have one dash.
};

// Takes flags from the front of `words`, up to the first operand.
Flags take_flags(std::span<const Excerpt>& words, const Options& table, FlagStyle style);
// An operand becomes a stray flag.
Flags read_flags(std::span<const Excerpt> words, const Options& table, FlagStyle style);

struct DirectiveWords {
  std::vector<Excerpt> words;
  char open_quote = 0;  // One that is never closed.
};
// As sbatch splits a line: quotes group, a backslash protects the next character, and a bare "#" starts a comment.
DirectiveWords split_directive(const Excerpt& text);

}  // namespace berth::formats
