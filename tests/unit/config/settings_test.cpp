#include "config/settings.h"

#include "support.h"

namespace berth::config {
namespace {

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

}  // namespace
}  // namespace berth::config
