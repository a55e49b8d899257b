// What berth reads of Open Cluster Scheduler, on that engine's real output.
#include <random>

#include "check/engine_releases.h"
#include "formats/sge/accounting.h"
#include "formats/sge/active_job.h"
#include "formats/sge/cell.h"
#include "formats/sge/engine_time.h"
#include "formats/sge/job_file.h"
#include "formats/sge/load_values.h"
#include "formats/sge/resource_map.h"
#include "output/record_json.h"
#include "support.h"

namespace berth::formats::sge {
namespace {

std::string ocs_sample(const std::string& name, std::string_view release = "9.1") {
  return must(sys::read_file(fmt::format("{}/ocs-{}/{}", BERTH_SAMPLES, release, name)));
}

ActiveJob sample_job(const std::string& name, const std::string& folder) {
  return must(read_active_job("/spool/active_jobs/" + folder, ocs_sample("jobs/" + name + "/config"),
                              ocs_sample("jobs/" + name + "/environment")));
}

std::vector<Record> rows_in(const std::string& text) {
  std::vector<Record> rows;
  for (const std::string_view line : split(text, '\n')) {
    const std::optional<Record> row = must(read_accounting_line(line));
    if (!row) continue;
    EXPECT_EQ(job_of_accounting_line(line), must(parse_job_id(row->job)).number);
    rows.push_back(*row);
  }
  return rows;
}

Strings ends_in(const std::string& text) {
  Strings ends;
  for (const Record& row : rows_in(text)) ends.push_back(fmt::format("{} {}", row.job, to_string(row.outcome.state)));
  return ends;
}

std::string with_replaced(std::string text, std::string_view old, std::string_view with) {
  return text.replace(text.find(old), old.size(), with);
}

std::string day_of(std::optional<Time> time) { return time ? format_utc(*time).substr(0, 10) : "none"; }

TEST(OpenClusterScheduler, ATimeIsReadInAnyUnitAndOneThatMakesNoSenseIsNamed) {
  for (const std::string_view text : {"1798367556", "1798367556482", "1798367556482152", "2026-12-27T10:32:36.48Z"})
    EXPECT_EQ(must(read_time("it", text)), Time(Seconds(1'798'367'556))) << text;
  EXPECT_EQ(must(read_time("it", "0")), std::nullopt);
  for (const std::string text : {"1798367556482152000", "1", "-5", "soon", "2h", ""})
    EXPECT_THAT(complaint(read_time("start_time", text)), HasSubstr("start_time as '" + text + "'"));
}

TEST(OpenClusterScheduler, AJobsFolderGivesItsTimeItsSlotsAndWhetherItWouldBeMoved) {
  const ActiveJob plain = sample_job("plain", "50.1");
  EXPECT_EQ(plain.record.submitted, Time(Seconds(1'798'367'538)));
  EXPECT_FALSE(plain.moves_to_systemd_scope);
  EXPECT_TRUE(sample_job("plain-systemd", "52.1").moves_to_systemd_scope);
  EXPECT_EQ(sample_job("array", "65.2").record.job, "65_2");
  EXPECT_EQ(sample_job("parallel/master", "49.1").slots, 2U);
  EXPECT_EQ(sample_job("parallel/task-on-slave", "49.1/1.node2").slots, 2U);

  const std::string config = with_replaced(ocs_sample("jobs/plain/config"), "1798367538300824", "1798367538300824000");
  const Record odd = must(read_active_job("/spool/active_jobs/50.1", config, "")).record;
  EXPECT_EQ(odd.submitted, std::nullopt);
  EXPECT_THAT(odd.note, HasSubstr("submission_time as '1798367538300824000'"));
}

TEST(OpenClusterScheduler, BothFormsOfAccountingTellALimitFromQdel) {
  const std::string json = ocs_sample("accounting.jsonl");
  EXPECT_THAT(ends_in(json), ElementsAre("2 COMPLETED", "19 FAILED", "23 CANCELLED", "24 TIMEOUT", "21_3 COMPLETED",
                                         "27 FAILED", "31 COMPLETED", "34 LOST", "84 REQUEUED", "90 FAILED"));
  EXPECT_THAT(ends_in(ocs_sample("accounting-old-format")), ElementsAre("65_2 COMPLETED", "64 FAILED", "63 TIMEOUT"));
  const std::vector<Record> rows = rows_in(json);
  EXPECT_EQ(std::tuple(rows[0].started, rows[0].host, rows[1].outcome.exit_code, rows[7].started),
            std::tuple(Time(Seconds(1'798'367'077)), "node1", 3, std::nullopt));
  for (const Record& row : rows) EXPECT_EQ(row.note, row.job == "31" ? kDoubtfulSuccess : "");
}

TEST(OpenClusterScheduler, AnOddRowOfAccountingIsReadOrNamed) {
  const std::string json = ocs_sample("accounting.jsonl");
  const std::string first(cut(json, '\n').first);
  EXPECT_THAT(ends_in(with_replaced(first, "job.sh 25", "job.sh caf\xe9")), ElementsAre("2 COMPLETED"));
  EXPECT_THAT(ends_in(first.substr(0, first.size() - 1)), IsEmpty()) << "it is still being written";
  EXPECT_THAT(complaint(read_accounting_line(with_replaced(first, "1798367102256952", "1798367102256952000"))),
              HasSubstr("job 2's end_time as '1798367102256952000'"));
  // The engine loses the exit code of a parallel job that ran no task on its master host.
  EXPECT_THAT(ends_in(with_replaced(json, "\"exit_status\":137", "\"exit_status\":0")),
              testing::Contains("23 CANCELLED"));
}

TEST(OpenClusterScheduler, QstatGivesTimesAndScopedRequests) {
  const std::vector<ListedJob> jobs = must(read_job_list(ocs_sample("qstat.xml")));
  ASSERT_TRUE(std::ranges::any_of(jobs, [](const ListedJob& job) { return !job.entry.started; }));
  for (const ListedJob& job : jobs) EXPECT_THAT(day_of(job.entry.submitted), testing::StartsWith("2026-12-2"));
  for (const char* const name : {"qstat-j-array.xml", "qstat-j-pending.xml", "qstat-j-rsmap.xml"}) {
    const JobDetails details = must(read_job_details(ocs_sample(name))).value_or(JobDetails());
    EXPECT_THAT(day_of(details.submitted), testing::StartsWith("2026-12-2"));
    EXPECT_EQ(details.tasks.empty(), !contains(name, "array"));
  }
  const ListedJob scoped = must(read_job_list(ocs_sample("qstat-scoped.xml"))).at(0);
  EXPECT_EQ(std::tie(scoped.master_requests, scoped.slave_requests),
            std::tuple(Values{{"gpu", "2"}}, Values{{"gpu", "1"}}));
  EXPECT_THAT(complaint(read_job_list(with_replaced(ocs_sample("qstat-scoped.xml"), "2026-12", "56989954-12"))),
              HasSubstr("JAT_start_time as '56989954-12"));
  for (const char* const name : {"qhost.xml", "qhost-rsmap.xml"})
    EXPECT_EQ(cards_in(must(read_host_list(ocs_sample(name))).at(0)).size(), 4U);
}

TEST(OpenClusterScheduler, AScopedRequestIsCountedAsTheEngineDebitsIt) {
  ScopedRequest request{.per = Per::kSlot, .master = 2000, .slave = 1000};
  EXPECT_EQ(std::pair(request.cards_on_host(2, true), request.cards_on_host(2, false)), std::pair(3U, 2U));
  request.job_is_first_task = false;
  EXPECT_EQ(request.cards_on_host(2, true), 4U);
  request.ignores_slaves_on_master_host = true;
  EXPECT_EQ(std::pair(request.cards_on_host(2, true), request.cards_on_host(2, false)), std::pair(2U, 2U));
  request = {.per = Per::kHost, .slave = 1000};
  EXPECT_EQ(std::tuple(request.cards_on_host(1, true), request.cards_on_host(3, true), request.cards_on_host(3, false)),
            std::tuple(0U, 1U, 1U));
}

TEST(OpenClusterScheduler, ExecdsCopyOfAJobGivesEachHostsOwnGrant) {
  for (const std::string_view release : {"9.0", "9.1"}) {
    const auto read = [&](const std::string& name, std::string_view host, std::string_view resource = "gpu") {
      return must(read_job_file(ocs_sample("job-files/" + name, release), resource, host));
    };
    const JobFile plain = read("rsmap", "node1");
    EXPECT_EQ(std::tuple(plain.request.cards_on_host(1, true), plain.granted_ids), std::tuple(1U, Strings{"0"}));
    const JobFile master = read("scoped-on-master", "node1");
    EXPECT_EQ(std::tuple(master.request.cards_on_host(2, true), master.granted_thousandths), std::tuple(3U, 3000U));
    const JobFile slave = read("scoped-on-slave", "node2");
    EXPECT_EQ(std::tuple(slave.request.cards_on_host(2, false), slave.granted_ids),
              std::tuple(2U, Strings{"gpu1", "gpu2"}));
    EXPECT_EQ(read("rsmap", "node1", "licence").request.cards_on_host(1, true), 0U);
  }
}

TEST(OpenClusterScheduler, ADamagedCopyOfAJobIsRefusedOrReadInPart) {
  const std::string whole = ocs_sample("job-files/scoped-on-master");
  EXPECT_THAT(complaint(read_job_file(with_replaced(whole, "\x10\x02\x10", "\x10\x03\x10"), "gpu", "node1")),
              HasSubstr("unknown layout 0x10031000"));
  std::mt19937 dice(static_cast<unsigned>(whole.size()));
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = round % 3 == 0 ? whole.substr(0, dice() % whole.size()) + "x" : whole;
    for (int edit = 0; edit < 3; ++edit) bytes[dice() % bytes.size()] = static_cast<char>(dice());
    if (!read_job_file(bytes, "gpu", "node1")) ++refused;
  }
  EXPECT_GT(refused, 100);
}

TEST(OpenClusterScheduler, AMapsIdsAreOneValueAndNameCards) {
  const std::string_view values = "slots=8,gpu=4(gpu0 gpu1 gpu2 gpu3) mem=2G";
  EXPECT_THAT(items_of(values), ElementsAre("slots=8", "gpu=4(gpu0 gpu1 gpu2 gpu3)", "mem=2G"));
  EXPECT_EQ(value_in(values, "gpu"), "4");
  EXPECT_EQ(id_of_card(card(2), ids_in_map(whole_value_in(values, "gpu").value_or(""))), "gpu2");
  EXPECT_THAT(ids_in_map("5(0-2 7 GPU-12-34)"), ElementsAre("0", "1", "2", "7", "GPU-12-34"));
  EXPECT_EQ(id_of_card(card(3), ids_in_map("3(0-2)")), std::nullopt);
}

TEST(OpenClusterScheduler, WhatTheFirstReleaseSpooledWithAYearOfEightDigitsIsRead) {
  const Record written{
      .engine = "sge", .job = "52", .submitted = Time(Seconds(1'798'367'556'482'152)), .isolation = "cgroup2"};
  ASSERT_THAT(output::record_to_json(written), HasSubstr("\"569899"));
  const Record read = must(output::record_from_json(output::record_to_json(written)));
  EXPECT_EQ(std::tie(read.submitted, read.isolation), std::tuple(Time(Seconds(1'798'367'556)), ""));
  EXPECT_THAT(read.note, HasSubstr("did not check"));
}

TEST(EngineReleases, OnlyOneThatIsNotKnownGivesAWarning) {
  const auto warning = [](std::string_view line) {
    const std::optional<check::GridEngineRelease> release = check::parse_grid_engine_release(line);
    return release ? check::release_warning(*release).value_or(Error()).message : "no release";
  };
  for (const char* const known : {"SGE 8.1.9", "GE 6.2u5", "OGS/GE 2011.11p1", "OCS 9.0.13 (b)", "GCS 9.1.4"})
    EXPECT_EQ(warning(known), "") << known;
  for (const char* const unknown : {"OCS 9.2.0", "GCS 10.0.0", "UGE 8.6.7", "AGE 2023.1.0"})
    EXPECT_THAT(warning(unknown), HasSubstr(unknown));
  EXPECT_EQ(warning("usage: qconf [options]"), "no release");
  EXPECT_FALSE(check::release_warning(2605));
  EXPECT_THAT(check::release_warning(2611).value_or(Error()).message, HasSubstr("Slurm 26.11"));
}

}  // namespace
}  // namespace berth::formats::sge
