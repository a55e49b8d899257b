// What becomes of one option in one dialect: a cell of the table of options. The functions below make each kind.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "model/request.h"

namespace berth::requests {

// The part of the engine's command line that a translation belongs to.
enum class Section : std::uint8_t {
  kJob,           // Options that say how and when the job runs. All of sbatch's are here.
  kPlacement,     // qsub's options that limit where the job can run. `berth why` asks only about these and the next.
  kResourceList,  // The items of qsub's -l, such as "h_rt=60", which the engine joins with its own.
};

// Returns no words if the request does not use the option. It fails if the engine cannot take the option's value.
using Translation = Result<Strings> (*)(const Request& request);
// `beside` holds all the options of the command line, and so `option` too.
using GivenCondition = bool (*)(const GivenOption& option, std::span<const GivenOption> beside);
using RequestCondition = bool (*)(const Request& request);

struct Support {
  enum class Kind : std::uint8_t {
    kDoneByBerth,
    kTranslated,
    kTranslatedWithOption,
    kTranslatedByEngine,
    kPassedOn,
    kParsedAndPassedOn,
    kIgnoredWithNotice,
    kWithoutEffect,
    kRefused,
    kRefusedIfUsed,
    kUnsupported,
    kNotOffered,
  };

  // There is no default, so a row that leaves out a dialect does not compile.
  constexpr explicit Support(Kind how, std::string_view words = "") : kind(how), text(words) {}

  // In the cases that `condition` picks, the option is passed on as it was written, and is not parsed.
  [[nodiscard]] constexpr Support but_passed_on_if(GivenCondition condition) const {
    Support support = *this;
    support.is_passed_on = condition;
    return support;
  }

  Kind kind;
  std::string_view text;  // The function that makes each kind says what this holds.
  Translation translation = nullptr;
  Section section = Section::kJob;
  GivenCondition is_passed_on = nullptr;
  RequestCondition is_used = nullptr;
};

// berth's own queue or command acts on the option, so no other scheduler needs to hear of it.
constexpr Support done_by_berth() { return Support(Support::Kind::kDoneByBerth); }

// The option becomes the words that `translation` returns.
constexpr Support translated(Translation translation, Section section = Section::kJob) {
  Support support(Support::Kind::kTranslated);
  support.translation = translation;
  support.section = section;
  return support;
}

// The option sets the same field as the option `name`, whose row translates or refuses that field.
constexpr Support translated_with(std::string_view name) { return Support(Support::Kind::kTranslatedWithOption, name); }

// A function in the engine's folder translates the option, since its words depend on other options or on the state of
// the cluster. `becomes` tells the reader which words those are.
constexpr Support translated_by_engine(std::string_view becomes) {
  return Support(Support::Kind::kTranslatedByEngine, becomes);
}

// The engine gets the option as it was written, and berth does not parse it.
constexpr Support passed_on() { return Support(Support::Kind::kPassedOn); }

// The engine gets the option as it was written, and berth needs its value too.
constexpr Support parsed_and_passed_on() { return Support(Support::Kind::kParsedAndPassedOn); }

// The option does not change what runs. berth's commands say that they ignore it; its Slurm commands say nothing, since
// some of their clients take any line on standard error for a failure.
constexpr Support ignored_with_notice() { return Support(Support::Kind::kIgnoredWithNotice); }

// The option is accepted and changes nothing, and the user is not told. A unit test forbids this for any new option of
// berth's own commands.
constexpr Support without_effect() { return Support(Support::Kind::kWithoutEffect); }

// The user is told that the option "is not supported on" this engine, with `reason` as the help.
constexpr Support refused(std::string_view reason) { return Support(Support::Kind::kRefused, reason); }

// The option is parsed, and a request for which `is_used` holds is refused with `message` when it is translated.
constexpr Support refused_if(RequestCondition is_used, std::string_view message) {
  Support support(Support::Kind::kRefusedIfUsed, message);
  support.is_used = is_used;
  return support;
}

// berth has not implemented the option, and refuses it because it would change what runs.
constexpr Support unsupported() { return Support(Support::Kind::kUnsupported); }

// Only berth's Slurm commands take the option, and they never reach an engine of this dialect.
constexpr Support not_offered() { return Support(Support::Kind::kNotOffered); }

}  // namespace berth::requests
