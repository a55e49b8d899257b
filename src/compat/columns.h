#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "sys/buffered_output.h"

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

  // Gives a row's value for the field at a position in `names`.
  using Cells = std::function<std::string(std::size_t)>;

  // If a column is as wide as it need be, the heading and every row must be shown to make_room() before any is printed.
  [[nodiscard]] bool needs_all_rows() const;
  void make_room(const Cells& cells);
  void make_room_for_heading();

  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string line(const Cells& cells) const;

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

// `each_row` is given a function, which it must call with each row in turn. It may be asked to do so twice.
template <class Row>
Result<> print_rows(const std::function<Result<>(const std::function<void(const Row&)>&)>& each_row,
                    const std::vector<Field<Row>>& fields, std::string_view format, bool is_long, bool with_heading,
                    sys::BufferedOutput& output) {
  std::vector<FieldName> names;
  names.reserve(fields.size());
  for (const Field<Row>& field : fields) names.push_back(field.name);
  Layout layout = TRY(Layout::parse(format, is_long, names));
  const auto cells_of = [&](const Row& row) { return [&](std::size_t field) { return fields[field].value(row); }; };
  if (with_heading) layout.make_room_for_heading();
  if (layout.needs_all_rows()) TRY(each_row([&](const Row& row) { layout.make_room(cells_of(row)); }));
  if (with_heading) output.write(layout.heading());
  return each_row([&](const Row& row) { output.write(layout.line(cells_of(row))); });
}

// The date that a long listing starts with.
std::string date_line();

}  // namespace berth::compat
