// What Slurm prints and accepts, where that differs between its releases.
#include "check/check.h"
#include "check/cluster_of.h"
#include "cluster_request.h"
#include "engines/slurm/holders.h"
#include "engines/slurm/options.h"
#include "engines/slurm/sluids.h"
#include "formats/slurm/sluid.h"
#include "requests/request_options.h"
#include "support.h"
#include "sys/host.h"

namespace berth {
namespace {

TEST(SlurmReleases, ANodeThatSavesPowerIsInService) {
  const auto is_in_service = [](std::string_view state) {
    const formats::Source listing = must(formats::decode_source("nodes", fmt::format("NodeName=n1 State={}", state)));
    return check::trouble_of(formats::slurm::read_listing(listing).at(0)).empty();
  };
  for (const std::string_view state :
       words("IDLE MIXED+PLANNED ALLOCATED+COMPLETING IDLE+DYNAMIC_NORM IDLE+DYNAMIC_FUTURE IDLE+BLOCKED IDLE+RESERVED "
             "IDLE+MAINTENANCE+RESERVED MIXED+REBOOT_REQUESTED IDLE+CLOUD+POWERED_DOWN MIXED+POWER_DOWN "
             "IDLE+CLOUD+POWERED_DOWN+NOT_RESPONDING ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP IDLE+POWERING_DOWN "
             "IDLE+POWER IDLE~ ALLOCATED#"))
    EXPECT_TRUE(is_in_service(state)) << state;
  for (const std::string_view state :
       words("DOWN DOWN* IDLE* DRAINED IDLE+DRAIN MIXED+FAIL ERROR FUTURE IDLE+DRAIN+INVALID_REG IDLE+NOT_RESPONDING "
             "UNKNOWN+NOT_RESPONDING DOWN+REBOOT_ISSUED DOWN+CLOUD+POWERED_DOWN IDLE+CLOUD+DRAIN+POWERED_DOWN"))
    EXPECT_FALSE(is_in_service(state)) << state;
}

TEST(SlurmReleases, SharesNameTheirCards) {
  using engines::slurm::granted_indices;
  EXPECT_THAT(granted_indices("gpu:a:2(IDX:0,2),gpu:b:1(IDX:3)"), ElementsAre(0, 2, 3));
  EXPECT_THAT(granted_indices("shard:3(IDX:1)"), ElementsAre(1));
  EXPECT_THAT(granted_indices("shard:3(0/8,3/8)"), ElementsAre(1));
  EXPECT_THAT(granted_indices("nic:1(IDX:1),shard:a100:9(8/8,0/8,1/8)"), ElementsAre(0, 2));
  EXPECT_THAT(granted_indices("nvme(CNT:5),mps:50(0/100,50/100)"), ElementsAre(1));
  EXPECT_THAT(granted_indices("gpu(CNT:2)"), IsEmpty());
}

TEST(SlurmReleases, GpusAreAskedForInOneWay) {
  const auto sent = [](const std::vector<GivenOption>& given, std::string_view script) {
    return must(engines::slurm::options_for(must(requests::cluster_request(given)), script));
  };
  const std::string per_node = "#!/bin/sh\n#SBATCH --spread-job --gpus-per-node 4\n";
  EXPECT_THAT(sent({{"gpus", "2"}}, "#!/bin/sh\ntrue\n#SBATCH --gpus-per-node=4\n"), ElementsAre("--gres=gpu:2"));
  EXPECT_THAT(sent({{"gpus", "2"}}, per_node), ElementsAre("--gres=none", "--gpus-per-node=2"));
  EXPECT_THAT(sent({{"gpus", "0"}}, per_node), ElementsAre("--gres=none", "--gpus-per-node=0"));
  EXPECT_THAT(sent({}, per_node), IsEmpty());
  EXPECT_THAT(sent({{"gpus", "2"}, {"gpus-per-node", "3"}}, ""), ElementsAre("--gres=gpu:3"));
  EXPECT_THAT(sent({{"gpus-per-node", "3"}}, ""), ElementsAre("--gpus-per-node=3"));
}

TEST(SlurmReleases, HooksAreLookedForWhereSlurmdLooks) {
  const Scratch folder;
  folder.write("/hook", "");
  ASSERT_EQ(::chmod((folder.path() + "/hook").c_str(), 0700), 0);
  const auto missing = [&](std::string_view lines, formats::slurm::Release release) {
    folder.write("/slurm.conf", fmt::format("ClusterName=elm\nNodeName={}\n{}\n", sys::host_name(), lines));
    check::Library library;
    must(library.add_path(folder.path() + "/slurm.conf"));
    return std::ranges::count(rules_of(check::check_sites(must(library.sites(release, true)))), "missing-on-this-host");
  };
  EXPECT_EQ(missing("Prolog=hook\nEpilog=hook", 2311), 0);
  EXPECT_EQ(missing("Prolog=hook\nEpilog=hook", 2302), 2);
  EXPECT_EQ(missing("TaskProlog=hook", 2511), 0);
  EXPECT_EQ(missing("TaskProlog=hook", 2505), 1);
  EXPECT_EQ(missing("Prolog=absent\nProlog=hook", 2405), 1);
  EXPECT_EQ(missing("Prolog=absent\nProlog=hook", 2311), 0);
}

TEST(Sluids, AreToldFromNumbersAndFileNames) {
  for (const std::string_view text : words("s889MAVFE3YB00 SEN9MB02XCV800 sen9mb02xcv8oo"))
    EXPECT_TRUE(formats::slurm::is_sluid(text)) << text;
  for (const std::string_view text :
       words("12 12_3 s889MAVFE3YB0 s889MAVFE3YB000 s889MAVFE3YB.0 sZ89MAVFE3YB00 simulation2026 x889MAVFE3YB00"))
    EXPECT_FALSE(formats::slurm::is_sluid(text)) << text;
}

TEST(Sluids, StandForOneAttemptOfOneJob) {
  const Time start{std::chrono::days(20'000)};
  const engines::JobRun run{
      .engine = "slurm", .job = "12_3", .number = "15", .attempt = 1, .started = start, .ended = start + Seconds(600)};
  const auto record = [&](std::string number, std::uint32_t attempt, Seconds later) {
    return Record{
        .engine = "slurm", .job = "12_3", .attempt = attempt, .started = start + later, .raw_job = std::move(number)};
  };
  EXPECT_TRUE(run.has_made(record("15", 1, Seconds(2))));
  EXPECT_FALSE(run.has_made(record("15", 0, Seconds(2))));
  EXPECT_FALSE(run.has_made(record("16", 1, Seconds(2))));
  EXPECT_FALSE(run.has_made(record("15", 1, std::chrono::days(400))));
  EXPECT_FALSE(run.has_made(record("15", 1, std::chrono::days(-400))));
}

}  // namespace
}  // namespace berth
