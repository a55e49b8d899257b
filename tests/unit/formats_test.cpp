#include "formats/file_pattern.h"
#include "formats/job_script.h"
#include "formats/record_json.h"
#include "formats/request_options.h"
#include "formats/settings.h"
#include "support.h"

namespace berth::formats {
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

TEST(FilePattern, FillsInWhatItKnowsOnce) {
  const PatternValues values{.job = {.number = 12, .task = 3}, .name = "%j", .user = "alice", .host = "box"};
  EXPECT_EQ(expand_file_pattern("%x-%j-%A-%3a-%u-%N-%%j-%q-5%", values), "%j-12_3-12-003-alice-box-%j-%q-5%");
}

TEST(Settings, TheCommentedFileNamesOnlyRealSettings) {
  std::string enabled;
  for (const std::string_view line : split(commented_settings(), '\n')) {
    if (line.starts_with('#') && !line.starts_with("# ")) enabled += fmt::format("{}\n", line.substr(1));
  }
  const Settings settings = must(parse_settings(enabled, "berth.toml"));
  EXPECT_EQ(settings.cpus, 32);
  EXPECT_EQ(settings.kill_wait, Settings().kill_wait);
  EXPECT_EQ(settings.probe_timeout, Settings().probe_timeout);
}

TEST(Settings, FaultsHaveALine) {
  EXPECT_THAT(complaint(parse_settings("\nkill_wiat = '1s'", "b.toml")),
              HasSubstr("b.toml:2: unknown setting 'kill_wiat' / did you mean kill_wait?"));
  EXPECT_THAT(complaint(parse_settings("max_gpus = 2", "b.toml")), HasSubstr("under a line that says [limits]"));
  const auto nested = [](std::size_t depth) { return fmt::format("[{}]", join(Strings(depth, "a"), ".")); };
  EXPECT_THAT(complaint(parse_settings(nested(5001), "b.toml")), HasSubstr("unknown setting 'a'"));
  EXPECT_THAT(complaint(parse_settings(nested(100'000), "b.toml")), HasSubstr("nested too deeply"));
  EXPECT_THAT(complaint(parse_settings("kill_wait = 30", "b.toml")), HasSubstr("no unit"));
  EXPECT_THAT(complaint(parse_settings("cpus = [1]", "b.toml")), HasSubstr("whole number"));
  EXPECT_THAT(complaint(parse_settings("memory = 4G", "b.toml")), HasSubstr("b.toml:1:"));
}

TEST(Settings, WhatTheParserDoesNotExpectIsAFaultLikeAnyOther) {
  for (const char* const text : {"[.x]", "[[.x]]", "[=", "cpus = [}", "[users.josé]", "cpus = 1 é"})
    EXPECT_THAT(complaint(parse_settings(text, "b.toml")), HasSubstr("b.toml:1:")) << text;
  EXPECT_TRUE(must(parse_settings("[users.'josé']\nshare = 2", "b.toml")).policy.users.contains("josé"));
}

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
}  // namespace berth::formats
