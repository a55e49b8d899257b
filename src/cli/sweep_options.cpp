#include "cli/sweep_options.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "formats/source.h"
#include "model/array.h"
#include "model/placeholders.h"
#include "requests/sweep_sources.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<Sweep::Table> table_for(const GivenOption& option) {
  if (option.name == "param") return requests::table_of_list(option.value);
  // UTF-16 takes two bytes for a letter.
  constexpr Bytes kLargestFile = 2 * kLargestSweep;
  const bool is_piped = option.value == "-";
  const std::string name = is_piped ? "standard input" : option.value;
  const std::string bytes =
      TRY(as_input(is_piped ? sys::read_all(STDIN_FILENO, name, kLargestFile) : sys::read_file(name, kLargestFile)));
  if (option.name == "param-file" && (bytes.starts_with("PK\3\4") || bytes.starts_with("\xd0\xcf\x11\xe0")))
    return bad_input("{} is a spreadsheet's own file", name).help("save it as CSV");
  const formats::Source source = TRY(formats::decode_source(name, bytes));
  return option.name == "commands" ? requests::table_of_lines(source) : requests::table_of_csv(source);
}

}  // namespace

Options sweep_options() {
  return {{"param", 0, "NAME=A,B", "a task for each value, in place of {NAME}; several lists multiply", 1},
          {"param-file", 0, "CSV", "a task for each row; the first row names the parameters", 1},
          {"commands", 0, "FILE", "a task for each line of shell", 1}};
}

Result<Sweep> read_sweep(const Arguments& arguments) {
  Sweep sweep;
  for (const GivenOption& option : arguments.options) {
    if (is_among(option.name, "param param-file commands"))
      sweep.tables.push_back(TRY(in_context(fmt::format("--{}", option.name), table_for(option))));
  }
  TRY(validate(sweep));
  return sweep;
}

Result<GivenOption> array_option_for(const Sweep& sweep, const Arguments& arguments) {
  const std::uint32_t count = sweep.task_count();
  std::string value = arguments.last("array").value_or("");
  if (value.empty() || value.starts_with('%')) value = fmt::format("1-{}{}", count, value);
  const Array array = TRY(in_context("--array", parse_array(value)));
  if (std::ranges::any_of(array.ranges,
                          [&](const IndexRange& range) { return range.first == 0 || range.last > count; }))
    return bad_input("--array: the sweep's tasks are 1-{}, and {} is not among those", count,
                     quote(to_string(array.ranges)))
        .help("to run four at a time, write only --array %4");
  return GivenOption{.name = "array", .value = std::move(value)};
}

// People's lines use bash's additions, and sh would run some of them, such as &>, as something else.
Strings shell_for_lines() { return {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c"}; }

void tell_of_unused_parameters(const Request& request, const Work& work) {
  std::vector<std::string_view> texts = {work.script, request.folder, request.streams.input};
  texts.insert(texts.end(), work.argv.begin(), work.argv.end());
  for (const Sweep::Table& table : work.sweep.tables) {
    if (table.names.empty()) texts.emplace_back(table.cells);
  }
  Strings unused;
  for (const std::string& name : work.sweep.names()) {
    // A script's own text is not filled in.
    const auto uses_it = [&](std::string_view text) {
      return contains(text, variable_for(name)) || (text.data() != work.script.data() && has_placeholder(text, name));
    };
    if (std::ranges::none_of(texts, uses_it)) unused.push_back(name);
  }
  if (unused.empty()) return;
  sys::tell({.message = fmt::format("the command does not mention {}", shorten(join(unused, ", "), 200)),
             .help = fmt::format("write {{{}}} in an argument, or have the program read ${}", unused.front(),
                                 variable_for(unused.front()))});
}

}  // namespace berth::cli
