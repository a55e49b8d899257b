#include "requests/option_table.h"

#include <algorithm>

#include "formats/slurm/commands.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

std::vector<OptionRow> join_rows() {
  std::vector<OptionRow> table;
  for (const std::span<const OptionRow> rows : {resource_rows(), job_rows(), notice_rows(), slurm_rows()})
    table.insert(table.end(), rows.begin(), rows.end());
  return table;
}

// The options of the Slurm command that `command` stands in for. berth's own commands have none.
Options slurms_options_of(Command command) {
  if (command == Command::kSrun) return formats::slurm::srun_options();
  if (kSbatchAndSalloc.has(command)) return formats::slurm::sbatch_options();
  return {};
}

// A row that names only its option takes the letter and the value from sbatch.
Option spelling_of(const OptionRow& row) {
  if (!row.is_spelt_by_sbatch) return row.option;
  Option option = *std::ranges::find(formats::slurm::sbatch_options(), row.option.name, &Option::name);
  option.generation = row.option.generation;
  return option;
}

}  // namespace

const std::vector<OptionRow>& option_table() {
  static const std::vector<OptionRow> table = join_rows();
  return table;
}

const OptionRow* find_row(std::string_view name) {
  for (const OptionRow& row : option_table()) {
    if (row.option.name == name) return &row;
  }
  return nullptr;
}

bool states(const std::vector<GivenOption>& options, Subject subject) {
  return std::ranges::any_of(options, [&](const GivenOption& option) {
    const OptionRow* const row = find_row(option.name);
    return row != nullptr && row->subject == subject;
  });
}

Options options_of(Command command) {
  const Options slurms = slurms_options_of(command);
  Options options = slurms;
  for (const OptionRow& row : option_table()) {
    if (row.taken_by.has(command) && std::ranges::find(slurms, row.option.name, &Option::name) == slurms.end())
      options.push_back(spelling_of(row));
  }
  return options;
}

Result<Strings> translate(const Request& request, Dialect dialect, Section section) {
  Strings translation;
  for (const OptionRow& row : option_table()) {
    const Support& support = row.support_in(dialect);
    if (support.section != section) continue;
    if (support.kind == Support::Kind::kRefusedIfUsed && support.is_used(request)) return fail("{}", support.text);
    if (support.kind == Support::Kind::kTranslated) append(translation, TRY(support.translation(request)));
  }
  return translation;
}

std::vector<GivenOption> personal_defaults(const Strings& environment) {
  std::vector<GivenOption> options;
  for (const std::string& variable : environment) {
    const auto [name, value] = cut(variable, '=');
    if (name == "BERTH_NOTIFY") options.push_back({.name = "notify", .value = std::string(value)});
    if (name == "BERTH_NOTIFY_ON" && !value.empty())
      options.push_back({.name = "notify-on", .value = std::string(value)});
  }
  return options;
}

bool is_left_to(const GivenOption& option, Command command) {
  const OptionRow* const row = find_row(option.name);
  return row != nullptr && row->left_to.has(command);
}

}  // namespace berth::requests
