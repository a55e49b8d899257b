#include "output/record_csv.h"
#include "output/record_json.h"
#include "support.h"

namespace berth::output {
namespace {

Record record_with_every_field() {
  Record record{.engine = "slurm",
                .cluster = "elm",
                .job = "5_2",
                .attempt = 1,
                .host = "box",
                .user = "alice",
                .name = "=a \"b\"",
                .outcome = {.state = JobState::kTimeout, .exit_code = 143, .signal = 15, .reason = "why"},
                .submitted = Time(Seconds(1)),
                .started = Time(Seconds(2)),
                .ended = Time(Seconds(3)),
                .isolation = "docker",
                .gpus = {{.uuid = "GPU-1", .host = "box"}},
                .raw_job = "7",
                .usage = {.utilisation = 80, .peak_memory = 900 * kMiB, .joules = 5000}};
  record.add_caveat(Caveat::Kind::kMayLackCards, "");
  record.partition = "gpu";
  record.account = "physics";
  record.gpu_share = Fraction{250'000};
  record.steps = StepList({{.name = "a", .outcome = {.state = JobState::kFailed, .exit_code = 3}}});
  return record;
}

TEST(RecordFields, KeepTheirKeysAndTheirOrderInJson) {
  const std::string json = record_to_json(record_with_every_field());
  EXPECT_EQ(json, R"({"version":1,"engine":"slurm","cluster":"elm","job":"5_2","raw_job":"7","attempt":1,"host":"box",)"
                  R"("user":"alice","name":"=a \"b\"","state":"TIMEOUT","exit_code":143,"signal":15,"reason":"why",)"
                  R"("submit":"1970-01-01T00:00:01Z","start":"1970-01-01T00:00:02Z","end":"1970-01-01T00:00:03Z",)"
                  R"("isolation":"docker","note":"it may have more cards","gpus":[{"uuid":"GPU-1","host":"box",)"
                  R"("index":null,"minor":null,"slurm_index":null,"pci":null,"model":null,"memory_mib":null,)"
                  R"("make":"nvidia","parent":null,"simulated":false}],)"
                  R"("gpu_utilisation":80,"gpu_peak_memory_mib":900,"gpu_energy_joules":5000,"faults":[])"
                  R"(,"partition":"gpu")"
                  R"(,"account":"physics")"
                  R"(,"gpu_share":0.25)"
                  R"(,"steps":[{"step":"0","name":"a","state":"FAILED","exit_code":3,"signal":null,"start":null,)"
                  R"("end":null,"gpus":null}])"
                  "}");
  EXPECT_EQ(must(record_from_json(json)), record_with_every_field());
}

TEST(RecordFields, KeepTheirHeadingsAndTheirOrderInCsv) {
  EXPECT_EQ(csv_heading(),
            "engine,cluster,job,attempt,user,name,state,exit_code,signal,reason,submit,start,end,host,gpu_count,"
            "gpu_uuids,gpu_hosts,gpu_pcis,gpu_utilisation,gpu_peak_memory_mib,gpu_energy_joules,faults,note"
            ",partition"
            ",account"
            ",gpu_share"
            "\r\n");
  EXPECT_EQ(record_to_csv(record_with_every_field()),
            R"(slurm,elm,5_2,1,alice,"'=a ""b""",TIMEOUT,143,15,why,1970-01-01T00:00:01Z,1970-01-01T00:00:02Z,)"
            R"(1970-01-01T00:00:03Z,box,1,GPU-1,box,unknown,80,900,5000,,"it may have more cards")"
            ",gpu"      // The partition.
            ",physics"  // The account.
            ",0.25"     // The share.
            "\r\n");
}

}  // namespace
}  // namespace berth::output
