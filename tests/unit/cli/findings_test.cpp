#include "cli/findings.h"

#include <set>

#include "support.h"

namespace berth::cli {
namespace {

TEST(Rules, OfCheckDoctorAndTheProofHaveDifferentNames) {
  std::set<std::string_view> names;
  for (const check::Rule& rule : all_rules()) EXPECT_TRUE(names.insert(rule.name).second) << rule.name;
}

}  // namespace
}  // namespace berth::cli
