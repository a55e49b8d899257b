#include <csignal>

#include "base/host_list.h"
#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/scontrol_show.h"
#include "compat/scontrol_update.h"
#include "formats/flags.h"
#include "sys/buffered_output.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/signals.h"

namespace berth::compat {
namespace {

std::string block_of(Strings lines, const Arguments& given) {
  for (std::string& line : lines) line = printable(given.has("oneliner") ? trim(line) : line);
  return given.has("oneliner") ? join(lines, " ") + "\n" : join(lines, "\n   ") + "\n\n";
}

Result<int> show_jobs(queue::Client& client, const std::string& id, const Arguments& given) {
  JobSearch search{.ended_since = id.empty() ? sys::now() - kMinJobAge : Time()};
  if (!id.empty()) search.ids = TRY(job_ids_in({id}));
  sys::BufferedOutput output;
  bool has_found_any = false;
  TRY(find_jobs(client, search, [&](const ListedJob& job) {
    has_found_any = true;
    output.write(block_of(job_lines(job, given.has("details")), given));
  }));
  if (!has_found_any && !id.empty()) return unknown_job();
  if (!has_found_any) output.write("No jobs in the system\n");
  TRY(output.finish());
  return 0;
}

Result<int> show_entity(const Arguments& given) {
  const Strings& words = given.operands;
  const auto [kind, attached] = cut(words.size() > 1 ? std::string_view(words[1]) : "", '=');
  const std::string name = words.size() > 2 ? words[2] : std::string(attached);
  const auto is = [entity = lower(kind)](std::string_view full) {
    return entity.size() >= 3 && full.starts_with(entity);
  };
  if (is("hostnames") || is("hostlist")) {
    const Strings hosts = TRY(expand_host_list(name.empty() ? sys::variable("SLURM_JOB_NODELIST") : name));
    if (hosts.empty()) return fail("host list is empty");
    return show((is("hostnames") ? join(hosts, "\n") : compress_host_list(hosts)) + "\n");
  }
  queue::Client client(TRY(queue::Home::locate()));
  if (is("config")) return show(configuration_text(TRY(client.home().settings()).kill_wait));
  if (is("jobs") || is("jobid")) return show_jobs(client, name, given);
  if (!is("nodes") && !is("partitions")) return fail("show {} is not supported", kind);
  Node node = TRY(this_node(client));
  if (is("partitions")) {
    if (!name.empty()) node.partition = name;
    return show(block_of(partition_lines(node), given));
  }
  if (name.empty() || name == node.name) return show(block_of(node_lines(node, given.has("details")), given));
  TRY(show(fmt::format("Node {} not found\n", printable(name))));
  return 1;
}

Result<int> change_jobs(JobAction action, const Strings& words) {
  Strings texts;
  for (const std::string& word : std::span(words).subspan(1))
    append(texts, items_in_list(contains(word, "=") ? cut(word, '=').second : word));
  if (texts.empty()) return fail("too few arguments for keyword:{}", words[0]);
  // A job may requeue itself, and is then told to end before this has its answer.
  sys::ignore_signal(SIGTERM);
  queue::Client client(TRY(queue::Home::locate()));
  std::vector<JobId> ids = TRY(job_ids_in(texts));
  const auto changed = TRY(client.call<queue::Changed>(queue::Change{.action = action, .jobs = std::move(ids)}));
  for (const queue::Refusal& refusal : changed.refusals) remark("scontrol", "error: " + refusal.error.message);
  return changed.refusals.empty() ? 0 : 1;
}

}  // namespace

Result<int> scontrol(Strings words) {
  static const Options table = formats::options_from("all/a clusters/M= details/d local oneliner/o quiet/Q verbose/v");
  const Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  const std::string verb = given.operands.empty() ? "" : lower(given.operands[0]);
  if (is_among(verb, "show sho sh")) return show_entity(given);
  if (is_among(verb, "hold uhold")) return change_jobs(JobAction::kHold, given.operands);
  if (verb == "release") return change_jobs(JobAction::kRelease, given.operands);
  if (verb == "requeue") return change_jobs(JobAction::kRequeue, given.operands);
  if (verb == "update") return update_jobs({given.operands.begin() + 1, given.operands.end()});
  if (verb != "ping")
    return fail("{} is not supported", verb.empty() ? "a dialogue" : quote(verb))
        .help("there are show, update, hold, release, requeue and ping");
  TRY(queue::Client(TRY(queue::Home::locate())).call<Status>(queue::GetStatus()));
  return show(fmt::format("Slurmctld(primary) at {} is UP\n", sys::host_name()));
}

}  // namespace berth::compat
