#include "sys/lines.h"

#include "support.h"

namespace berth {
namespace {

// An error takes the place of the last line.
Strings lines_of(std::string_view bytes) {
  const Scratch scratch;
  scratch.write("/file", bytes);
  sys::LineReader reader = must(sys::LineReader::open(scratch.path() + "/file"));
  Strings lines;
  while (true) {
    const Result<std::optional<std::string_view>> next = reader.next();
    if (!next) lines.push_back(next.error().message);
    const std::optional<std::string_view> line = next.value_or(std::nullopt);
    if (!line) return lines;
    lines.emplace_back(*line);
  }
}

TEST(LineReader, TakesEveryKindOfLineEnding) {
  EXPECT_THAT(lines_of(""), IsEmpty());
  EXPECT_THAT(lines_of("a\r\n"), ElementsAre("a"));
  EXPECT_THAT(lines_of("a\nb\r\nc\rd\r\r\n\ne"), ElementsAre("a", "b", "c", "d", "", "", "e"));
}

TEST(LineReader, DropsTheMarkOfEachFileThatWasJoined) {
  EXPECT_THAT(lines_of("\ufeffone\n\ufefftwo\n"), ElementsAre("one", "two"));
}

TEST(LineReader, RefusesAnEndlessLine) {
  EXPECT_THAT(lines_of("a\n" + std::string(2 * kMiB, 'b')), ElementsAre("a", HasSubstr("a line of more than 1M")));
}

TEST(LineReader, NeverGivesALineThatWasCutShort) {
  using namespace std::string_view_literals;
  EXPECT_THAT(lines_of("\xff\xfex\0\n\0y\0z"sv), ElementsAre("x", HasSubstr("cut short")));
}

// Grid Engine polls its load sensor with an empty line, and sends no more until it has the answer.
TEST(LineReader, GivesALineWithoutWaitingForMore) {
  const sys::Pipe pipe = must(sys::make_pipe());
  sys::LineReader reader = must(sys::LineReader::open(fmt::format("/proc/self/fd/{}", pipe.read.get())));
  const std::vector<std::pair<const char*, std::string_view>> dialogue = {{"\n", ""}, {"a\r", "a"}, {"\nb\n", "b"}};
  for (const auto& [sent, line] : dialogue) {
    must(sys::write_all(pipe.write.get(), sent, "a pipe"));
    EXPECT_EQ(must(reader.next()), line);
  }
}

}  // namespace
}  // namespace berth
