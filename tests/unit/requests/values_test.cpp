#include "formats/slurm/values.h"

#include "cluster_request.h"
#include "formats/file_pattern.h"
#include "formats/sge/accounting.h"
#include "formats/sge/xml.h"
#include "requests/request_options.h"
#include "support.h"

namespace berth::formats {
namespace {

TEST(SlurmValues, ATimeOfDayThatIsPastMeansTomorrows) {
  const Time now = must(parse_moment("2026-01-14T13:00", Time()));
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"now+90", "2026-01-14T13:01:30"}, {"now+2days", "2026-01-16T13:00"}, {"today", "2026-01-14T13:00"},
      {"teatime", "2026-01-14T16:00"},   {"noon", "2026-01-15T12:00"},      {"9:15", "2026-01-15T09:15"},
      {"tomorrow", "2026-01-15T00:00"},  {"2026-03-02", "2026-03-02T00:00"}};
  for (const auto& [text, moment] : rows)
    EXPECT_EQ(must(slurm::parse_begin(text, now)), must(parse_moment(moment, now))) << text;
  EXPECT_THAT(complaint(slurm::parse_begin("now+2years", now)), HasSubstr("'2years' is not a number of seconds"));
  EXPECT_THAT(complaint(slurm::parse_begin("soon", now)), HasSubstr("is not a time to begin at"));
}

TEST(SlurmValues, ASignalHasAScopeAndATime) {
  const Warning warning = must(slurm::parse_warning("B:SIGUSR1@30"));
  EXPECT_EQ(std::tie(warning.signal, warning.before, warning.scope), std::tuple(10, Seconds(30), SignalScope::kScript));
  EXPECT_THAT(complaint(slurm::parse_warning("USR3")), HasSubstr("'USR3' is not a signal"));
  EXPECT_THAT(complaint(slurm::parse_warning("USR1@1m")), HasSubstr("is not a signal and a time"));
}

TEST(SlurmValues, AQuotedCommaIsPartOfAnExportedValue) {
  EXPECT_THAT(slurm::exported({"A=1", "B=2"}, "A,CARDS='0,1'"), ElementsAre("A=1", "CARDS=0,1"));
}

TEST(SlurmValues, AFilePatternNamesTheStep) {
  EXPECT_EQ(expand_file_pattern("%s-%2n", {}), "batch-00");
  EXPECT_EQ(expand_file_pattern("%2s", {.step = 3}), "03");
}

TEST(SlurmValues, WhatAnEngineCannotDoIsRefusedByName) {
  EXPECT_THAT(complaint(requests::cluster_request({{.name = "gpu-share", .value = "2"}})), HasSubstr("--gres=shard:N"));
  EXPECT_THAT(complaint(requests::cluster_request({{.name = "after", .value = "afterok:1?afterok:2"}})),
              HasSubstr("'?' or '+'"));
}

TEST(GridEngineValues, AFailureCodeGivesAStateAndAReason) {
  const std::vector<std::tuple<int, JobState, const char*>> rows = {
      {8, JobState::kFailed, "prolog"},  {10, JobState::kFailed, "parallel environment"},
      {19, JobState::kLost, "shepherd"}, {25, JobState::kRequeued, ""},
      {26, JobState::kFailed, "output"}, {27, JobState::kFailed, "shell"},
      {28, JobState::kFailed, "folder"}};
  for (const auto& [code, state, reason] : rows) {
    EXPECT_EQ(sge::outcome_of_failure(code).state, state) << code;
    EXPECT_THAT(sge::outcome_of_failure(code).reason, HasSubstr(reason));
  }
}

TEST(GridEngineValues, AHostSaysWhyItTakesNoJobs) {
  for (const auto& [state, trouble] : {std::pair("a", ""),
                                       {"au", "does not answer"},
                                       {"d", "has its queue disabled"},
                                       {"E", "has its queue in error; see `qstat -explain E`"}}) {
    const std::string xml = fmt::format(
        "<qhost><host name='oak'><queue><queuevalue name='state_string'>{}</queuevalue></queue></host></qhost>", state);
    EXPECT_EQ(must(sge::read_host_list(xml)).at(0).trouble, trouble);
  }
}

}  // namespace
}  // namespace berth::formats
