#include "base/text_reader.h"

#include <iconv.h>

#include <cerrno>
#include <optional>

#include "base/gzip.h"
#include "base/text.h"

namespace berth {
namespace {

constexpr std::size_t kSurrogatePairSize = 4;

// Returns the character that the first two units of UTF-16 stand for, if they are a surrogate pair.
std::optional<char32_t> join_surrogates(std::string_view bytes, ByteOrderMark order) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    if (order == ByteOrderMark::kUtf16BigEndian) return (first << 8U) | second;
    return (second << 8U) | first;
  };
  const char32_t high = unit_at(0) - 0xd800;
  const char32_t low = unit_at(2) - 0xdc00;
  if (high >= 0x400 || low >= 0x400) return std::nullopt;
  return 0x10000 + (high << 10U) + low;
}

}  // namespace

void TextReader::CloseConverter::operator()(void* converter) const { ::iconv_close(converter); }

Result<std::size_t> TextReader::read_some(std::string& text) {
  if (!std::exchange(has_read_header_, true)) TRY(read_header());
  const std::size_t size_before = text.size();
  do {
    if (converter_) {
      const Result<> converted = convert_utf16(text);
      // The next call starts at the damaged place, and reports it then.
      if (!converted && text.size() == size_before) return Failure(converted.error());
    } else {
      text += pending_;
      pending_.clear();
    }
  } while (text.size() == size_before && TRY(read_more()));
  if (at_end_ && text.size() == size_before && !pending_.empty())
    return bad_input("{} is cut short: it ends in the middle of a UTF-16 character", name_);
  return text.size() - size_before;
}

Result<> TextReader::read_header() {
  using namespace std::string_view_literals;
  is_compressed_ = TRY(starts_with(kGzipMagic));
  if (is_compressed_) source_ = gunzip(name_, std::exchange(pending_, {}), std::move(source_));

  if (TRY(starts_with("\xff\xfe\0\0"sv)) || TRY(starts_with("\0\0\xfe\xff"sv)))
    return bad_input("{} is saved as UTF-32", name_).help("save it as UTF-8");
  if (TRY(starts_with(kUtf8ByteOrderMark))) {
    byte_order_mark_ = ByteOrderMark::kUtf8;
    pending_.erase(0, kUtf8ByteOrderMark.size());
  } else if (TRY(starts_with("\xff\xfe"))) {
    byte_order_mark_ = ByteOrderMark::kUtf16LittleEndian;
    pending_.erase(0, 2);
    return open_converter("UCS-2LE");
  } else if (TRY(starts_with("\xfe\xff"))) {
    byte_order_mark_ = ByteOrderMark::kUtf16BigEndian;
    pending_.erase(0, 2);
    return open_converter("UCS-2BE");
  }
  return {};
}

// Returns false at the end. A terminal would wait for more input if it were read again after that.
Result<bool> TextReader::read_more() {
  if (!at_end_) at_end_ = TRY(source_(pending_)) == 0;
  return !at_end_;
}

// Reads only for as long as the answer is open.
Result<bool> TextReader::starts_with(std::string_view prefix) {
  while (pending_.size() < prefix.size() && prefix.starts_with(pending_)) {
    if (!TRY(read_more())) break;
  }
  return pending_.starts_with(prefix);
}

// glibc has UCS-2 built in, while its UTF-16 is a module that slim containers leave out. The two differ only in the
// surrogate pairs, which convert_utf16() therefore joins itself.
Result<> TextReader::open_converter(const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    return bad_input("{} is saved as UTF-16, which this system's iconv cannot read", name_).help("save it as UTF-8");
  converter_.reset(converter);
  return {};
}

// Converts the pending bytes, and leaves those of a character that is not complete yet.
Result<> TextReader::convert_utf16(std::string& text) {
  // Two bytes of UTF-16 become at most three of UTF-8.
  std::string buffer(pending_.size() / 2 * 3, '\0');
  char* input = pending_.data();
  std::size_t input_left = pending_.size();
  bool is_valid = true;
  while (is_valid && input_left >= 2) {
    char* output = buffer.data();
    std::size_t output_left = buffer.size();
    ::iconv(converter_.get(), &input, &input_left, &output, &output_left);
    text.append(buffer.data(), output);
    // iconv stops only at the end of the input, or at a surrogate.
    if (input_left < kSurrogatePairSize) break;
    const std::optional<char32_t> joined = join_surrogates({input, input_left}, byte_order_mark_);
    is_valid = joined.has_value();
    if (joined) {
      text += to_utf8(*joined);
      input += kSurrogatePairSize;
      input_left -= kSurrogatePairSize;
    }
  }
  pending_.erase(0, pending_.size() - input_left);
  if (!is_valid) return bad_input("{} is damaged: its UTF-16 has half of a surrogate pair", name_);
  return {};
}

}  // namespace berth
