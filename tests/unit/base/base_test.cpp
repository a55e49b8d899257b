#include "base/codec.h"
#include "base/options.h"
#include "base/table.h"
#include "base/time.h"
#include "support.h"

namespace berth {
namespace {

TEST(Duration, IsReadAsSlurmReadsItAndWithUnits) {
  const std::vector<std::pair<const char*, int>> rows = {
      {"90", 5400}, {"1:30", 90}, {"1:00:05", 3605}, {"2-3", 183600}, {"1-0:01", 86460}, {"1-00:00:01", 86401},
      {"90s", 90},  {"2h", 7200}, {"1h30m", 5400},   {"1.5H", 5400},  {"7d", 604800}};
  for (const auto& [text, seconds] : rows) EXPECT_EQ(must(parse_duration(text)).count(), seconds) << text;
}

TEST(Duration, RefusesAnythingElse) {
  for (const char* text : {"", "abc", "1:2:3:4", "-5", "1.5", "5x", "1h30", "1:", "1e9s", "99999999999w"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Duration, ZeroAndUnlimitedAreNoLimit) {
  for (const char* text : {"0", "UNLIMITED", "infinite", "0:00"})
    EXPECT_EQ(must(parse_time_limit(text)), std::nullopt) << text;
}

TEST(Time, TimestampsKeepTheirZone) {
  for (const char* text : {"2026-03-02T09:15:04Z", "2026-03-02T10:15:04+01:00", "2026-03-02 03:45:04.25-0530"}) {
    EXPECT_EQ(format_utc(must(parse_timestamp(text))), "2026-03-02T09:15:04Z") << text;
  }
  EXPECT_THAT(complaint(parse_timestamp("2026-03-02T09:15:04")), HasSubstr("no time zone"));
  for (const char* text : {"2026-02-30T00:00:00Z", "2026-03-02T24:00:00Z", "02/03/2026", "2026-03-02T09Z"})
    EXPECT_FALSE(parse_timestamp(text)) << text;
}

TEST(Time, MomentsMayCountBackButNeverMisreadADate) {
  const Time now = must(parse_timestamp("2026-03-02T12:00:00Z"));
  EXPECT_EQ(format_utc(must(parse_moment("2h", now))), "2026-03-02T10:00:00Z");
  EXPECT_EQ(format_local(must(parse_moment("2026-03-01", now))), "2026-03-01 00:00:00");
  EXPECT_FALSE(parse_moment("2026-03", now));
}

TEST(Size, IsMegabytesUnlessItHasAUnit) {
  const std::vector<std::pair<const char*, Bytes>> rows = {
      {"4096", 4 * kGiB}, {"40G", 40 * kGiB}, {"40gb", 40 * kGiB}, {"1.5GiB", 1536 * kMiB}, {"512K", 512 * kKiB}};
  for (const auto& [text, size] : rows) EXPECT_EQ(must(parse_size(text)), size) << text;
  for (const char* text : {"", "lots", "-1G", "1X", "G", "1,5G", "99999999999T"})
    EXPECT_FALSE(parse_size(text)) << text;
  EXPECT_EQ(format_size(23028 * kMiB), "22.5G");
}

TEST(Text, NothingPrintableSteersATerminal) {
  EXPECT_EQ(printable("a\033[2Jb\n"), "a\\x1b[2Jb\\n");
  EXPECT_EQ(printable("\xc2\x9b \xff \xc0\xaf"), "\\xc2\\x9b \\xff \\xc0\\xaf");
  EXPECT_EQ(printable("größe 訓練"), "größe 訓練");
  EXPECT_EQ(shorten("ääää", 6), "ä...");
}

TEST(Text, OnlyWellFormedUtf8IsValid) {
  EXPECT_EQ(to_utf8(U'a') + to_utf8(U'ß') + to_utf8(U'訓') + to_utf8(U'🚀'), "aß訓🚀");
  EXPECT_EQ(valid_utf8("aß訓🚀\xff!"), "aß訓🚀\ufffd!");
  // These are an overlong form, a surrogate, a value past U+10FFFF, and a character that is cut short.
  for (const char* bytes : {"\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe8\xa8"})
    EXPECT_EQ(utf8_size(bytes), 0) << printable(bytes);
}

TEST(Text, IsAsWideAsATerminalShowsIt) {
  const std::vector<std::pair<const char*, std::size_t>> rows = {
      {"größe", 5}, {"訓練", 4}, {"🚀", 2}, {"✅", 2}, {"e\u0301", 1}, {"น้ำ", 2}, {"a\u200bb", 2}, {"\xff", 1}};
  for (const auto& [text, width] : rows) EXPECT_EQ(display_width(text), width) << text;
  EXPECT_EQ(clip("a✅b", 2), "a");
}

TEST(Table, AlignsByColumnsOnScreen) {
  Table table({"NAME", "N"});
  table.add({{"訓練中"}, {"1"}});
  table.add({{""}, {"2", Colour::kRed}});
  EXPECT_EQ(table.render(false), "NAME    N\n訓練中  1\n-       2\n");
  EXPECT_THAT(table.render(true), HasSubstr("\033[31m2\033[0m"));
}

Result<Arguments> parse(Strings words, Operands operands = Operands::kEndOptions) {
  return parse_arguments({{"gpus", 'G', "N"}, {"gpu-type", 0, "TYPE"}, {"hold"}}, std::move(words), operands);
}

TEST(Options, LeaveACommandItsOwnOptions) {
  const Arguments arguments = must(parse({"-G1", "--gpus", "2", "--gpu-t=a100", "python", "--gpus", "9"}));
  EXPECT_EQ(arguments.last("gpus"), "2");
  EXPECT_EQ(arguments.last("gpu-type"), "a100");
  EXPECT_THAT(arguments.operands, ElementsAre("python", "--gpus", "9"));
  EXPECT_FALSE(arguments.after_dashes);
  EXPECT_TRUE(must(parse({"--hold", "--", "ls"})).after_dashes);
  EXPECT_TRUE(must(parse({"12", "--hold"}, Operands::kAnywhere)).has("hold"));
}

TEST(Options, SayWhatIsWrong) {
  EXPECT_THAT(complaint(parse({"--gpsu", "2"})), HasSubstr("did you mean --gpus?"));
  EXPECT_THAT(complaint(parse({"--gpu=2"})), HasSubstr("ambiguous option '--gpu' / did you mean --gpus?"));
  EXPECT_THAT(complaint(parse({"-hold"})), HasSubstr("did you mean --hold?"));
  EXPECT_THAT(complaint(parse({"--gpus", "--", "ls"})), HasSubstr("--gpus needs a value"));
  EXPECT_THAT(complaint(parse({"--hold=yes"})), HasSubstr("takes no value"));
  EXPECT_EQ(complaint(parse({"--zzzzzz"})), "unknown option '--zzzzzz' / ");
}

struct Before {
  std::int64_t number = 0;
  Strings words;
  BERTH_FIELDS(number, words)
};
struct After {
  std::int64_t number = 0;
  Strings words;
  std::optional<std::uint8_t> added = 7;
  BERTH_FIELDS(number, words, added)
};

TEST(Codec, HasAFixedLayout) {
  EXPECT_EQ(encode(Before{.number = -200, .words = {"a"}}), std::string("\5\0\0\0\x8f\3\1\1a", 9));
}

TEST(Codec, LetsAStructGrowInEitherDirection) {
  const After newer = decode<After>(encode(Before{.number = INT64_MIN, .words = {"a", ""}})).value_or(After());
  EXPECT_EQ(newer.number, INT64_MIN);
  EXPECT_THAT(newer.words, ElementsAre("a", ""));
  EXPECT_EQ(newer.added, 7);
  EXPECT_EQ(decode<Before>(encode(After{.number = 5, .added = 1})).value_or(Before()).number, 5);
}

TEST(Codec, RefusesEveryTruncationAndAnyNumberThatDoesNotFit) {
  const std::string whole = encode(After{.number = 1, .words = {"one", "two"}});
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(decode<After>(whole.substr(0, size))) << size;
  EXPECT_FALSE(decode<std::uint8_t>(encode(256U)));
  EXPECT_FALSE(decode<Strings>(encode(UINT64_MAX)));
}

}  // namespace
}  // namespace berth
