#include "cli/verb.h"
#include "support.h"

namespace berth::cli {
namespace {

TEST(SetupVerb, NamesWhatATargetDoesNotTake) {
  const Scratch folder;
  const auto said = [&](Strings arguments) {
    const Verb verb = setup_verb();
    append(arguments, {"--out", folder.path()});
    return complaint(verb.run(must(parse_arguments(verb.options, arguments, verb.operands))));
  };
  EXPECT_THAT(said({"slurm", "--cards", "n1.json", "n2.json", "--per", "job"}), HasSubstr("slurm takes no --per"));
  EXPECT_THAT(said({"service", "n1.json"}), HasSubstr("service takes no files"));
  EXPECT_THAT(said({"cryosparc", "--engine", "local", "--worker", "cryosparcw"}), HasSubstr("not a full path"));
}

}  // namespace
}  // namespace berth::cli
