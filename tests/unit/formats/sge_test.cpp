#include <random>

#include "formats/sge/accounting.h"
#include "formats/sge/active_job.h"
#include "formats/sge/load_values.h"
#include "support.h"

namespace berth::formats::sge {
namespace {

constexpr std::string_view kRow =
    "all.q:node1.example.org:alice:alice:train:7:sge:0:1798197500:1798197500:1798197505:37:137:5:0:0:0:0:0:0:0:212:0:0:"
    "0:16:0:0:0:3:4:NONE:defaultdepartment:NONE:1:2:0:0:0:-l gpu=1:0:NONE:0:0:0";

TEST(GridEngine, AGrantIsWhatTheEngineDebitsOnThatHost) {
  const auto cards = [](std::string_view name, std::uint32_t slots, bool is_master) {
    return grant_in_name(name).value_or(GrantedCount()).cards_on_host(slots, is_master);
  };
  EXPECT_EQ(cards("BERTH_GRANT_JOB_2000", 4, true), 2U);
  EXPECT_EQ(cards("BERTH_GRANT_JOB_2000", 4, false), 0U);
  EXPECT_EQ(cards("BERTH_GRANT_HOST_2000_gpu", 4, false), 2U);
  EXPECT_EQ(cards("BERTH_GRANT_SLOT_333", 3, false), 1U);
  EXPECT_EQ(cards("BERTH_GRANT_SLOT_333", 2, true), 0U);
  EXPECT_EQ(cards("BERTH_GRANT_SLOT_0", 2000, true), 0U);
}

TEST(GridEngine, AnAccountingRowGivesTheTaskAndItsEnd) {
  const Record row = must(read_accounting_line(kRow)).value_or(Record());
  EXPECT_EQ(fmt::format("{} {} {}", row.job, row.host, to_string(row.outcome.state)), "7_2 node1 TIMEOUT");
  EXPECT_FALSE(must(read_accounting_line(kRow.substr(0, 80)))) << "it is still being written";
}

TEST(GridEngine, SixteenCardsFitExecdsBufferAndComeBack) {
  std::vector<GpuStatus> cards(16, {.gpu = card(1), .job = "4294967295_4294967295"});
  cards[9].gpu.uuid = "GPU-9192cec0-1a28-fe0f-1b79-7cd3c0cb5e42";
  const ListedHost host{.name = "n1", .resources = load_values_of(cards)};
  for (const auto& [name, value] : host.resources) EXPECT_LT(value.size(), 1000U);
  EXPECT_EQ(cards_in(host).at(9).gpu.uuid, cards[9].gpu.uuid);
  EXPECT_EQ(cards_in(host).at(15).job, cards[15].job);
}

TEST(GridEngine, TagsWithSpacesInTheirNamesAreRead) {
  const auto answer = read_job_details(
      "<?xml version='1.0'?><detailed_job_info xmlns:xsd=\"a b\"><djob_info><element><JB_owner>ann</JB_owner><a />"
      "<JB_submission_time>1798197500</JB_submission_time>"
      "<JATASK:  12.><QIM_message>a b</QIM_message></JATASK:  12.></element></djob_info>"
      "<job ids><ULNG_value>4</ULNG_value></job ids><MES_message>full</MES_message></detailed_job_info>");
  const JobDetails job = answer.value().value_or(JobDetails());
  EXPECT_EQ(std::tie(job.user, job.errors, job.scheduler_says), std::tuple("ann", Strings{"a b"}, Strings{"full"}));
}

TEST(GridEngine, DamagedAnswersAreRefusedOrReadInPart) {
  const std::string whole =
      R"(<job_info><job_list><JB_job_number>6</JB_job_number><state>hqw</state><tasks>2-8:2</tasks>
      <JB_submission_time>2026-12-25T11:18:20</JB_submission_time>
      <hard_request name="h_rt">90</hard_request></job_list></job_info>)";
  EXPECT_EQ(must(read_job_list(whole)).at(0).entry.time_limit, Seconds(90));
  std::mt19937 dice(static_cast<unsigned>(whole.size()));
  std::size_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = round % 2 == 0 ? whole : std::string(kRow);
    for (int edit = 0; edit < 3; ++edit) text[dice() % text.size()] = static_cast<char>(dice());
    refused += read_job_list(text) ? 0U : 1U;
    EXPECT_FALSE(read_job_details(text).value_or(std::nullopt));
    EXPECT_EQ(read_accounting_line(text).value_or(std::nullopt).value_or(Record{.engine = "sge"}).engine, "sge");
    EXPECT_TRUE(read_active_job("/spool/active_jobs/7.1", text, text));
  }
  EXPECT_GT(refused, 100U);
}

}  // namespace
}  // namespace berth::formats::sge
