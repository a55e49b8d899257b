#include "model/record_join.h"

#include <span>

#include "support.h"

namespace berth {
namespace {

Record on_node(int job, const std::string& host, std::int64_t start) {
  Gpu gpu = card(0);
  gpu.host = host;
  return {.engine = "slurm", .job = std::to_string(job), .host = host, .started = Time(Seconds(start)), .gpus = {gpu}};
}

TEST(NodeJoiner, PassesOnARecordAtOnceIfNoOtherNodeIsExpected) {
  std::vector<Record> out;
  NodeJoiner joiner([&](Record record) { out.push_back(std::move(record)); });
  const std::vector<Record> records = {on_node(1, "a", 0), on_node(2, "a", 1), on_node(3, "a", 2), on_node(2, "b", 3)};
  for (const Record& record : records) joiner.expect(record);
  std::vector<std::size_t> passed_on;
  for (const Record& record : records) {
    joiner.add(record);
    passed_on.push_back(out.size());
  }
  EXPECT_THAT(passed_on, ElementsAre(1, 1, 1, 3));
  EXPECT_EQ(out.at(1).job, "2");
  EXPECT_EQ(out.at(1).gpus.size(), 2);
}

TEST(NodeJoiner, JoinsANodeThatComesVeryLateWithoutHoldingAllBetween) {
  constexpr int kBetween = 15'000;
  std::vector<Record> records = {on_node(0, "a", 0)};
  for (int job = 1; job <= kBetween; ++job) records.push_back(on_node(job, "a", 1));
  records.push_back(on_node(0, "b", 2));
  std::vector<Record> out;
  NodeJoiner joiner([&](Record record) { out.push_back(std::move(record)); });
  for (const Record& record : records) joiner.expect(record);
  for (const Record& record : std::span(records).first(kBetween + 1)) joiner.add(record);
  EXPECT_EQ(out.size(), kBetween);
  joiner.add(records.back());
  ASSERT_EQ(out.size(), kBetween + 1);
  EXPECT_EQ(out.back().gpus.size(), 2);
}

TEST(NodeJoiner, AnIdThatHasWrappedIsAnotherJob) {
  constexpr std::int64_t kTwoDays = 172'800;
  const std::vector<Record> joined =
      join_nodes({on_node(1, "a", 0), on_node(1, "b", kTwoDays), on_node(1, "c", kTwoDays)});
  ASSERT_EQ(joined.size(), 2);
  EXPECT_EQ(joined[0].gpus.size(), 1);
  EXPECT_EQ(joined[1].gpus.size(), 2);
}

}  // namespace
}  // namespace berth
