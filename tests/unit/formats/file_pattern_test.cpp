#include "formats/file_pattern.h"

#include "support.h"

namespace berth::formats {
namespace {

TEST(FilePattern, FillsInWhatItKnowsOnce) {
  const PatternValues values{.job = {.number = 12, .task = 3}, .name = "%j", .user = "alice", .host = "box"};
  EXPECT_EQ(expand_file_pattern("%x-%j-%A-%3a-%u-%N-%%j-%q-5%", values), "%j-12_3-12-003-alice-box-%j-%q-5%");
}

}  // namespace
}  // namespace berth::formats
