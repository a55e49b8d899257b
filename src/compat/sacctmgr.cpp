#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <vector>

#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/ruled_table.h"
#include "formats/flags.h"
#include "queue/client/client.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/users.h"

namespace berth::compat {
namespace {

std::set<std::string> groups_of(const std::string& user) {
  const passwd* const entry = ::getpwnam(user.c_str());
  if (entry == nullptr) return {};
  const gid_t own_group = entry->pw_gid;
  int count = 0;
  ::getgrouplist(user.c_str(), own_group, nullptr, &count);
  std::vector<gid_t> groups(static_cast<std::size_t>(count));
  ::getgrouplist(user.c_str(), own_group, groups.data(), &count);
  std::set<std::string> names;
  for (const gid_t gid : groups) {
    if (const group* const found = ::getgrgid(gid)) names.insert(found->gr_name);
  }
  return names;
}

// The queue takes any account, but a client such as Snakemake refuses one that is not listed. So these are the ones
// that the user is likely to name.
Result<std::set<std::string>> accounts_of(queue::Client& client, const std::string& user) {
  std::set<std::string> accounts = groups_of(user);
  accounts.insert(user);
  if (user == sys::user_name(::geteuid()))
    accounts.insert({sys::variable("SBATCH_ACCOUNT"), sys::variable("SLURM_ACCOUNT")});
  const JobFilter filter = TRY(JobFilter::of({.options = {{.name = "user", .value = user}}}));
  TRY(find_jobs(client, {.ended_since = sys::now() - std::chrono::days(30), .filter = filter},
                [&](const ListedJob& job) { accounts.insert(job.labels.account); }));
  accounts.erase("");
  return accounts;
}

struct Question {
  bool is_of_accounts = false;
  Strings users;
  Strings accounts;
  Strings format;
};

Result<Question> read_question(const Strings& words) {
  const auto is = [&](std::size_t position, std::string_view full, std::size_t least) {
    return position < words.size() && words[position].size() >= least && full.starts_with(lower(words[position]));
  };
  if (!is(0, "list", 1) && !is(0, "show", 2))
    return fail("{} is not supported", words.empty() ? "a dialogue" : quote(words[0]))
        .help("this queue takes any account, and has nothing to set up; there is only list");
  Question question{.is_of_accounts = is(1, "accounts", 2)};
  if (!question.is_of_accounts && !is(1, "users", 1) && !is(1, "associations", 2))
    return fail("only users, accounts and associations can be listed");

  for (const std::string& word : std::span(words).subspan(2)) {
    const auto [name, value] = cut(word, '=');
    const std::string key = lower(name);
    const bool is_name = name == word || is_among(key, "name names");
    const Strings items = items_in_list(name == word ? name : value);
    if (is_among(key, "where withassoc withassociations cluster clusters")) continue;
    if (key == "format") {
      append(question.format, items_in_list(value));
    } else if (is_among(key, "account accounts") || (is_name && question.is_of_accounts)) {
      append(question.accounts, items);
    } else if (is_among(key, "user users") || is_name) {
      append(question.users, items);
    } else {
      return fail("the condition {} is not supported", quote(word));
    }
  }
  if (question.users.empty()) question.users = {sys::user_name(::geteuid())};
  if (question.format.empty())
    question.format = question.is_of_accounts ? Strings{"Account"} : Strings{"User", "Cluster", "Account"};
  return question;
}

}  // namespace

Result<int> sacctmgr(Strings words) {
  static const Options table =
      formats::options_from("associations/s immediate/i noheader/n parsable/p parsable2/P quiet/Q readonly/r");
  const Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  const Question question = TRY(read_question(given.operands));
  const std::vector<RuledColumn> known = {{"User"},           {"Account"},   {"Cluster"},
                                          {"DefaultAccount"}, {"Partition"}, {"QOS", 20}};
  std::vector<std::size_t> fields;
  std::vector<RuledColumn> columns;
  for (const std::string& item : question.format) {
    const auto [position, column] = TRY(find_column(item, known));
    fields.push_back(position);
    columns.push_back(column);
  }

  queue::Client client(TRY(queue::Home::locate()));
  std::string text = heading_lines(columns, given);
  for (const std::string& user : question.users) {
    if (!sys::has_account(user) && user != sys::user_name(::geteuid())) continue;
    // An account that is asked for by name is as good as any other.
    std::set<std::string> accounts(question.accounts.begin(), question.accounts.end());
    if (accounts.empty()) accounts = TRY(accounts_of(client, user));
    for (const std::string& account : accounts) {
      const Strings values = {user, account, std::string(kCluster), user, "", "normal"};
      Strings cells;
      for (const std::size_t field : fields) cells.push_back(values[field]);
      text += table_line(cells, columns, given);
    }
  }
  return show(text);
}

}  // namespace berth::compat
