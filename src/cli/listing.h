// Printing a listing of any length, an item at a time.
#pragma once

#include <string_view>
#include <utility>

#include "base/result.h"
#include "base/table.h"
#include "sys/buffered_output.h"

namespace berth::cli {

// It prints an array with one item on each line.
class JsonListing {
 public:
  void add(std::string_view item);
  Result<> finish();

 private:
  sys::BufferedOutput output_;
  bool is_empty_ = true;
};

// A long table is printed in parts. A column is then as wide as its widest field so far.
class TableListing {
 public:
  explicit TableListing(Table table) : table_(std::move(table)) {}

  // The table to add the next row to.
  Table& table();
  Result<> finish();

 private:
  Table table_;
  sys::BufferedOutput output_;
};

}  // namespace berth::cli
