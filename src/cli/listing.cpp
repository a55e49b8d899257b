#include "cli/listing.h"

#include "cli/verb.h"

namespace berth::cli {

void JsonListing::add(std::string_view item) {
  output_.write(std::exchange(is_empty_, false) ? "[\n" : ",\n");
  output_.write(item);
}

Result<> JsonListing::finish() {
  output_.write(is_empty_ ? "[]\n" : "\n]\n");
  return output_.finish();
}

Table& TableListing::table() {
  constexpr std::size_t kRowsInAPart = 10'000;
  if (table_.row_count() >= kRowsInAPart) output_.write(table_.take_lines(colour_wanted()));
  return table_;
}

Result<> TableListing::finish() {
  output_.write(table_.take_lines(colour_wanted()));
  return output_.finish();
}

}  // namespace berth::cli
