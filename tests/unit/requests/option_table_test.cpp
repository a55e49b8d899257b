#include "requests/option_table.h"

#include <algorithm>
#include <array>
#include <set>

#include "formats/slurm/commands.h"
#include "requests/request_options.h"
#include "support.h"

namespace berth::requests {
namespace {

using Kind = Support::Kind;

constexpr std::array kDialects = {Dialect::kLocal, Dialect::kSbatch, Dialect::kQsub};
constexpr std::array kOwnCommands = {Command::kSubmit, Command::kRun, Command::kShell, Command::kWhy,
                                     Command::kDirective};

bool reaches_every_engine(const OptionRow& row) {
  return std::ranges::any_of(kOwnCommands, [&](Command command) { return row.taken_by.has(command); });
}

bool has_option(const Options& options, std::string_view name) {
  return std::ranges::count(options, name, &Option::name) > 0;
}

Result<RequestBuilder> builder_for(Dialect dialect, std::string_view line) {
  const std::vector<std::string_view> parts = words(line);
  const Arguments arguments =
      TRY(parse_arguments(options_of(Command::kSubmit), {parts.begin(), parts.end()}, Operands::kAnywhere));
  RequestBuilder builder(dialect);
  for (const GivenOption& option : arguments.options) TRY(builder.apply(option, arguments.options));
  return builder;
}

// The words that the table alone gives for a command line, in all sections.
Result<std::string> words_for(Dialect dialect, std::string_view line) {
  const Request request = TRY(TRY(builder_for(dialect, line)).finish());
  Strings all;
  for (const Section section : {Section::kPlacement, Section::kResourceList, Section::kJob})
    append(all, TRY(translate(request, dialect, section)));
  if (dialect == Dialect::kSbatch) append(all, request.passed_on);
  return join(all, " ");
}

TEST(OptionTable, NoOptionOfBerthsCommandsIsDroppedInSilence) {
  Strings dropped;
  for (const OptionRow& row : option_table()) {
    for (const Dialect dialect : kDialects) {
      const Kind kind = row.support_in(dialect).kind;
      if (reaches_every_engine(row) && (kind == Kind::kWithoutEffect || kind == Kind::kNotOffered))
        dropped.push_back(fmt::format("--{} on {}", row.option.name, place_of(dialect)));
    }
  }
  // This one was released so. No other may join it.
  EXPECT_THAT(dropped, ElementsAre("--open-mode on Grid Engine"));
}

TEST(OptionTable, OnlySbatchReadsWhatIsPassedOn) {
  for (const OptionRow& row : option_table()) {
    for (const Support& support : {row.local, row.qsub}) {
      const bool passes_on = support.kind == Kind::kPassedOn || support.kind == Kind::kParsedAndPassedOn ||
                             support.is_passed_on != nullptr;
      EXPECT_FALSE(passes_on) << row.option.name;
    }
    if (row.sbatch.kind == Kind::kPassedOn) {
      EXPECT_TRUE(has_option(formats::slurm::sbatch_options(), row.option.name)) << row.option.name;
    }
  }
}

// The local queue never calls translate(), and Slurm's engine asks for one section.
TEST(OptionTable, EveryTranslationIsWhereAnEngineAsksForIt) {
  const std::set<Kind> local_kinds = {Kind::kDoneByBerth, Kind::kIgnoredWithNotice, Kind::kWithoutEffect,
                                      Kind::kRefused, Kind::kUnsupported};
  for (const OptionRow& row : option_table()) {
    EXPECT_TRUE(local_kinds.contains(row.local.kind)) << row.option.name;
    EXPECT_EQ(row.sbatch.section, Section::kJob) << row.option.name;
  }
}

TEST(OptionTable, AnOptionThatIsHonouredHasAParser) {
  const std::set<Kind> honoured = {Kind::kDoneByBerth,        Kind::kTranslated,        Kind::kTranslatedWithOption,
                                   Kind::kTranslatedByEngine, Kind::kParsedAndPassedOn, Kind::kRefusedIfUsed};
  std::set<std::string_view> unparsed;
  for (const OptionRow& row : option_table()) {
    for (const Dialect dialect : kDialects) {
      if (reaches_every_engine(row) && honoured.contains(row.support_in(dialect).kind) && row.parse == nullptr)
        unparsed.insert(row.option.name);
    }
  }
  // `berth run` and `berth submit` read these from their arguments.
  EXPECT_THAT(unparsed, ElementsAre("pty", "quiet", "test-only"));
}

TEST(OptionTable, ACellThatPointsElsewhereSaysWhere) {
  for (const OptionRow& row : option_table()) {
    for (const Dialect dialect : kDialects) {
      const Support& support = row.support_in(dialect);
      if (support.kind == Kind::kRefused || support.kind == Kind::kTranslatedByEngine) {
        EXPECT_FALSE(support.text.empty()) << row.option.name;
      }
      if (support.kind != Kind::kTranslatedWithOption) continue;
      const OptionRow* const other = find_row(support.text);
      ASSERT_NE(other, nullptr) << row.option.name;
      EXPECT_THAT(other->support_in(dialect).kind, testing::AnyOf(Kind::kTranslated, Kind::kRefusedIfUsed))
          << row.option.name;
    }
  }
}

TEST(OptionTable, NoNameOrLetterIsUsedTwice) {
  std::set<std::string_view> names;
  std::set<char> letters = {'h'};
  for (const OptionRow& row : option_table()) {
    EXPECT_TRUE(names.insert(row.option.name).second) << row.option.name;
    EXPECT_TRUE(row.option.letter == 0 || letters.insert(row.option.letter).second) << row.option.name;
  }
}

TEST(OptionTable, TheSlurmCommandsWereReleasedWithThreeOptionsThatSlurmLacks) {
  const std::vector<std::pair<Command, Options>> commands = {{Command::kSbatch, formats::slurm::sbatch_options()},
                                                             {Command::kSalloc, formats::slurm::sbatch_options()},
                                                             {Command::kSrun, formats::slurm::srun_options()}};
  for (const auto& [command, slurms] : commands) {
    std::vector<std::string_view> added;
    for (const Option& option : options_of(command)) {
      if (option.generation == 0 && !has_option(slurms, option.name)) added.push_back(option.name);
    }
    EXPECT_THAT(added, ElementsAre("gpu-type", "gpu-mem", "gpu-share"));
  }
}

TEST(OptionTable, SubmitTakesEveryOptionThatBerthsSbatchTakes) {
  const Options submits = options_of(Command::kSubmit);
  for (const OptionRow& row : option_table()) {
    if (!row.taken_by.has(Command::kSbatch)) continue;
    const Options sbatchs = options_of(Command::kSbatch);
    const Option& theirs = *std::ranges::find(sbatchs, row.option.name, &Option::name);
    const bool needs_value = !theirs.value.empty() && !theirs.value.starts_with('[');
    Strings line = {fmt::format("--{}{}", theirs.name, needs_value ? "=1" : "")};
    if (theirs.letter != 0) line.push_back(fmt::format("-{}{}", theirs.letter, needs_value ? "1" : ""));
    EXPECT_EQ(must(parse_arguments(submits, line, Operands::kAnywhere)).options.size(), line.size()) << theirs.name;
  }
}

TEST(OptionTable, GivesSbatchsWords) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"", ""},
      {"--name a --time 61s --mem 1025K --cpus 3", "--cpus-per-task=3 --mem=2M --time=2 --job-name=a"},
      {"--mem 0 --time UNLIMITED", "--mem=0 --time=UNLIMITED"},
      {"-H -a 0-3 -p x --deadline=noon -N 2", "--hold --array=0-3 --partition=x --deadline=noon --nodes=2"},
      {"--gpus-per-node 2", "--gpus-per-node=2"},
      {"--gpus-per-node 2 --gpu-type a100", ""},
      {"--engine slurm", ""},
      {"--propagate=STACK,CORE", "--propagate=STACK,CORE"},
  };
  for (const auto& [line, expected] : rows) EXPECT_EQ(must(words_for(Dialect::kSbatch, line)), expected) << line;
}

TEST(OptionTable, GivesQsubsWords) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"", ""},
      {"-p old -A lab -p new -w n[1-2] -t 2", "-q new -A lab h_rt=120 hostname=n1|n2"},
      {"-a 2,9%1 -o %3j.out", "-t 2-9:7 -tc 1 -o $JOB_ID.$TASK_ID.out"},
      {"-e a:%x%q% -i in", "-e :a:$JOB_NAME%q% -j n -i in"},
      {"-H -b 2026-03-02T09:15", "-h -a 202603020915.00"},
      {"-J 1/b", "-N _1_b"},
      {"--requeue", "-r y"},
      {"--requeue --no-requeue", "-r n"},
      {"--nice=0", ""},
  };
  for (const auto& [line, expected] : rows) EXPECT_EQ(must(words_for(Dialect::kQsub, line)), expected) << line;
}

TEST(OptionTable, RefusesWhatADialectCannotSay) {
  const std::vector<std::tuple<Dialect, const char*, const char*>> rows = {
      {Dialect::kLocal, "--container=x", "--container is not supported / it would change what runs"},
      {Dialect::kSbatch, "--gpu-share=1G", "--gpu-share is not supported on Slurm / where the site has shards"},
      {Dialect::kQsub, "--container=x", "--container is not supported / it would change what runs"},
      {Dialect::kQsub, "--gpu-share=1G", "are not supported on Grid Engine"},
      {Dialect::kQsub, "--nice", "are not supported on Grid Engine"},
      {Dialect::kQsub, "--signal=USR1", "are not supported on Grid Engine"},
      {Dialect::kQsub, "--exclusive", "are not supported on Grid Engine"},
      {Dialect::kQsub, "--propagate=NONE", "--propagate is not supported on Grid Engine / a job there always"},
      {Dialect::kQsub, "--array=0-3", "one range that starts at 1 or later"},
      {Dialect::kQsub, "--output=a,b", "cannot take the file name"},
  };
  for (const auto& [dialect, line, message] : rows)
    EXPECT_THAT(complaint(words_for(dialect, line)), HasSubstr(message)) << line;
}

TEST(OptionTable, NamesEachIgnoredOptionOnce) {
  constexpr std::string_view kLine = "--qos a -p x --wckey k --qos b";
  EXPECT_THAT(must(builder_for(Dialect::kLocal, kLine)).ignored(), ElementsAre("--partition", "--wckey", "--qos"));
  EXPECT_THAT(must(builder_for(Dialect::kQsub, kLine)).ignored(), ElementsAre("--wckey", "--qos"));
  EXPECT_THAT(must(builder_for(Dialect::kSbatch, kLine)).ignored(), IsEmpty());
}

}  // namespace
}  // namespace berth::requests
