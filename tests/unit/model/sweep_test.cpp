#include "model/sweep.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/placeholders.h"
#include "model/wait_reason.h"
#include "support.h"

namespace berth {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Sweep::Table table_with(Strings names, const Strings& cells) {
  Sweep::Table table{.names = std::move(names)};
  for (const std::string& cell : cells) table.add_cell(cell);
  return table;
}

TEST(Sweep, TheLastTableVariesFastest) {
  const Sweep sweep{.tables = {table_with({"a", "b"}, {"1", "", "2", "y"}), table_with({"c"}, {"p", "q", "r"})}};
  ASSERT_TRUE(validate(sweep));
  const SweepTasks tasks(sweep);
  Strings all;
  for (std::uint32_t index = 1; index <= tasks.count(); ++index)
    all.push_back(fill_in("{a}{b}{c}", tasks.parameters_of(index)));
  EXPECT_THAT(all, ElementsAre("1p", "1q", "1r", "2yp", "2yq", "2yr"));
}

TEST(Sweep, OneThatWasNotMadeByACommandIsRefused) {
  for (const Sweep::Table& table : {Sweep::Table{.names = {"a"}}, Sweep::Table{.names = {"a"}, .cells = "unended"},
                                    table_with({"a", "b"}, {"1", "2", "3"})})
    EXPECT_THAT(complaint(validate(Sweep{.tables = {table}})), HasSubstr("cut short"));
  Sweep huge;
  for (int i = 0; i < 70; ++i) huge.tables.push_back(table_with({fmt::format("p{}", i)}, {"0", "1"}));
  EXPECT_THAT(complaint(validate(huge)), HasSubstr("over 4294967295 tasks"));
}

TEST(Placeholders, OnlyAShellsOwnCodeRefersToTheVariable) {
  const Parameters risky = {{.name = "v", .value = "a;b"}};
  const std::vector<std::pair<std::string_view, std::string_view>> rows = {
      {"python -c {v}", "python -c a;b"},
      {"bash run.sh -c {v}", "bash run.sh -c a;b"},
      {"bash --norc {v}", "bash --norc a;b"},
      {"sh -c x{v} sh {v}", R"(sh -c x"$BERTH_PARAM_v" sh a;b)"},
      {"nice /usr/bin/zsh -l -o errexit -c -- {v}", R"(nice /usr/bin/zsh -l -o errexit -c -- "$BERTH_PARAM_v")"},
      {R"(sh -c \"{v}"\"{v}")", R"(sh -c \""$BERTH_PARAM_v""\"${BERTH_PARAM_v}")"},
      {R"(sh -c '\'{v})", R"(sh -c '\'"$BERTH_PARAM_v")"},
      {R"(sh -c \{v})", R"(sh -c \{v})"},
  };
  for (const auto& [line, expected] : rows) {
    const std::vector<std::string_view> argv = words(line);
    EXPECT_EQ(join(must(fill_in_command({argv.begin(), argv.end()}, 0, risky)), " "), expected);
  }
}

TEST(Placeholders, CannotBlowACommandUp) {
  std::string many;
  for (int i = 0; i < 100'000; ++i) many += "{v}";
  const Parameters long_value = {{.name = "v", .value = std::string(kLongestValue, 'x')}};
  EXPECT_THAT(complaint(fill_in_command({many}, 0, long_value)), HasSubstr("longer than 1M"));
  EXPECT_EQ(fill_in_pattern("%j-{v}", {{.name = "v", .value = "5%a"}}), "%j-5%%a");
}

TEST(WaitReasons, SlurmsNamesForLimitsAreGivenInWords) {
  EXPECT_THAT(reason_in_words("AssocGrpGRES"), HasSubstr("limit on GPUs"));
  EXPECT_THAT(reason_in_words("QOSMaxJobsPerUserLimit"), HasSubstr("limit on running jobs"));
  EXPECT_THAT(reason_in_words("QOSMaxGRESPerJob"), HasSubstr("more than one job may have"));
  EXPECT_THAT(reason_in_words("AssocGrpGRESMinutes"), HasSubstr("limit on time"));
  EXPECT_EQ(reason_in_words("QOSNotAllowed"), "");
}

}  // namespace
}  // namespace berth
