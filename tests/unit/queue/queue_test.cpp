#include "queue/attempt_file.h"
#include "queue/channel.h"
#include "queue/protocol.h"
#include "support.h"
#include "sys/sockets.h"

namespace berth::queue {
namespace {

TEST(AttemptFile, ALineCountsOnlyWhenItIsWhole) {
  const std::string text =
      "berth-attempt 1\nsupervisor 10 20\nstart\nprocess 11 21\nlater addition\ncancel bob\nend 99 CANCELLED 143 15 by "
      "bob\n";
  for (std::size_t size = 0; size <= text.size(); ++size) {
    const Attempt attempt = parse_attempt(text.substr(0, size));
    EXPECT_EQ(attempt.started, size > text.find("\nprocess")) << size;
    EXPECT_EQ(attempt.ending.has_value(), size == text.size()) << size;
  }
  EXPECT_EQ(parse_attempt(text).ending.value_or(Ending()).outcome,
            (Outcome{.state = JobState::kCancelled, .exit_code = 143, .signal = 15, .reason = "by bob"}));
}

TEST(AttemptFile, TextCannotForgeALineOrOutgrowTheFirstBlock) {
  const Scratch folder;
  const std::string path = folder.path() + "/1.attempt";
  const AttemptFile file = must(AttemptFile::create(path, {.number = 1}));
  EXPECT_FALSE(must(AttemptFile::open(path)).try_lock());
  must(file.mark_end(
      {.outcome = {.state = JobState::kFailed, .reason = "x\nend 1 COMPLETED 0 - \n" + std::string(5000, '\1')}}));
  EXPECT_EQ(file.read().ending.value_or(Ending()).outcome.state, JobState::kFailed);
  EXPECT_LT(must(sys::read_file(path)).size(), 1024);
}

TEST(Channel, AFrameIsNothingUntilItsLastByte) {
  auto [near, far] = must(sys::socket_pair());
  Channel reader(std::move(far));
  for (const char byte : make_frame(encode(Forward{.signal = 2}))) {
    EXPECT_FALSE(must(reader.poll<Forward>()));
    must(sys::send_some(near, {&byte, 1}, {}));
  }
  EXPECT_EQ(must(reader.receive<Forward>()).signal, 2);
}

TEST(Channel, RefusesAnotherVersionAndAnOversizedFrameAtTheHeader) {
  for (const auto& [header, message] :
       {std::pair("B\2\1\1\1\0", "wire version 2"), std::pair("B\1\1\1\1\2", "do not understand")}) {
    auto [near, far] = must(sys::socket_pair());
    must(sys::send_some(near, {header, 6}, {}));
    EXPECT_THAT(complaint(Channel(std::move(far)).poll<Forward>()), HasSubstr(message));
  }
}

}  // namespace
}  // namespace berth::queue
