// The one place where the bytes of a user's file become text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/byte_source.h"
#include "base/result.h"

namespace berth {

enum class ByteOrderMark : std::uint8_t { kNone, kUtf8, kUtf16LittleEndian, kUtf16BigEndian };

constexpr std::string_view kUtf8ByteOrderMark = "\xef\xbb\xbf";

// Reads a file or stream of any size as UTF-8, a piece at a time.
//
// A file says what it is, and nothing is guessed: gzip's magic number makes it compressed, and a byte order mark makes
// it UTF-16. Any other file is passed on unchanged, even where it is not valid UTF-8, because logs hold whatever their
// programs printed. The reader never waits for bytes that it does not need, so it can serve a dialogue over a pipe.
class TextReader {
 public:
  // `name` is for messages.
  TextReader(std::string name, ByteSource source) : name_(std::move(name)), source_(std::move(source)) {}

  // Appends the next piece of text, without the byte order mark, and returns its size, which is 0 only at the end.
  // Text that comes before a damaged place is delivered before the error.
  Result<std::size_t> read_some(std::string& text);

  // These two are known after the first read.
  [[nodiscard]] bool is_compressed() const { return is_compressed_; }
  [[nodiscard]] ByteOrderMark byte_order_mark() const { return byte_order_mark_; }

 private:
  struct CloseConverter {
    void operator()(void* converter) const;
  };

  Result<> read_header();
  Result<bool> read_more();
  Result<bool> starts_with(std::string_view prefix);
  Result<> open_converter(const char* encoding);
  Result<> convert_utf16(std::string& text);

  std::string name_;
  ByteSource source_;
  std::string pending_;  // These bytes have been read, and have not become text yet.
  std::unique_ptr<void, CloseConverter> converter_;
  ByteOrderMark byte_order_mark_ = ByteOrderMark::kNone;
  bool is_compressed_ = false;
  bool has_read_header_ = false;
  bool at_end_ = false;
};

}  // namespace berth
