// A table as spreadsheets save it.
#pragma once

#include <cstddef>
#include <functional>

#include "base/result.h"
#include "base/text.h"
#include "formats/source.h"

namespace berth::formats {

// Gives each row with the number of the line that it ends on. Cells may be separated by commas, semicolons or tabs,
// whichever the first row has first, or by what a first line such as "sep=;" names. Spaces around a cell that is not in
// quotes are dropped, and so are rows whose cells are all empty.
Result<> read_csv(const Source& source, const std::function<Result<>(Strings cells, std::size_t line)>& each_row);

}  // namespace berth::formats
