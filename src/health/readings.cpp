#include "health/readings.h"

#include <algorithm>

#include "model/meter.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::health {
namespace {

struct CardReading {
  std::string uuid;
  GpuUse use;
  BERTH_FIELDS(uuid, use)
};

struct JobMeter {
  std::string job;
  Time started;
  Meter meter;
  BERTH_FIELDS(job, started, meter)

  [[nodiscard]] bool is_for(const Record& record) const {
    return job == record.own_number() && started == record.moment();
  }
};

struct Readings {
  Time time;
  std::vector<CardReading> cards;
  std::vector<JobMeter> jobs;
  BERTH_FIELDS(time, cards, jobs)
};

std::string readings_file(const std::string& folder, std::string_view host) {
  return fmt::format("{}/{}.use", folder, sys::name_of(host));
}

Readings read_readings(const std::string& folder, const std::string& host) {
  return decode<Readings>(sys::read_file(readings_file(folder, host)).value_or("")).value_or(Readings());
}

}  // namespace

Result<> save_readings(const std::string& folder, const std::string& host, const std::map<std::string, GpuUse>& use,
                       std::span<const Record> running) {
  const Readings before = read_readings(folder, host);
  Readings now{.time = sys::now()};
  for (const auto& [uuid, each] : use) now.cards.push_back({.uuid = uuid, .use = each});
  for (const Record& record : running) {
    const auto earlier = std::ranges::find_if(before.jobs, [&](const JobMeter& each) { return each.is_for(record); });
    JobMeter& job = now.jobs.emplace_back(
        earlier == before.jobs.end() ? JobMeter{.job = record.own_number(), .started = record.moment()} : *earlier);
    for (const Gpu& card : record.gpus) {
      // Slurm's shards and MIG instances are recorded as their cards, whose load is then not one job's.
      const auto has_it = [&](const Record& other) {
        return std::ranges::count(other.gpus, card.uuid, &Gpu::uuid) > 0;
      };
      if (use.contains(card.uuid) && std::ranges::count_if(running, has_it) == 1)
        job.meter.add(card.uuid, use.at(card.uuid), sys::wall_clock());
    }
  }
  TRY(sys::make_folders(folder, 0755));
  return sys::replace_file(readings_file(folder, host), encode(now), 0644);
}

GpuUsage usage_of(const std::string& folder, const Record& record) {
  for (const JobMeter& job : read_readings(folder, record.host).jobs) {
    if (job.is_for(record))
      return job.meter.total(record.gpus.size(), record.ended.value_or(sys::now()) - record.moment());
  }
  return {};
}

void add_readings(const std::string& folder, Seconds idle_after, std::vector<GpuStatus>& cards) {
  constexpr Seconds kRecent{300};
  std::map<std::string, Readings> hosts;
  for (GpuStatus& status : cards) {
    const auto [host, is_new] = hosts.try_emplace(status.gpu.host);
    if (is_new) host->second = read_readings(folder, status.gpu.host);
    const Readings& readings = host->second;
    if (sys::now() - readings.time > kRecent) continue;
    const auto card = std::ranges::find(readings.cards, status.gpu.uuid, &CardReading::uuid);
    if (card != readings.cards.end()) status.use = card->use;
    for (const JobMeter& job : readings.jobs) status.note_idleness(job.meter.idle_time(status.gpu.uuid), idle_after);
  }
}

}  // namespace berth::health
