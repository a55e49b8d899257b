#include "engines/registry.h"

#include <set>

#include "engines/engine.h"
#include "support.h"

namespace berth::engines {
namespace {

Result<int> exit_with_folder_length(const std::string& folder, const Arguments& /*arguments*/) {
  return static_cast<int>(folder.size());
}

// A host has this engine if its home holds the file pbs.conf.
EngineEntry made_up_engine() {
  return {.name = "pbs",
          .title = "OpenPBS",
          .detection = {.has_signs = [](const queue::Home& home) { return sys::exists(home.folder() + "/pbs.conf"); }},
          .run_ids = {.term = "run id", .matches = [](std::string_view word) { return word.ends_with(".pbs"); }},
          .hook_table = {.hooks = {{.name = "pbs-begin", .run = exit_with_folder_length}}},
          .log_import = {.recognises = [](std::string_view line) { return contains(line, ";pbs_mom;"); }}};
}

std::vector<EngineEntry> with_made_up_engine() {
  std::vector<EngineEntry> entries(registry().begin(), registry().end());
  entries.push_back(made_up_engine());
  return entries;
}

TEST(EngineRegistry, ChoosesAMadeUpEngineByName) {
  const Scratch folder;
  const queue::Home home(folder.path());
  const std::vector<EngineEntry> entries = with_made_up_engine();
  EXPECT_EQ(must(choose_engine(entries, home, "pbs")), &entries.back());
  EXPECT_THAT(complaint(choose_engine(entries, home, "lsf")),
              HasSubstr("'lsf' is not an engine / use local, slurm, sge"));
  EXPECT_THAT(complaint(choose_engine(entries, home, "lsf")), testing::EndsWith(" or pbs"));
}

TEST(EngineRegistry, FindsTheHooksRunIdsAndLogsOfAMadeUpEngine) {
  const std::vector<EngineEntry> entries = with_made_up_engine();
  const Hook* const hook = find_hook(entries, "pbs-begin");
  ASSERT_NE(hook, nullptr);
  EXPECT_EQ(must(hook->run("/etc", {})), 4);
  EXPECT_EQ(find_hook(registry(), "pbs-begin"), nullptr);
  EXPECT_EQ(find_engine_of_run_id(entries, "12.pbs"), &entries.back());
  EXPECT_EQ(find_engine_of_run_id(entries, "12"), nullptr);
  EXPECT_EQ(find_engine_of_log_line(entries, "03/02/2026 09:15:00;0008;pbs_mom;Job;12;Started"), &entries.back());
  EXPECT_EQ(find_engine_of_log_line(entries, "hello"), nullptr);
}

TEST(EngineRegistry, DetectsBySignsThenByProbesAndOtherwiseTakesTheFirst) {
  const Scratch folder;
  const queue::Home home(folder.path());
  std::vector<EngineEntry> entries = {{.name = "own"}, {.name = "lsf", .title = "LSF"}, made_up_engine()};
  const auto detected = [&] { return must(choose_engine(entries, home, ""))->name; };
  EXPECT_EQ(detected(), "own");

  entries[1].detection.probe = []() -> Result<bool> { return true; };
  EXPECT_EQ(detected(), "lsf");

  entries[1].detection.probe = []() -> Result<bool> { return fail("no answer"); };
  EXPECT_EQ(complaint(choose_engine(entries, home, "")),
            "cannot tell whether this host belongs to a LSF cluster: no answer / "
            "set BERTH_ENGINE, or `engine` in berth.toml, to own or lsf");

  folder.write("/pbs.conf", "");
  EXPECT_EQ(detected(), "pbs");
}

TEST(EngineRegistry, AnOpenEngineTakesItsNameAndCapabilitiesFromItsEntry) {
  const Scratch folder;
  for (EngineEntry entry : registry()) {
    entry.name = "pbs";
    entry.capabilities.runs_jobs_here = !entry.capabilities.runs_jobs_here;
    entry.capabilities.takes_sbatch_options = !entry.capabilities.takes_sbatch_options;
    const std::unique_ptr<Engine> engine = entry.open(entry, queue::Home(folder.path()));
    EXPECT_EQ(&engine->entry(), &entry);
    EXPECT_EQ(engine->name(), "pbs");
    EXPECT_EQ(engine->runs_jobs_here(), entry.capabilities.runs_jobs_here);
    EXPECT_EQ(engine->takes_sbatch_options(), entry.capabilities.takes_sbatch_options);
  }
}

TEST(EngineRegistry, EachEntryAgreesWithTheListAndHasWhatEveryEngineNeeds) {
  Strings names;
  for (const EngineEntry& entry : registry()) {
    SCOPED_TRACE(entry.name);
    names.emplace_back(entry.name);
    const bool is_cluster = engine_list::scope_of(entry.name) == engine_list::Scope::kCluster;
    EXPECT_EQ(entry.capabilities.runs_jobs_here, !is_cluster);
    EXPECT_EQ(entry.job_id_variable.empty(), !is_cluster);
    EXPECT_FALSE(entry.title.empty());
    EXPECT_FALSE(entry.no_cards.message.empty());
    EXPECT_NE(entry.open, nullptr);
    EXPECT_NE(entry.setup_target.prepare, nullptr);
    EXPECT_NE(entry.cryosparc_lane, nullptr);
    EXPECT_NE(entry.diagnosis.sites_to_check, nullptr);
  }
  EXPECT_EQ(names, engine_list::names());
}

TEST(EngineRegistry, NoTwoHooksHaveTheSameName) {
  std::set<std::string_view> names;
  for (const EngineEntry& entry : registry()) {
    for (const Hook& hook : entry.hook_table.hooks) EXPECT_TRUE(names.insert(hook.name).second) << hook.name;
  }
  EXPECT_TRUE(names.contains("slurm-prolog"));
}

TEST(EngineRegistry, TheSettingsRefuseAnUnlistedEngineWithFileAndLine) {
  const Scratch folder;
  folder.write("/berth.toml", "\nengine = 'lsf'\n");
  EXPECT_THAT(complaint(choose_engine(registry(), queue::Home(folder.path()), "")),
              HasSubstr("berth.toml:2: engine: 'lsf' is not one of local, slurm, sge"));
}

}  // namespace
}  // namespace berth::engines
