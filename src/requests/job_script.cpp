#include "requests/job_script.h"

#include "formats/flags.h"

namespace berth::requests {
namespace {

constexpr std::string_view kDirective = "#SBATCH";

Result<std::vector<GivenOption>> read_directive(std::string_view text, const Options& table) {
  const formats::DirectiveWords found = split_directive(formats::Excerpt(text, {}));
  if (found.open_quote != 0) return bad_input("the quote {} is never closed", found.open_quote);
  Strings line;
  for (const formats::Excerpt& word : found.words) line.push_back(word.text());
  Arguments arguments = TRY(parse_arguments(table, std::move(line), Operands::kAnywhere));
  if (arguments.operands.empty()) return std::move(arguments.options);
  const std::string& stray = arguments.operands.front();
  const bool typographic = stray.starts_with("–") || stray.starts_with("—") || stray.starts_with("−");
  return bad_input("{} is not an option", quote(stray))
      .help(typographic ? "it starts with a typographic dash; type -- instead"
                        : "put a value with spaces in quotes, and start a comment with #");
}

Result<Strings> read_interpreter(std::string_view text, std::string_view file) {
  if (trim(text).empty()) return bad_input("{} is empty", file);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return bad_input("{} is saved as UTF-16, which no interpreter reads", file).help("save it as UTF-8");
  }
  if (!text.starts_with("#!")) {
    return bad_input("{} is not a script: it does not start with #!", file)
        .help("add a first line such as #!/bin/bash; to run a program, put -- before it");
  }
  const std::string_view first_line = cut(text, '\n').first;
  if (first_line.find('\r') != std::string_view::npos) {
    return bad_input("{} has DOS line breaks (CRLF), which its interpreter would misread", file)
        .help("save it with Unix line breaks, for example with dos2unix");
  }
  const std::string_view line = trim(first_line.substr(2));
  if (line.empty()) return bad_input("{}:1: the #! line names no interpreter", file);
  const std::string_view program = line.substr(0, line.find_first_of(" \t"));
  Strings interpreter{std::string(program)};
  if (const std::string_view option = trim(line.substr(program.size())); !option.empty())
    interpreter.emplace_back(option);
  return interpreter;
}

}  // namespace

Result<JobScript> read_job_script(std::string_view text, std::string_view file, const Options& table) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  JobScript script{.text = text};
  script.interpreter = TRY(read_interpreter(text, file));
  bool past_header = false;
  for (std::size_t number = 1; !text.empty() && script.first_late_directive == 0; ++number) {
    const auto [line, rest] = cut(text, '\n');
    text = rest;
    if (!line.starts_with(kDirective)) {
      past_header = past_header || (!trim(line).empty() && !trim(line).starts_with('#'));
    } else if (past_header) {
      script.first_late_directive = number;
    } else {
      std::vector<GivenOption> options = TRY(
          in_context(fmt::format("{}:{}", file, number), read_directive(trim(line.substr(kDirective.size())), table)));
      for (GivenOption& option : options) script.directives.push_back({.line = number, .option = std::move(option)});
    }
  }
  return script;
}

}  // namespace berth::requests
