#include "engines/kept_submissions.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines {
namespace {

using testing::ElementsAre;

TEST(KeptSubmissions, OnesThatEarlierVersionsWroteOpenWhole) {
  const Submission job = must(KeptSubmissions(BERTH_STORED "/2/submissions").recall(12));
  EXPECT_THAT(job.work.argv, ElementsAre("echo", "{v}"));
  EXPECT_THAT(job.work.sweep.names(), ElementsAre("v"));
  EXPECT_THAT(job.request.passed_on, ElementsAre("--partition=gpu", "--array=1-2"));
  EXPECT_EQ(job.request.resources.gpus, 2U);
  EXPECT_EQ(job.work.title, "echo");
}

TEST(KeptSubmissions, GoWhenTheyAreOldOrTooManyUnlessTheyAreInTheQueue) {
  const Scratch folder;
  const KeptSubmissions kept(folder.path());
  const auto days_ago = [&](JobNumber job, int days) {
    ASSERT_TRUE(kept.keep(job, {.work = {.argv = {std::string(1000, 'x')}}}));
    const timespec then{.tv_sec = (sys::now() - std::chrono::days(days)).time_since_epoch().count()};
    ::utimensat(AT_FDCWD, kept.file_of(job, "job").c_str(), std::array{then, then}.data(), 0);
  };
  for (const auto& [job, days] : {std::pair(1, 40), {2, 31}, {3, 29}, {4, 2}, {5, 1}}) days_ago(job, days);
  kept.trim({}, {1});
  EXPECT_THAT(sys::list_folder(folder.path()), ElementsAre("1.job", "3.job", "4.job", "5.job", "trimmed"));
  EXPECT_FALSE(kept.is_trim_due());
  // Job 1 was in the queue just now.
  kept.trim({.room_per_user = 2500}, {});
  EXPECT_THAT(sys::list_folder(folder.path()), ElementsAre("1.job", "5.job", "trimmed"));
}

}  // namespace
}  // namespace berth::engines
