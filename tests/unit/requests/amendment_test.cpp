#include "requests/amendment.h"

#include <array>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "requests/option_table.h"
#include "requests/request_options.h"
#include "support.h"

namespace berth::requests {
namespace {

std::vector<GivenOption> amending_options(std::string_view line) {
  const std::vector<std::string_view> parts = words(line);
  return must(parse_arguments(options_of(Command::kAmend), {parts.begin(), parts.end()}, Operands::kAnywhere)).options;
}

Request submitted_with(std::string_view line, Dialect dialect) {
  RequestBuilder builder(dialect);
  const std::vector<GivenOption> options = amending_options(line);
  for (const GivenOption& option : options) EXPECT_TRUE(builder.apply(option, options)) << line;
  return must(builder.finish());
}

TEST(Amendment, GivesTheRequestThatCouldHaveBeenSubmitted) {
  const std::vector<std::array<std::string_view, 3>> rows = {
      {"--gpus a100:2 --gpu-mem 40G --mem 1G -t 5", "--gpus 1", "--gpus a100:1 --gpu-mem 40G --mem 1G -t 5"},
      {"--gpus a100:2", "--gpus h100:4", "--gpus h100:4"},
      {"--gpus a100:2", "--gpu-type h100", "--gpus h100:2"},
      {"--gpus a100:2 --gpu-share 1G", "--gpus 0", "--gpus 0"},
      {"--gpus 0", "--gpu-mem 1G", "--gpu-mem 1G"},
      {"-n 4 -c 2", "-c 3", "-n 4 -c 3"},
      {"-n 4 -c 2", "-n 2", "-n 2 -c 2"},
      {"-n 4 -c 2 --gpus 1", "--gpus-per-task 1 --mem-per-cpu 1G", "-n 4 -c 2 --gpus 4 --mem 8G"},
      {"--gpus 2 --cpus-per-gpu 3", "-t 1", "--gpus 2 --cpus-per-gpu 3 -t 1"},
      {"-O -n 16", "--name x", "-O -n 16 --name x"},
      {"-t 90", "-t -30", "-t 60"},
      {"-a 1-9:2%2", "-a %4", "-a 1-9:2%4"},
      {"--after 1,singleton", "--after 2 --after afterany:3", "--after 2,afterany:3"},
      {"--after 1", "--after none", ""},
  };
  for (const auto& [first, change, same] : rows) {
    Submission job{.request = submitted_with(first, Dialect::kLocal)};
    ASSERT_TRUE(amend(job, amending_options(change), Dialect::kLocal)) << first << " / " << change;
    EXPECT_EQ(encode(job.request), encode(submitted_with(same, Dialect::kLocal))) << first << " / " << change;
  }
}

TEST(Amendment, TakesOutWhatSbatchWouldLetWinOverTheChange) {
  Submission job{.request = submitted_with("--gres gpu:4 -c 8 --mem-per-cpu 1G -J old -p a -d 7 -H", Dialect::kSbatch)};
  forget_conditions(job.request);
  ASSERT_TRUE(amend(job, amending_options("--gpus 1 --cpus 2 --mem 3G --name new"), Dialect::kSbatch));
  EXPECT_THAT(job.request.passed_on, testing::ElementsAre("--partition=a"));
}

}  // namespace
}  // namespace berth::requests
