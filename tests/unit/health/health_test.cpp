#include <cmath>

#include <gmock/gmock.h>

#include "formats/kernel_log.h"
#include "health/fault_index.h"
#include "health/statistics.h"
#include "model/meter.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

constexpr Time kNoon(1'772'452'800s);  // 2026-03-02T12:00:00Z

TEST(KernelLog, ReadsEveryShapeOfXid) {
  struct Row {
    const char* line;
    const char* pci;
    std::uint32_t code;
    Cause cause;
  };
  const std::vector<Row> rows = {
      {"NVRM: Xid (0000:03:00): 14, Channel 00000001", "0000:03:00.0", 14, Cause::kUnclear},
      {"NVRM: Xid (PCI:0000:01:00): 31, Ch 00000003, engmask 00000101", "0000:01:00.0", 31, Cause::kApplication},
      {"NVRM: Xid (PCI:0000:5d:00): 79, pid=0, GPU has fallen off the bus.", "0000:5d:00.0", 79, Cause::kHardware},
      {"NVRM: Xid (PCI:0000:38:00): 43, pid=2924364, name=python3, Ch 00000008", "0000:38:00.0", 43,
       Cause::kApplication},
      {"NVRM: Xid (PCI:0000:91:00): 79, pid='<unknown>', name=<unknown>, GPU has", "0000:91:00.0", 79,
       Cause::kHardware},
      {"NVRM: Xid (PCI:0000:07:00 GPU-I:03 GPU-CI:00): 94, pid=77, name=a, x", "0000:07:00.0", 94, Cause::kWear},
      {"NVRM: Xid (PCI:0000:dc:00): 45, pid=18, name=a, Ch 1 caused by previous Xid 149", "0000:dc:00.0", 45,
       Cause::kApplication},
      {"NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)",
       "0009:01:00.0", 154, Cause::kHardware},
      {"NVRM: Xid (PCI:0009:01:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)",
       "0009:01:00.0", 154, Cause::kUnclear},
      {"NVRM: Xid (PCI:0000:01:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 08", "0000:01:00.0", 149, Cause::kHardware},
      {"NVRM: Xid (PCI:0000:01:00): 145, pid=5, name=Fatal, RLW_RX Nonfatal XC0", "0000:01:00.0", 145, Cause::kWear},
      {"NVRM: GPU 0000:91:00.0: GPU has fallen off the bus.", "0000:91:00.0", 79, Cause::kHardware},
      {"nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48", "0000:06:00.0", 20034, Cause::kUnclear},
  };
  for (const auto& row : rows) {
    for (const std::string stamp :
         {"", "4,812,5000000,-;", "[    5.000] ", "<4>[    5.000] ", "[Mon Mar  2 09:15:04 2026] ",
          "Mar  2 09:15:04 n1 kernel: [5.0] ", "2026-03-02T09:15:04,123456+01:00 ", "1772442904.500000 n1 kernel: "}) {
      const Fault fault = formats::KernelLog(kNoon).read(stamp + row.line).value_or(formats::LoggedFault()).fault;
      EXPECT_EQ(std::tie(fault.pci, fault.code, fault.cause), std::tie(row.pci, row.code, row.cause))
          << stamp << row.line;
    }
  }
}

TEST(KernelLog, KnowsCardsUntilARebootAndGuessesTheYear) {
  formats::KernelLog log(kNoon);
  const auto read = [&](const std::string& text) {
    return log.read("Dec 24 10:00:00 n1 kernel: " + text).value_or(formats::LoggedFault()).fault;
  };
  read("NVRM: GPU at PCI:0000:91:00: GPU-9192cec0");
  EXPECT_EQ(read("NVRM: Xid (PCI:0000:91:00): 13, x").uuid, "GPU-9192cec0");
  read("Linux version 6.1.0");
  const Fault later = read("NVRM: Xid (PCI:0000:91:00): 13, x");
  EXPECT_EQ(later.uuid + format_local(later.time), "2025-12-24 10:00:00");
  EXPECT_FALSE(log.read("Dec 24 10:00:00 n1 alice: NVRM: Xid (PCI:0000:91:00): 79, x"));
  EXPECT_FALSE(log.read("6,1,1,-;evil[9]: segfault in NVRM: Xid (PCI:0000:91:00): 79, x"));
}

// Each fault in the text, as "host address Xid".
Strings faults_in_log(std::string_view text) {
  formats::KernelLog log(kNoon);
  Strings found;
  for (const std::string_view line : split(text, '\n')) {
    const std::optional<formats::LoggedFault> logged = log.read(line);
    if (!logged) continue;
    EXPECT_TRUE(logged->has_time || logged->uptime) << line;
    found.push_back(fmt::format("{} {} {}", logged->fault.host, logged->fault.pci, logged->fault.code));
  }
  return found;
}

TEST(KernelLog, ReadsTheNoticeOfALostCardHoweverItsLinesAreJoined) {
  const Strings lines = {"NVRM: The NVIDIA GPU 0000:61:00.0", "NVRM: (PCI ID: 10de:2330) installed in this system has",
                         "NVRM: fallen off the bus and is not responding to commands."};
  const std::string syslog = "Mar  2 09:15:04 n1 kernel: ";
  EXPECT_THAT(faults_in_log("[  611.4] " + join(lines, "\n          ")), testing::ElementsAre(" 0000:61:00.0 79"));
  EXPECT_THAT(faults_in_log("4,812,5000000,-;" + join(lines, "\\x0a")), testing::ElementsAre(" 0000:61:00.0 79"));
  for (const std::string& between : Strings{"#012", " ", "\n    ", "\n" + syslog})
    EXPECT_THAT(faults_in_log(syslog + join(lines, between)), testing::ElementsAre("n1 0000:61:00.0 79")) << between;
}

TEST(KernelLog, GivesTheEndOfANoticeOnlyToTheCardThatItBeganWith) {
  const auto line = [](std::string_view writer, std::string_view text) {
    return fmt::format("Mar  2 09:15:04 {}: NVRM: {}\n", writer, text);
  };
  const std::string start = line("n1 kernel", "The NVIDIA GPU 0000:61:00.0");
  const std::string_view end = "fallen off the bus and is not responding to commands.";
  EXPECT_THAT(faults_in_log(start + line("n2 kernel", "The NVIDIA GPU 0000:62:00.0") + line("n1 kernel", end)),
              testing::ElementsAre("n1 0000:61:00.0 79"));
  EXPECT_THAT(faults_in_log(start + line("n2 kernel", end)), testing::IsEmpty());
  EXPECT_THAT(faults_in_log(start + line("n1 alice", end)), testing::IsEmpty());
  EXPECT_THAT(faults_in_log(start + line("n1 kernel", "installed in this system is not supported by the") +
                            line("n1 kernel", end)),
              testing::IsEmpty());
}

TEST(Xid, DrainsOnlyWhereTheCatalogueAsksForAResetOrMore) {
  const auto codes_of = [](Cause cause, std::string_view detail) {
    std::vector<std::uint32_t> codes;
    for (std::uint32_t code = 0; code < 1000; ++code) {
      if (cause_of_xid(code, detail) == cause) codes.push_back(code);
    }
    return codes;
  };
  EXPECT_THAT(codes_of(Cause::kHardware, ""), testing::ElementsAre(46, 48, 54, 62, 64, 79, 95, 110, 119, 120, 136, 140,
                                                                   143, 150, 155, 156, 158, 171, 172));
  EXPECT_THAT(codes_of(Cause::kApplication, ""), testing::ElementsAre(11, 13, 25, 31, 32, 43, 45, 69, 80));
  EXPECT_THAT(codes_of(Cause::kWear, "Fatal"), testing::ElementsAre(63, 92, 93, 94, 121, 157, 160, 161));
}

TEST(Xid, ThatWasStoredIsJudgedAgainUnlessItsWordsDecided) {
  EXPECT_EQ(current_cause({.kind = "xid", .code = 94, .cause = Cause::kHardware}), Cause::kWear);
  EXPECT_EQ(current_cause({.kind = "xid", .code = 46, .cause = Cause::kUnclear}), Cause::kHardware);
  EXPECT_EQ(current_cause({.kind = "xid", .code = 149, .cause = Cause::kHardware}), Cause::kHardware);
  EXPECT_EQ(current_cause({.kind = "xid", .code = 154, .cause = Cause::kHardware}), Cause::kHardware);
  EXPECT_EQ(current_cause({.kind = "xid", .code = 999, .cause = Cause::kHardware}), Cause::kHardware);
  EXPECT_EQ(current_cause({.kind = "sxid", .code = 46, .cause = Cause::kUnclear}), Cause::kUnclear);
}

TEST(FaultIndex, PutsALateFindingDownOnlyToAJobThatFailedSinceTheLookBefore) {
  const health::FaultIndex index({{.time = kNoon + 60s, .since = kNoon, .uuid = "GPU-a", .kind = "lost"}});
  const auto count = [&](JobState state, Seconds end, const Gpu& card) {
    return index.of({.outcome = {.state = state}, .started = kNoon - 1h, .ended = kNoon + end, .gpus = {card}}).size();
  };
  EXPECT_EQ(count(JobState::kFailed, 10s, {.uuid = "GPU-a"}), 1);
  EXPECT_EQ(count(JobState::kCompleted, 70s, {.uuid = "MIG-x", .parent = "GPU-a"}), 1);
  EXPECT_EQ(count(JobState::kCompleted, 10s, {.uuid = "GPU-a"}), 0);
  EXPECT_EQ(count(JobState::kFailed, -10s, {.uuid = "GPU-a"}), 0);
  EXPECT_EQ(count(JobState::kFailed, 70s, {.uuid = "GPU-b"}), 0);
}

TEST(Meter, WeighsLooksByTimeAndSurvivesACounterThatStartsAgain) {
  Meter meter;
  meter.add("a", {.utilisation = 0, .millijoules = 9'000'000}, 0s);
  EXPECT_EQ(meter.total(1, 10s).joules, std::nullopt);
  meter.add("a", {.utilisation = 100, .memory = kGiB, .millijoules = 12'000'000}, 30s);
  meter.add("a", {.utilisation = 0, .milliwatts = 100'000, .millijoules = 5}, 35s);
  meter.add("a", {.utilisation = 0}, 40s);
  EXPECT_EQ(meter.total(1, 50s), (GpuUsage{.utilisation = 75, .peak_memory = kGiB, .joules = 5000}));
  EXPECT_EQ(meter.idle_time("a"), 5s);
  EXPECT_EQ(meter.total(2, 50s), GpuUsage());
}

TEST(ExcessScore, IsCloseToFishersExactTestFarIntoTheTail) {
  const auto log_choose = [](double n, double k) {
    return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
  };
  for (const auto& [own, all] : std::vector<std::pair<health::Count, health::Count>>{
           {{90, 8}, {6000, 60}}, {{90, 30}, {6000, 600}}, {{10, 10}, {30, 12}}, {{20, 3}, {5000, 3}}}) {
    double exact = 0;
    for (std::uint32_t k = own.failures; k <= std::min(own.jobs, all.failures); ++k)
      exact += std::exp(log_choose(all.failures, k) + log_choose(all.jobs - all.failures, own.jobs - k) -
                        log_choose(all.jobs, own.jobs));
    const std::vector<health::Part> parts = {{.own = own, .all = all}};
    EXPECT_NEAR(health::chance_of(health::excess_score(parts)) / exact, 1.3, 0.5) << own.failures << " of " << own.jobs;
  }
}

}  // namespace
}  // namespace berth
