#include "setup/history.h"

#include "config/settings.h"
#include "history/postgres_store.h"
#include "sys/spawn.h"

namespace berth::setup {
namespace {

constexpr std::string_view kSyncService = R"([Unit]
Description=Forward berth's records to its history
After=network-online.target

[Service]
Type=oneshot
User=root
Environment={environment}
ExecStart="{program}" history sync
TimeoutStartSec=15min
)";

constexpr std::string_view kSyncTimer = R"([Unit]
Description=Forward berth's records every minute

# Without slurmdbd, Slurm forgets how a job ended after five minutes.
[Timer]
OnActiveSec=10s
OnUnitInactiveSec=1min
RandomizedDelaySec=30s
AccuracySec=1s

[Install]
WantedBy=timers.target
)";

constexpr std::string_view kRoles =
    R"(-- Run this once, as the owner of an empty database: psql -1 -v ON_ERROR_STOP=1 -d berth -f history.sql
{}
-- Before PostgreSQL 15, every role may put functions where the owner's statements would find them.
REVOKE CREATE ON SCHEMA public FROM PUBLIC;

CREATE ROLE berth_reader LOGIN;
GRANT SELECT ON berth_schema, records, cards, uses, faults TO berth_reader;

-- Nodes add and complete records, and cannot delete them.
CREATE ROLE berth_node LOGIN IN ROLE berth_reader;
GRANT INSERT, UPDATE ON records, faults TO berth_node;
GRANT INSERT ON cards TO berth_node;
GRANT INSERT, DELETE ON uses TO berth_node;
)";

}  // namespace

std::vector<SetupFile> sync_units(const std::string& program, const queue::Home& home, const Strings& variables) {
  std::string environment = fmt::format("\"BERTH_HOME={}\"", home.folder());
  for (const std::string& variable : variables) environment += " " + variable;
  return {{"berth-sync.service",
           fmt::format(kSyncService, fmt::arg("environment", environment), fmt::arg("program", program))},
          {"berth-sync.timer", std::string(kSyncTimer)}};
}

std::vector<SetupFile> history_files(const queue::Home& home, std::string_view engine, const Strings& variables) {
  std::vector<SetupFile> files = sync_units(sys::own_program_path(), home, variables);
  files.push_back({"berth.toml", config::settings_for_engine(engine)});
  files.push_back({"history.sql", fmt::format(kRoles, history::postgres_schema())});
  return files;
}

}  // namespace berth::setup
