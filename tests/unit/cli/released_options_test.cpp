// Scripts may abbreviate any option, so each abbreviation that a release took must keep its meaning.
#include <algorithm>

#include "cli/catalogue.h"
#include "support.h"

namespace berth::cli {
namespace {

// These lists hold generation 0, the options of berth 0.2. They never change.
constexpr std::string_view kRequestOptions =
    "gpus gpu-type gpu-mem gpu-share cpus mem gres gpus-per-node gpus-per-task cpus-per-task cpus-per-gpu "
    "mem-per-cpu mem-per-gpu ntasks ntasks-per-node tasks-per-node ntasks-per-gpu time array after hold begin "
    "priority signal name output error chdir nodes engine job-name dependency input open-mode export nice requeue "
    "no-requeue exclusive partition account qos constraint clusters nodelist exclude reservation wckey comment "
    "mail-type mail-user licenses hint gres-flags distribution tmp threads-per-core time-min kill-on-invalid-dep "
    "oversubscribe parsable ntasks-per-core deadline wrap wait gpu-bind gpu-freq gpus-per-socket export-file "
    "get-user-env container";

struct ReleasedVerb {
  std::string_view name;
  std::string_view own_options;
  std::string_view shared_options;
};

const std::vector<ReleasedVerb>& released_verbs() {
  static const std::vector<ReleasedVerb> verbs = {
      {"run", "pty help", kRequestOptions},
      {"submit", "help", kRequestOptions},
      {"shell", "help", kRequestOptions},
      {"queue", "user me all json engine help"},
      {"logs", "follow engine help"},
      {"wait", "engine help"},
      {"cancel", "all engine help"},
      {"hold", "all engine help"},
      {"release", "all engine help"},
      {"gpus", "json engine help"},
      {"history", "gpu user host name since until failed state engine all faults csv json help"},
      {"history export", "gpu user host name since until failed state engine faults all json help"},
      {"history import", "host boot cluster assume-layout cards help"},
      {"history sync", "cluster since engine help"},
      {"history prune", "before logs dry-run engine help"},
      {"suspects", "user host name since until engine all hosts json help"},
      {"drain", "reason engine help"},
      {"resume", "engine help"},
      {"top", "interval user once engine help"},
      {"report", "out gpu user host name since until failed state engine help"},
      {"metrics", "out engine help"},
      {"check", "json ignore slurm-version explain rules engine help"},
      {"why", "json site help", kRequestOptions},
      {"doctor", "json ignore host prove nodelist partition account engine help"},
      {"status", "json engine help"},
      {"serve", "help"},
      {"stop", "help"},
      {"setup", "out host resource per cards engine name worker cache force help"},
      {"slurm", "help"},
      {"hook", "host resource per dry-run help"},
  };
  return verbs;
}

std::vector<std::string_view> released_names_of(const ReleasedVerb& verb) {
  std::vector<std::string_view> names = words(verb.own_options);
  append(names, words(verb.shared_options));
  return names;
}

Options present_options_of(const ReleasedVerb& verb) {
  const auto entry = std::ranges::find(catalogue(), verb.name, &Entry::name);
  if (entry == catalogue().end()) return {};
  return options_of(entry->make());
}

// The full name of the option that `prefix` stood for in the release, or "ambiguous".
std::string released_meaning(const std::vector<std::string_view>& names, std::string_view prefix) {
  if (std::ranges::count(names, prefix) > 0) return std::string(prefix);
  const auto fits = [&](std::string_view name) { return name.starts_with(prefix); };
  if (std::ranges::count_if(names, fits) > 1) return "ambiguous";
  return std::string(*std::ranges::find_if(names, fits));
}

// The full name of the option that `prefix` stands for now, or the first word of the error.
std::string present_meaning(const Options& options, std::string_view prefix) {
  const Result<Arguments> parsed =
      parse_arguments(options, {fmt::format("--{}", prefix), "value"}, Operands::kAnywhere);
  if (parsed) return std::string(parsed->options.at(0).name);
  return std::string(cut(parsed.error().message, ' ').first);
}

TEST(ReleasedOptions, EveryAbbreviationKeepsItsMeaning) {
  for (const ReleasedVerb& verb : released_verbs()) {
    const Options options = present_options_of(verb);
    const std::vector<std::string_view> names = released_names_of(verb);
    for (const std::string_view name : names) {
      for (std::size_t length = 1; length <= name.size(); ++length) {
        const std::string_view prefix = name.substr(0, length);
        EXPECT_EQ(present_meaning(options, prefix), released_meaning(names, prefix)) << verb.name << " --" << prefix;
      }
    }
  }
}

TEST(ReleasedOptions, ANewOptionHasALaterGeneration) {
  for (const ReleasedVerb& verb : released_verbs()) {
    const std::vector<std::string_view> names = released_names_of(verb);
    for (const Option& option : present_options_of(verb)) {
      const bool is_released = std::ranges::count(names, option.name) > 0;
      EXPECT_EQ(option.generation == 0, is_released) << verb.name << " --" << option.name;
    }
  }
}

}  // namespace
}  // namespace berth::cli
