#include "model/sweep.h"

#include <algorithm>
#include <map>
#include <utility>

#include "model/array.h"
#include "model/placeholders.h"

namespace berth {
namespace {

Result<> check_names(const Strings& names) {
  if (names.size() > kMostParameters)
    return fail("the sweep has {} parameters, and the limit is {}", names.size(), kMostParameters);
  std::map<std::string, std::string_view> by_variable;
  for (const std::string& name : names) {
    if (name.empty() || name.size() > kLongestParameterName || contains_any(name, "{ }") || printable(name) != name)
      return bad_input("{} cannot be the name of a parameter", quote(name))
          .help(fmt::format("a name has 1 to {} bytes, and no braces or control characters", kLongestParameterName));
    const auto [earlier, is_new] = by_variable.emplace(variable_for(name), name);
    if (is_new) continue;
    if (earlier->second == name) return bad_input("the parameter {} is given twice", quote(name));
    return bad_input("the parameters {} and {} would both be in {}", quote(earlier->second), quote(name),
                     earlier->first)
        .help("rename one of them");
  }
  return {};
}

Result<> check_cells(const Sweep::Table& table) {
  std::size_t count = 0;
  for (std::string_view rest = table.cells; !rest.empty(); ++count) {
    const std::size_t size = rest.find('\0');
    if (size == std::string_view::npos) return bad_input("a table of the sweep is cut short");
    if (size > kLongestValue)
      return fail("{} is {} bytes long, and the limit is {}", quote(rest.substr(0, size)), size,
                  format_size(kLongestValue));
    rest.remove_prefix(size + 1);
  }
  if (count == 0 || count % table.width() != 0) return bad_input("a table of the sweep is cut short");
  return {};
}

}  // namespace

void Sweep::Table::add_cell(std::string_view value) {
  cells += value;
  cells += '\0';
}

std::size_t Sweep::Table::row_count() const {
  return static_cast<std::size_t>(std::ranges::count(cells, '\0')) / width();
}

bool Sweep::has_lines() const {
  return std::ranges::any_of(tables, [](const Table& table) { return table.names.empty(); });
}

Strings Sweep::names() const {
  Strings all;
  for (const Table& table : tables) append(all, table.names);
  return all;
}

std::uint32_t Sweep::task_count() const {
  std::uint64_t count = 1;
  for (const Table& table : tables) count = std::min<std::uint64_t>(count * table.row_count(), UINT32_MAX);
  return static_cast<std::uint32_t>(count);
}

Result<> validate(const Sweep& sweep) {
  if (sweep.empty()) return {};
  TRY(check_names(sweep.names()));
  if (std::ranges::count_if(sweep.tables, [](const Sweep::Table& table) { return table.names.empty(); }) > 1)
    return bad_input("a sweep can have only one list of commands");
  Bytes size = 0;
  for (const Sweep::Table& table : sweep.tables) {
    TRY(check_cells(table));
    size += table.cells.size();
  }
  const std::string advice = "split it into several sweeps";
  if (size > kLargestSweep)
    return fail("the sweep has {} of text, and the limit is {}", format_size(size), format_size(kLargestSweep))
        .help(advice);
  if (const std::uint32_t count = sweep.task_count(); count > kMostArrayTasks)
    return fail("the sweep has {}{} tasks, and the limit is {}", count == UINT32_MAX ? "over " : "", count,
                kMostArrayTasks)
        .help(advice);
  return {};
}

std::string variable_for(std::string_view parameter) {
  std::string variable = "BERTH_PARAM_";
  for (const char c : parameter) {
    if (!is_ascii({&c, 1})) {
      variable += fmt::format("{:02X}", static_cast<unsigned char>(c));
    } else {
      variable += is_name_character(c) ? c : '_';
    }
  }
  return variable;
}

SweepTasks::SweepTasks(Sweep sweep) : sweep_(std::move(sweep)), layouts_(sweep_.tables.size()) {
  for (std::size_t table = layouts_.size(); table-- > 0;) {
    const std::string& cells = sweep_.tables[table].cells;
    Layout& layout = layouts_[table];
    for (std::size_t start = 0; start < cells.size(); start = cells.find('\0', start) + 1)
      layout.starts.push_back(static_cast<std::uint32_t>(start));
    layout.tasks_per_row = count_;
    count_ *= static_cast<std::uint32_t>(layout.starts.size() / sweep_.tables[table].width());
  }
}

Bytes SweepTasks::size() const {
  Bytes size = 0;
  for (const Sweep::Table& table : sweep_.tables) size += table.cells.size();
  for (const Layout& layout : layouts_) size += layout.starts.size() * sizeof(std::uint32_t);
  return size;
}

std::string_view SweepTasks::cell(std::size_t table, std::uint32_t index, std::size_t column) const {
  const Layout& layout = layouts_[table];
  const std::size_t width = sweep_.tables[table].width();
  const std::size_t row = (index - 1) / layout.tasks_per_row % (layout.starts.size() / width);
  return cut(std::string_view(sweep_.tables[table].cells).substr(layout.starts[(row * width) + column]), '\0').first;
}

Parameters SweepTasks::parameters_of(std::uint32_t index) const {
  Parameters parameters;
  for (std::size_t table = 0; table < layouts_.size(); ++table) {
    const Strings& names = sweep_.tables[table].names;
    for (std::size_t column = 0; column < names.size(); ++column)
      parameters.push_back({.name = names[column], .value = std::string(cell(table, index, column))});
  }
  return parameters;
}

Result<Strings> SweepTasks::command_of(std::uint32_t index, Strings argv, std::size_t first) const {
  for (std::size_t table = 0; table < layouts_.size(); ++table) {
    if (sweep_.tables[table].names.empty()) argv.emplace_back(cell(table, index, 0));
  }
  return fill_in_command(std::move(argv), first, parameters_of(index));
}

}  // namespace berth
