#include "requests/request_options.h"

#include "requests/job_script.h"
#include "support.h"

namespace berth::requests {
namespace {

Result<Request> request_of(std::string_view directives) {
  const std::string text = fmt::format("#!/bin/sh\n#SBATCH {}\n", directives);
  const JobScript script = TRY(read_job_script(text, "job.sh"));
  RequestBuilder builder;
  for (const Directive& directive : script.directives) TRY(builder.apply(directive.option));
  return builder.finish();
}

TEST(Request, EverySpellingGivesTheSameResources) {
  const std::vector<std::pair<const char*, Resources>> rows = {
      {"", {}},
      {"--gpus 2", {.gpus = 2}},
      {"--gres=gpu", {.gpus = 1}},
      {"--gres=gpu:a100", {.gpus = 1, .gpu_type = "a100"}},
      {"--gres gpu:2080ti:3", {.gpus = 3, .gpu_type = "2080ti"}},
      {"--gres=gpu:a100:2 -G 1", {.gpus = 1}},
      {"--gpus-per-node=v100:2", {.gpus = 2, .gpu_type = "v100"}},
      {"--gpu-mem 40G", {.gpus = 1, .gpu_memory = 40 * kGiB}},
      {"--gpu-type t4 --gres=none", {}},
      {"-n 4 --gpus-per-task=1 -c 2", {.gpus = 4, .cpus = 8}},
      {"-n 2 --ntasks-per-node=8", {.cpus = 2}},
      {"-G 2 --cpus-per-gpu=3 --mem-per-gpu=1G", {.gpus = 2, .cpus = 6, .memory = 2 * kGiB}},
      {"-c 24 -c 4 --mem-per-cpu=100", {.cpus = 4, .memory = 400 * kMiB}},
      {"-n 4000000000 -c 4000000000", {.cpus = UINT32_MAX}},
  };
  for (const auto& [line, resources] : rows) EXPECT_EQ(must(request_of(line)).resources, resources) << line;
}

TEST(Request, RefusesByName) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"--gpus two", "--gpus: 'two' is not a whole number"},
      {"--gres=gpu:-1", "'-1' is not a whole number"},
      {"--gres=gpu:${N}", "holds a variable"},
      {"--gres=fpga:1", "not a request for one kind of GPU"},
      {"--mem-per-gpu=1G", "but no GPU is"},
      {"--array=5-1", "runs backwards"},
      {"--array=0-4294967295", "4294967296 tasks, and the limit is 100000"},
      {"--dependency=aftercorr:1", "'aftercorr' is not a kind of dependency"},
      {"--deadline=now+1hour", "--deadline is not supported"},
      {"--exclusive=user", "only a plain --exclusive"},
      {"--tiem=5", "job.sh:2: unknown option '--tiem' / did you mean --time?"},
      {"–gpus=1", "typographic dash"},
      {"-J 'open", "never closed"},
  };
  for (const auto& [line, message] : rows) EXPECT_THAT(complaint(request_of(line)), HasSubstr(message)) << line;
}

TEST(Request, ABareDependencyMeansSuccessToBerthAndAnyEndToSlurm) {
  EXPECT_EQ(must(request_of("--after 3")).after.at(0).kind, Dependency::Kind::kOk);
  EXPECT_EQ(must(request_of("-d 3")).after.at(0).kind, Dependency::Kind::kAny);
  EXPECT_EQ(must(request_of("--after afternotok:3:4_1,5 --after 6")).after.size(), 4);
}

TEST(JobScript, DirectivesHaveQuotesEscapesAndComments) {
  EXPECT_EQ(must(request_of(R"(-J "a # b" # -J other)")).name, "a # b");
  EXPECT_EQ(must(request_of(R"(--job-name=a\ b'"c')")).name, "a b\"c");
}

TEST(JobScript, DirectivesEndAtTheFirstCommand) {
  const JobScript script = must(read_job_script(
      "\xef\xbb\xbf#! /usr/bin/env  bash \n\n##SBATCH -G9\n #SBATCH -G8\n#SBATCH -G1\nls\n#SBATCH -G2", "job.sh"));
  EXPECT_THAT(script.interpreter, ElementsAre("/usr/bin/env", "bash"));
  ASSERT_EQ(script.directives.size(), 1);
  EXPECT_EQ(script.directives[0].line, 5);
  EXPECT_EQ(script.first_late_directive, 7);
}

TEST(JobScript, RefusesWhatNoInterpreterCouldRun) {
  const std::vector<std::pair<const char*, const char*>> rows = {{"", "is empty"},
                                                                 {"ls\n", "does not start with #!"},
                                                                 {"#!/bin/sh\r\nls\r\n", "DOS line breaks"},
                                                                 {"\xff\xfe#", "UTF-16"},
                                                                 {"#!\n", "no interpreter"}};
  for (const auto& [text, message] : rows) EXPECT_THAT(complaint(read_job_script(text, "job.sh")), HasSubstr(message));
}

}  // namespace
}  // namespace berth::requests
