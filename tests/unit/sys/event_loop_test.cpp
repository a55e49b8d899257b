#include "sys/event_loop.h"

#include <fcntl.h>

#include "support.h"
#include "sys/files.h"

namespace berth::sys {
namespace {

TEST(EventLoop, PollsADescriptorThatEpollRefusesAndSaysSo) {
  const std::unique_ptr<EventLoop> loop = must(EventLoop::create());
  const Fd file = must(open_file("/dev/null", O_RDONLY));  // epoll takes no file that is always ready.
  int calls = 0;
  EventLoop::Watch watch = loop->when_readable(file.get(), [&] { ++calls; });
  loop->run_once(std::nullopt);
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(loop->trouble(), HasSubstr("polled instead"));
  watch.cancel();
  EXPECT_EQ(loop->trouble(), "");
}

}  // namespace
}  // namespace berth::sys
