// The tables of sacct and sacctmgr: fixed columns under a rule or, with --parsable, cells between bars.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"

namespace berth::compat {

struct RuledColumn {
  std::string_view name;
  int width = 10;  // It is negative for text that starts at the left.
};

// Finds an item of --format, and returns its position and its column. A name may be cut short, and "%20" or "%-20" sets
// the width.
Result<std::pair<std::size_t, RuledColumn>> find_column(std::string_view item, const std::vector<RuledColumn>& known);

std::string heading_lines(const std::vector<RuledColumn>& columns, const Arguments& given);
std::string table_line(const Strings& cells, const std::vector<RuledColumn>& columns, const Arguments& given,
                       bool is_heading = false);

}  // namespace berth::compat
