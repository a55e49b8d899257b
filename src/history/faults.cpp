#include "history/faults.h"

#include "history/rows.h"

namespace berth::history {

Result<std::uint64_t> insert_faults(Connection& database, std::span<const Fault> faults) {
  std::uint64_t changed = 0;
  for (const Fault& fault : faults) {
    TRY(
        database.run("INSERT INTO faults (moment, host, pci, kind, code, since, uuid, cause, detail) VALUES (?1, ?2, "
                     "?3, ?4, ?5, ?6, ?7, ?8, ?9) "
                     "ON CONFLICT (moment, host, pci, kind, code) DO UPDATE SET (uuid, cause, detail) = "
                     "(coalesce(nullif(faults.uuid, ''), excluded.uuid), excluded.cause, excluded.detail) "
                     "WHERE excluded.cause > faults.cause OR (excluded.cause = faults.cause AND faults.uuid = '' AND "
                     "excluded.uuid != '') RETURNING 1",
                     {sql(fault.time), fault.host, fault.pci, fault.kind, std::int64_t{fault.code}, sql(fault.since),
                      fault.uuid, static_cast<std::int64_t>(fault.cause), fault.detail},
                     [&](Columns /*row*/) { ++changed; }));
  }
  return changed;
}

Result<std::vector<Fault>> select_faults(Connection& database, Time since, Time until) {
  std::vector<Fault> faults;
  TRY(
      database.run("SELECT moment, since, host, uuid, pci, kind, code, cause, detail FROM faults WHERE moment BETWEEN "
                   "?1 AND ?2 ORDER BY moment, host, pci, kind, code",
                   {sql(since), sql(until)}, [&](Columns row) {
                     faults.push_back({.time = time_in(row[0]).value_or(Time()),
                                       .since = time_in(row[1]).value_or(Time()),
                                       .host = std::string(row[2]),
                                       .uuid = std::string(row[3]),
                                       .pci = std::string(row[4]),
                                       .kind = std::string(row[5]),
                                       .code = to_number<std::uint32_t>(row[6]).value_or(0),
                                       .cause = static_cast<Cause>(to_number<std::uint8_t>(row[7]).value_or(0)),
                                       .detail = std::string(row[8])});
                     faults.back().cause = current_cause(faults.back());
                   }));
  return faults;
}

}  // namespace berth::history
