// Every way of giving a local time, on the nights when the clocks change.
#include <cstdlib>
#include <ctime>

#include "formats/slurm/values.h"
#include "requests/qsub_values.h"
#include "support.h"

namespace berth {
namespace {

// In 2026 Berlin's clocks go from 02:00 to 03:00 on 29 March, and from 03:00 to 02:00 on 25 October, both at 01:00 UTC.
class DaylightSaving : public testing::Test {
 protected:
  static void use_zone(const char* zone) {
    ::setenv("TZ", zone, 1);
    ::tzset();
  }
  void SetUp() override { use_zone("CET-1CEST,M3.5.0,M10.5.0/3"); }
  void TearDown() override {
    ::unsetenv("TZ");
    ::tzset();
  }

  static Time at(std::string_view text) { return must(parse_timestamp(text)); }
  static std::string begin(std::string_view text, std::string_view now) {
    return format_utc(must(formats::slurm::parse_begin(text, at(now))));
  }
  static std::string moment(std::string_view text, std::string_view now = "2026-01-01T00:00:00Z") {
    return format_utc(must(parse_moment(text, at(now))));
  }
};

TEST_F(DaylightSaving, BeginSkipsNoDayBeforeAShortOne) {
  EXPECT_EQ(begin("22:00", "2026-03-28T23:30:00+01:00"), "2026-03-29T20:00:00Z");
  EXPECT_EQ(begin("tomorrow", "2026-03-28T23:30:00+01:00"), "2026-03-28T23:00:00Z");
  EXPECT_EQ(begin("noon", "2026-03-28T23:30:00+01:00"), "2026-03-29T10:00:00Z");
}

TEST_F(DaylightSaving, BeginReachesTheDayAfterALongOne) {
  EXPECT_EQ(begin("00:10", "2026-10-25T00:30:00+02:00"), "2026-10-25T23:10:00Z");
  EXPECT_EQ(begin("midnight", "2026-10-25T00:30:00+02:00"), "2026-10-25T23:00:00Z");
}

TEST_F(DaylightSaving, BeginTakesTheNextOfARepeatedTime) {
  EXPECT_EQ(begin("02:30", "2026-10-25T02:10:00+02:00"), "2026-10-25T00:30:00Z");
  EXPECT_EQ(begin("02:30", "2026-10-25T02:40:00+02:00"), "2026-10-25T01:30:00Z");
  EXPECT_EQ(begin("02:30", "2026-10-25T02:40:00+01:00"), "2026-10-26T01:30:00Z");
}

TEST_F(DaylightSaving, ATimeThatIsSkippedIsNeverEarly) {
  EXPECT_EQ(begin("02:30", "2026-03-29T01:45:00+01:00"), "2026-03-29T01:30:00Z");
  EXPECT_EQ(moment("2026-03-29T02:30"), "2026-03-29T01:30:00Z");
}

TEST_F(DaylightSaving, ARepeatedTimeIsTheFirstWhateverWasAskedBefore) {
  for (const char* const before : {"2026-07-01", "2026-12-01"}) {
    moment(before);
    EXPECT_EQ(moment("2026-10-25T02:30"), "2026-10-25T00:30:00Z");
  }
}

TEST_F(DaylightSaving, TodayAndYesterdayBeginAtTheirOwnMidnight) {
  EXPECT_EQ(moment("today", "2026-10-25T23:30:00+01:00"), "2026-10-24T22:00:00Z");
  EXPECT_EQ(moment("yesterday", "2026-03-30T00:30:00+02:00"), "2026-03-28T23:00:00Z");
  use_zone("<-04>4<-03>,M9.1.6/24,M4.1.6/24");  // Santiago skips midnight itself.
  EXPECT_EQ(moment("today", "2026-09-06T12:00:00-03:00"), "2026-09-06T04:00:00Z");
}

TEST_F(DaylightSaving, QsubIsNeverGivenATimeThatItCouldTakeForAnEarlierOne) {
  EXPECT_EQ(requests::qsub_time(at("2026-10-25T02:30:15+02:00")), "202610250230.15");
  EXPECT_EQ(requests::qsub_time(at("2026-10-25T02:30:15+01:00")), "202610250300.00");
}

}  // namespace
}  // namespace berth
