#include "base/text_reader.h"

#include <zlib.h>

#include "support.h"

namespace berth {
namespace {

using namespace std::string_literals;

constexpr std::string_view kSampleText = "größe 訓練 🚀\r\nend";
constexpr std::u16string_view kSampleUnits = u"\ufeffgröße 訓練 🚀\r\nend";

std::string utf16_bytes(std::u16string_view units, ByteOrderMark order = ByteOrderMark::kUtf16LittleEndian) {
  std::string bytes;
  for (const char16_t unit : units) {
    std::string pair = {static_cast<char>(unit & 0xffU), static_cast<char>(unit >> 8U)};
    if (order == ByteOrderMark::kUtf16BigEndian) std::swap(pair[0], pair[1]);
    bytes += pair;
  }
  return bytes;
}

std::string gzipped(std::string bytes) {
  z_stream stream{};
  EXPECT_EQ(deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

struct Reading {
  std::string text;
  std::string error;
};

Reading read_in_pieces(std::string_view bytes, std::size_t piece_size = 4096) {
  TextReader reader("file", [&](std::string& out) -> Result<std::size_t> {
    const std::string_view piece = bytes.substr(0, piece_size);
    bytes.remove_prefix(piece.size());
    out += piece;
    return piece.size();
  });
  Reading reading;
  Result<std::size_t> size = reader.read_some(reading.text);
  while (size.value_or(0) > 0) size = reader.read_some(reading.text);
  if (!size) reading.error = size.error().message;
  return reading;
}

TEST(TextReader, GivesTheSameTextHoweverItWasSavedAndHoweverItArrives) {
  const std::string plain(kSampleText);
  const std::vector<std::pair<const char*, std::string>> savings = {
      {"UTF-8", plain},
      {"UTF-8 with a mark", "\xef\xbb\xbf" + plain},
      {"UTF-16LE", utf16_bytes(kSampleUnits)},
      {"UTF-16BE", utf16_bytes(kSampleUnits, ByteOrderMark::kUtf16BigEndian)},
      {"gzip", gzipped(plain)},
      {"UTF-16 in gzip", gzipped(utf16_bytes(kSampleUnits))},
      {"three gzip files joined", gzipped(plain.substr(0, 3)) + gzipped("") + gzipped(plain.substr(3))},
      {"gzip padded with zeros", gzipped(plain) + std::string(100, '\0')}};
  for (const auto& [saving, bytes] : savings) {
    for (std::size_t piece_size = 1; piece_size <= bytes.size(); ++piece_size) {
      const Reading reading = read_in_pieces(bytes, piece_size);
      EXPECT_EQ(reading.text + reading.error, plain) << saving << " in pieces of " << piece_size;
    }
  }
}

TEST(TextReader, PassesOnAFileWithoutAMarkUnchanged) {
  for (const std::string& bytes : {""s, "\x1f"s, "\xef\xbb"s, "\xff"s, "Z\xfcrich"s, "a\0b\0c\0d\0"s, "\0\0\0log"s}) {
    const Reading reading = read_in_pieces(bytes, 1);
    EXPECT_EQ(reading.text + reading.error, bytes);
  }
}

TEST(TextReader, NoticesGzipThatIsCutShortAtAnyByte) {
  const std::string whole = gzipped(std::string(kSampleText));
  for (std::size_t size = 2; size < whole.size(); ++size) {
    const Reading reading = read_in_pieces(std::string_view(whole).substr(0, size));
    EXPECT_THAT(reading.error, HasSubstr("file is cut short")) << size;
    EXPECT_TRUE(kSampleText.starts_with(reading.text)) << size;
  }
}

TEST(TextReader, NamesTheDamageAfterGivingTheTextBeforeIt) {
  std::string wrong_checksum = gzipped("ok");
  ++wrong_checksum[wrong_checksum.size() - 8];
  const std::string marked = utf16_bytes(u"\ufeffok");
  const std::vector<std::pair<std::string, const char*>> rows = {
      {wrong_checksum, "damaged gzip data: incorrect data check"},
      {gzipped("ok") + "appended", "damaged gzip data: incorrect header check"},
      {marked + "x", "ends in the middle of a UTF-16 character"},
      {marked + "\x3d\xd8", "ends in the middle of a UTF-16 character"},
      {marked + "\x3d\xd8" + utf16_bytes(u"more"), "half of a surrogate pair"},
      {marked + "\x80\xde" + utf16_bytes(u"more"), "half of a surrogate pair"}};
  for (const auto& [bytes, cause] : rows) {
    const Reading reading = read_in_pieces(bytes);
    EXPECT_EQ(reading.text, "ok") << cause;
    EXPECT_THAT(reading.error, HasSubstr(cause));
  }
}

TEST(TextReader, RefusesUtf32ByName) {
  for (const std::string& bytes : {"\xff\xfe\0\0a\0\0\0"s, "\0\0\xfe\xff\0\0\0a"s})
    EXPECT_EQ(read_in_pieces(bytes).error, "file is saved as UTF-32");
}

TEST(TextReader, BoundsWhatASmallFileUnpacksTo) {
  const std::string mebibyte = gzipped(std::string(kMiB, '\n'));
  std::string bytes;
  for (int count = 0; count < 64; ++count) bytes += mebibyte;
  EXPECT_EQ(read_in_pieces(bytes).text.size(), 64 * kMiB);
  const Reading reading = read_in_pieces(bytes + bytes + bytes);
  EXPECT_EQ(reading.error, "file unpacks to more than 250 times its size");
  EXPECT_LT(reading.text.size(), 100 * kMiB);
}

}  // namespace
}  // namespace berth
