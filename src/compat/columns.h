#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::compat {

// The format strings of squeue and sinfo.

struct FieldName {
  char letter = 0;         // For --format.
  std::string_view names;  // For --Format, in lower case.
  std::string_view heading;
};

template <class Row>
struct Field {
  FieldName name;
  std::string (*value)(const Row&);
};

class Layout {
 public:
  // "%.18i %9P %j", in which "%#P" is as wide as it need be. Or with `is_long`, "JobID:.10|,State".
  static Result<Layout> parse(std::string_view format, bool is_long, const std::vector<FieldName>& names);

  // `cell` gives a row's value for the field at a position in `names`.
  [[nodiscard]] std::string render(std::size_t rows, const std::function<std::string(std::size_t, std::size_t)>& cell,
                                   bool with_heading) const;

 private:
  struct Column {
    std::size_t field = 0;
    std::string_view heading;
    std::size_t width = 0;
    bool to_right = false;
    bool fits_itself = false;
    std::string suffix;

    // Takes ".18" from the front of the text.
    void take_width(std::string_view& text);
    [[nodiscard]] std::string fit(std::string_view value) const;
  };

  std::string prefix_;
  std::vector<Column> columns_;
};

template <class Row>
Result<std::string> render_rows(const std::vector<Row>& rows, const std::vector<Field<Row>>& fields,
                                std::string_view format, bool is_long, bool with_heading) {
  std::vector<FieldName> names;
  names.reserve(fields.size());
  for (const Field<Row>& field : fields) names.push_back(field.name);
  const Layout layout = TRY(Layout::parse(format, is_long, names));
  return layout.render(
      rows.size(), [&](std::size_t row, std::size_t field) { return fields[field].value(rows[row]); }, with_heading);
}

// The date that a long listing starts with.
std::string date_line();

}  // namespace berth::compat
