#include "base/options.h"
#include "support.h"

namespace berth {
namespace {

// The option's full name and its value, or the error.
std::string reading_of(const std::string& word) {
  const Options table = {{.name = "notify-user", .value = "NAME", .generation = 2},
                         {.name = "notify", .generation = 1},
                         {.name = "nodes", .value = "N"},
                         {.name = "name", .value = "NAME"}};
  const Result<Arguments> parsed = parse_arguments(table, {word}, Operands::kAnywhere);
  if (!parsed) return complaint(parsed);
  return fmt::format("{}={}", parsed->options.at(0).name, parsed->options.at(0).value);
}

TEST(OptionGenerations, AnAbbreviationStandsForTheOldestOptionsThatItFits) {
  const std::vector<std::pair<const char*, const char*>> rows = {
      {"--no=2", "nodes=2"},
      {"--no", "--nodes needs a value: --nodes N / "},
      {"--n", "ambiguous option '--n' / did you mean --nodes?"},
      {"--not", "notify="},
      {"--notify", "notify="},
      {"--notify-=ann", "notify-user=ann"},
  };
  for (const auto& [word, reading] : rows) EXPECT_EQ(reading_of(word), reading) << word;
}

}  // namespace
}  // namespace berth
