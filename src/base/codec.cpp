#include "base/codec.h"

namespace berth {
namespace {

constexpr std::size_t kLengthSize = 4;

}  // namespace

void Encoder::put(const std::string& value) {
  put_unsigned(value.size());
  bytes_ += value;
}

void Encoder::put_unsigned(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
  bytes_ += static_cast<char>(value);
}

void Encoder::put_signed(std::int64_t value) {
  const std::uint64_t doubled = static_cast<std::uint64_t>(value) << 1U;
  put_unsigned(value < 0 ? ~doubled : doubled);
}

std::size_t Encoder::begin_struct() {
  bytes_.append(kLengthSize, '\0');
  return bytes_.size();
}

void Encoder::end_struct(std::size_t start) {
  const std::size_t length = bytes_.size() - start;
  for (std::size_t i = 0; i < kLengthSize; ++i) bytes_[start - kLengthSize + i] = static_cast<char>(length >> (8 * i));
}

void Decoder::get(std::chrono::seconds& value) {
  // The bound keeps sums of times, and their conversion to milliseconds, from overflowing.
  constexpr std::int64_t kLongest = std::int64_t{1} << 40U;
  const std::int64_t count = get_signed();
  if (count < -kLongest || count > kLongest) ok_ = false;
  value = std::chrono::seconds(count);
}

void Decoder::get(std::chrono::sys_seconds& value) {
  std::chrono::seconds since_epoch{};
  get(since_epoch);
  value = std::chrono::sys_seconds(since_epoch);
}

std::uint64_t Decoder::get_unsigned() {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && ok_ && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  ok_ = false;
  return 0;
}

std::int64_t Decoder::get_signed() {
  const std::uint64_t zigzag = get_unsigned();
  return static_cast<std::int64_t>((zigzag & 1U) != 0 ? ~(zigzag >> 1U) : zigzag >> 1U);
}

std::uint64_t Decoder::get_count() {
  const std::uint64_t count = get_unsigned();
  if (count > items_left_ || count > rest_.size()) {
    ok_ = false;
    return 0;
  }
  items_left_ -= count;
  return count;
}

std::string_view Decoder::take(std::uint64_t size) {
  if (size > rest_.size()) ok_ = false;
  if (!ok_) return {};
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string_view Decoder::enter_struct() {
  const std::size_t length = struct_size(take(kLengthSize)) - kLengthSize;
  const std::string_view members = take(length);
  return std::exchange(rest_, members);
}

std::size_t struct_size(std::string_view bytes) {
  std::size_t size = kLengthSize;
  for (std::size_t i = 0; i < kLengthSize && i < bytes.size(); ++i)
    size += std::size_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return size;
}

}  // namespace berth
