#include "model/placeholders.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/request.h"

namespace berth {
namespace {

// The parameter whose placeholder starts at that position, or null.
const Parameter* parameter_at(std::string_view text, std::size_t at, const Parameters& parameters) {
  if (text[at] != '{' || (at > 0 && text[at - 1] == '$')) return nullptr;
  const std::string_view rest = text.substr(at + 1, kLongestParameterName + 1);
  const std::size_t end = rest.find_first_of("{}");
  if (end == std::string_view::npos || rest[end] != '}') return nullptr;
  const auto found = std::ranges::find(parameters, rest.substr(0, end), &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

// Follows the quotes of shell code, a character at a time.
class QuoteTracker {
 public:
  [[nodiscard]] bool is_escaping() const { return previous_ == '\\'; }

  void pass(char c) {
    const bool is_escaped = is_escaping();
    const bool follows_dollar = previous_ == '$';
    previous_ = is_escaped || open_.back() == '\'' ? '\0' : c;
    if (is_escaped) return;
    if (c == open_.back() && open_.size() > 1) {
      open_.pop_back();
    } else if (c == '(' && (open_.back() == ')' || follows_dollar)) {
      open_ += ')';
    } else if ((c == '"' || c == '\'') && open_.back() == ')') {
      open_ += c;
    }
  }

  // Code that gives the variable's value at this place, as part of one word.
  [[nodiscard]] std::string reference_to(const std::string& variable) const {
    if (open_.back() == '"') return fmt::format("${{{}}}", variable);
    if (open_.back() == '\'') return fmt::format("'\"${}\"'", variable);
    return fmt::format("\"${}\"", variable);
  }

 private:
  std::string open_ = ")";  // The characters that would close what is open, the innermost last.
  char previous_ = '\0';
};

bool means_itself_to_a_shell(std::string_view value) {
  const auto is_plain = [](char c) { return is_name_character(c) || contains("+-./:@%,", {&c, 1}); };
  return !value.empty() && std::ranges::all_of(value, is_plain);
}

// It stops once the result is longer than `limit`.
std::string replace_placeholders(std::string_view text, const Parameters& parameters, bool is_code, Bytes limit) {
  std::string filled;
  QuoteTracker quotes;
  for (std::size_t at = 0; at < text.size() && filled.size() <= limit; ++at) {
    // In code, a backslash would take the quote off a reference, and so it keeps the braces instead.
    const Parameter* const parameter = quotes.is_escaping() ? nullptr : parameter_at(text, at, parameters);
    if (is_code) quotes.pass(text[at]);
    if (parameter == nullptr) {
      filled += text[at];
      continue;
    }
    const bool is_at_risk = is_code && !means_itself_to_a_shell(parameter->value);
    filled += is_at_risk ? quotes.reference_to(variable_for(parameter->name)) : parameter->value;
    at += parameter->name.size() + 1;
  }
  return filled;
}

// Says of each argument in turn whether it is the code that a shell's -c runs.
class CodeFinder {
 public:
  bool is_code(std::string_view word) {
    if (std::exchange(awaits_value_, false)) return false;
    if (follows_shell_ && word.size() > 1 && (word.starts_with('-') || word.starts_with('+'))) {
      const bool is_letters = !word.starts_with("--");
      has_c_ = has_c_ || (is_letters && contains(word, "c"));
      awaits_value_ = is_letters && contains_any(word, "o O");  // As in "-euo pipefail".
      return false;
    }
    follows_shell_ = is_among(word.substr(word.rfind('/') + 1), "sh ash bash dash ksh zsh");
    return std::exchange(has_c_, false);
  }

 private:
  bool follows_shell_ = false;
  bool has_c_ = false;
  bool awaits_value_ = false;
};

}  // namespace

bool has_placeholder(std::string_view text, std::string_view name) {
  const Parameters one = {{.name = std::string(name)}};
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    if (parameter_at(text, at, one) != nullptr) return true;
  }
  return false;
}

std::string fill_in(std::string_view text, const Parameters& parameters) {
  return replace_placeholders(text, parameters, false, kLongestPath);
}

std::string fill_in_pattern(std::string_view pattern, Parameters parameters) {
  if (!contains(pattern, "{")) return std::string(pattern);
  for (Parameter& parameter : parameters) {
    const std::vector<std::string_view> parts = split(parameter.value, '%');
    parameter.value = join({parts.begin(), parts.end()}, "%%");
  }
  return fill_in(pattern, parameters);
}

Result<Strings> fill_in_command(Strings argv, std::size_t first, const Parameters& parameters) {
  if (parameters.empty()) return argv;
  CodeFinder finder;
  Bytes size = 0;
  for (std::size_t i = first; i < argv.size(); ++i) {
    argv[i] = replace_placeholders(argv[i], parameters, finder.is_code(argv[i]), kLargestCommand);
    size += argv[i].size() + 1;
    if (size > kLargestCommand)
      return fail("with its parameters filled in, the command is longer than {}", format_size(kLargestCommand));
  }
  return argv;
}

}  // namespace berth
