#include "output/record_json.h"

#include "support.h"

namespace berth::output {
namespace {

TEST(RecordJson, RoundTripsKnownsAndUnknowns) {
  const Record full{.engine = "local",
                    .cluster = "c",
                    .job = "1_2",
                    .attempt = 1,
                    .host = "box",
                    .user = "alice",
                    .name = "\"größe\"\n",
                    .outcome = {.state = JobState::kTimeout, .exit_code = 143, .signal = 15, .reason = "why"},
                    .submitted = Time(Seconds(1)),
                    .started = Time(Seconds(2)),
                    .ended = Time(Seconds(3)),
                    .isolation = "cgroup2",
                    .gpus = {card(1), Gpu()}};
  EXPECT_EQ(must(record_from_json(record_to_json(full))), full);
  const Record bare{.engine = "slurm", .job = "9"};
  EXPECT_EQ(must(record_from_json(record_to_json(bare))), bare);
  EXPECT_THAT(record_to_json(bare), HasSubstr(R"("exit_code":null)"));
}

TEST(RecordJson, NamesTheFaultyMember) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {R"("exit_code": "1")", "\"exit_code\" must be a whole number"},
      {R"("attempt": -1)", "\"attempt\""},
      {R"("state": "FAILD")", "did you mean FAILED?"},
      {R"("start": "noon")", "\"start\""},
      {R"("gpus": [{"pci": "x"}])", "not a PCI address"},
      {R"("gpus": 2)", "must be a list"},
      {R"("version": 2)", "version 2"},
      {R"("x": 1e999)", "too large"},
      {",", "not JSON"}};
  for (const auto& [member, message] : rows) {
    EXPECT_THAT(complaint(record_from_json(fmt::format(R"({{"engine": "slurm", "job": "1", {}}})", member))),
                HasSubstr(message));
  }
}

TEST(RecordJson, RefusesNestingThatWouldOverrunTheStack) {
  const std::string opened(400'000, '[');
  const auto object_with = [](const std::string& value) {
    return fmt::format(R"({{"x": {}, "engine": "slurm", "job": "1"}})", value);
  };
  const std::string deep = object_with(opened + std::string(opened.size(), ']'));
  EXPECT_THAT(complaint(record_from_json(deep)), HasSubstr("nested too deeply"));
  EXPECT_FALSE(gpu_list_from_json("[" + deep + "]"));
  EXPECT_TRUE(record_from_json(object_with(R"("\")" + opened + '"')));
}

}  // namespace
}  // namespace berth::output
