#include "requests/option_table.h"

#include <algorithm>

#include "formats/slurm/commands.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

std::vector<OptionRow> join_rows() {
  std::vector<OptionRow> table;
  for (const std::span<const OptionRow> rows : {resource_rows(), job_rows(), slurm_rows()})
    table.insert(table.end(), rows.begin(), rows.end());
  return table;
}

// The options of the Slurm command that `command` stands in for. berth's own commands have none.
Options slurms_options_of(Command command) {
  if (command == Command::kSrun) return formats::slurm::srun_options();
  if (kSbatchAndSalloc.has(command)) return formats::slurm::sbatch_options();
  return {};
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
      options.push_back(row.option);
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

}  // namespace berth::requests
