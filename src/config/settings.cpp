#include "config/settings.h"

#include <algorithm>

#include "base/text.h"
#include "config/policy_settings.h"
#include "config/toml_library.h"
#include "engine_list/engine_list.h"

namespace berth::config {
namespace {

constexpr std::string_view kFlags = "admin_comment hide_user_manager enforce_shares cards_for_jobs_only";

Result<std::string> one_of(const std::string& value, const Strings& allowed) {
  if (std::ranges::count(allowed, value) > 0) return value;
  return bad_input("{} is not one of {}", quote(value), join(allowed, ", "));
}

Result<bool> flag_in(const std::string& value) { return TRY(one_of(value, {"true", "false"})) == "true"; }

// A bare number would be minutes, as everywhere else, which nobody means for these waits.
Result<Seconds> duration_with_unit(const std::string& value) {
  if (is_digits(value))
    return bad_input("{0} has no unit", value).help(fmt::format("write \"{}s\" for seconds", value));
  return parse_duration(value);
}

Result<> apply_flag(std::string_view key, const std::string& value, Settings& settings) {
  if (key == "enforce_shares") settings.enforce_shares = TRY(flag_in(value));
  if (key == "cards_for_jobs_only") settings.cards_for_jobs_only = TRY(flag_in(value));
  if (key == "hide_user_manager") settings.hide_user_manager = TRY(flag_in(value));
  if (key == "admin_comment") settings.admin_comment = TRY(flag_in(value));
  return {};
}

Result<> apply(std::string_view key, const std::string& value, Settings& settings) {
  if (is_among(key, kFlags)) return apply_flag(key, value, settings);
  if (key == "engine") settings.engine = TRY(one_of(value, engine_list::names()));
  if (key == "memory") settings.memory = TRY(parse_size(value));
  if (key == "idle_memory") settings.idle_memory = TRY(parse_size(value));
  if (key == "room_per_user") settings.room_per_user = TRY(parse_size(value));
  if (key == "keep_commands") settings.keep_commands = value == "0" ? Seconds(0) : TRY(duration_with_unit(value));
  if (key == "idle_after") settings.idle_after = TRY(duration_with_unit(value));
  if (key == "kernel_log") settings.kernel_log = value;
  if (key == "half_life") settings.policy.half_life = TRY(duration_with_unit(value));
  if (key == "patience") settings.policy.patience = TRY(duration_with_unit(value));
  if (key == "kill_wait") settings.kill_wait = TRY(duration_with_unit(value));
  if (key == "grace_time") settings.grace_time = TRY(duration_with_unit(value));
  if (key == "reservation_lead") settings.policy.reservation_lead = TRY(duration_with_unit(value));
  if (key == "probe_timeout") settings.probe_timeout = std::max(Seconds(1), TRY(duration_with_unit(value)));
  if (key == "isolation") settings.isolation = TRY(one_of(value, {"auto", "cgroup2", "cgroup1", "none"}));
  if (key == "cgroup") settings.cgroup = value;
  if (key == "database") settings.database = value;
  if (key == "database_writer") settings.database_writer = value;
  if (key == "cpus") {
    settings.cpus = to_number<std::uint32_t>(value);
    if (settings.cpus.value_or(0) == 0) return bad_input("{} is not a whole number of at least 1", quote(value));
  }
  return {};
}

Result<> read_user_table(const toml::node& node, std::string_view file, UserPolicy& policy) {
  const toml::table* const table = node.as_table();
  if (table == nullptr)
    return bad_input("{}:{}: this must be a table", file, node.source().begin.line)
        .help("write [limits] or [users.NAME], with its keys below");
  for (const auto& [key, value] : *table) {
    std::string text = value.value_or(std::string("?"));
    if (const auto* const number = value.as_integer()) text = std::to_string(number->get());
    if (const auto* const flag = value.as_boolean()) text = flag->get() ? "true" : "false";
    TRY(in_context(fmt::format("{}:{}: {}", file, key.source().begin.line, key.str()),
                   apply_user_setting(key.str(), text, policy)));
  }
  return {};
}

// A user's own table starts from [limits].
Result<> read_policies(const toml::table& all, std::string_view file, Policy& policy) {
  if (const toml::node* const limits = all.get("limits")) TRY(read_user_table(*limits, file, policy.usual));
  const toml::node* const users = all.get("users");
  if (users == nullptr) return {};
  if (!users->is_table()) return read_user_table(*users, file, policy.usual);
  for (const auto& [name, table] : *users->as_table())
    TRY(read_user_table(table, file, policy.users[std::string(name.str())] = policy.usual));
  return {};
}

Result<> read_setting(std::string_view key, const toml::node& node, Settings& settings) {
  const std::vector<std::string_view> keys = words(
      "engine cpus memory kill_wait probe_timeout isolation cgroup database database_writer admin_comment idle_memory "
      "hide_user_manager idle_after kernel_log room_per_user keep_commands half_life patience limits users "
      "grace_time reservation_lead enforce_shares cards_for_jobs_only");
  if (std::ranges::count(keys, key) == 0) {
    if (is_among(key, kUserSettings))
      return bad_input("{} is a setting for each user", key).help("put it under a line that says [limits]");
    const auto guess = closest(key, keys);
    return bad_input("unknown setting {}", quote(key)).help(guess ? fmt::format("did you mean {}?", *guess) : "");
  }
  if (const auto* const number = node.as_integer())
    return in_context(key, apply(key, std::to_string(number->get()), settings));
  if (const auto* const flag = node.as_boolean(); flag != nullptr && is_among(key, kFlags))
    return apply(key, flag->get() ? "true" : "false", settings);
  if (const auto* const text = node.as_string()) return in_context(key, apply(key, text->get(), settings));
  return bad_input("{} must be a whole number or text in quotes", key);
}

constexpr std::string_view kEngineSetting =
    R"(# Settings for berth. All are optional, and are read when the queue's daemon starts.

# Who schedules jobs: {}. The default is the one that this host is configured for.
{}
)";

constexpr std::string_view kOtherSettings = R"(
# The CPUs and memory that jobs may ask for in all. The default is what the machine has.
#cpus = 32
#memory = "240G"

# What one user's jobs may take up in the queue, with their scripts and environments.
#room_per_user = "4G"

# For how long after its end a job's command, script and environment are kept, for `berth show` and `berth rerun`.
# They count towards room_per_user, and the oldest go first. With "0" they go as the job ends.
#keep_commands = "30d"

# How long a job has between TERM and KILL, when it is cancelled or reaches its time limit.
#kill_wait = "10s"

# How long a preempted job has to save its work. kill_wait comes after this.
#grace_time = "30s"

# Whether a job is stopped when it stays above its --gpu-share. Otherwise it is only reported.
#enforce_shares = false

# Whether programs that users start at a login are kept from opening the cards. This needs systemd and cgroup v2.
#cards_for_jobs_only = false

# How long NVML may take over one card before that card counts as unresponsive.
#probe_timeout = "10s"

# A card on which processes that no job started compute is not handed out, unless they are idle and hold no more
# than this. Displays never count. With "0", any process at all keeps a card.
#idle_memory = "1G"

# A card that a job holds is pointed out once it has done nothing for this long.
#idle_after = "15m"

# Where the driver's Xid messages are read: /dev/kmsg, a file such as /var/log/kern.log, or "" for nowhere.
#kernel_log = "/dev/kmsg"

# What keeps jobs from each other's cards: "auto", "cgroup2", "cgroup1" or "none".
# With "cgroup2" or "cgroup1", the daemon refuses to start if it cannot have it.
#isolation = "auto"

# The cgroup under which berth makes its own, relative to the top of the hierarchy. With "", that is a scope which
# systemd delegates to berth or, where there is no systemd, the top itself.
#cgroup = ""

# A user's own systemd can move a process out of its job, so confined jobs cannot reach it. With false they can, as
# snaps and `systemd-run --user` need, and CUDA_VISIBLE_DEVICES then holds UUIDs.
#hide_user_manager = true

# Keep history in PostgreSQL, for a whole cluster. Every user can read this file, so put passwords in ~/.pgpass.
#database = "host=db dbname=berth user=berth_reader"
# How `berth history sync`, `import` and `prune` connect, if not in the same way.
#database_writer = "host=db dbname=berth user=berth_node"

# Whether `berth history sync` adds each Slurm job's cards to its AdminComment, where plain `sacct` shows them.
#admin_comment = false

# Whoever has had the least GPU time goes first. Use of this long ago counts half.
#half_life = "7d"

# A job that has been its owner's next for this long goes ahead of everyone, whatever their use and priority.
# A job without a time limit needs four times as long. After seven times as long, no job may pass either.
#patience = "24h"

# A job without a time limit does not start on a card that `berth reserve` has set aside from less than this far ahead.
#reservation_lead = "24h"

# For each user: the most that may run at once, the longest --time, and the --time of a job that states none.
#[limits]
#max_gpus = 4
#max_jobs = 16
#max_time = "3d"
#default_time = "1d"
# Whether jobs that do not say are preemptible: true, false, or "past_max_gpus" for those that max_gpus keeps waiting.
#preemptible = false

# One user's own limits. A higher priority always goes first, and a share of 2 gets twice the GPU time.
#[users.alice]
#priority = 1
#share = 2
#max_gpus = "unlimited"
)";

std::string settings_with_engine_line(std::string_view line) {
  Strings names = engine_list::names();
  for (std::string& name : names) name = fmt::format("\"{}\"", name);
  return fmt::format(kEngineSetting, engine_list::as_choices(std::move(names)), line).append(kOtherSettings);
}

}  // namespace

Result<Settings> parse_settings(std::string_view text, std::string_view file) {
  // toml++ limits the nesting of values, and not that of keys, which it follows until the stack is gone.
  constexpr std::ptrdiff_t kMostDots = 5000;
  if (std::ranges::count(text, '.') > kMostDots)
    return bad_input("{}: it has more than {} dots, so its keys could be nested too deeply to read", file, kMostDots)
        .help("put what many users have in common under [limits]");
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    const toml::source_position at = parsed.error().source().begin;
    return bad_input("{}:{}:{}: {}", file, at.line, at.column, parsed.error().description());
  }
  Settings settings;
  TRY(read_policies(parsed.table(), file, settings.policy));
  for (const auto& [key, node] : parsed.table()) {
    if (is_among(key.str(), "limits users")) continue;
    TRY(in_context(fmt::format("{}:{}", file, key.source().begin.line), read_setting(key.str(), node, settings)));
  }
  return settings;
}

std::string_view commented_settings() {
  static const std::string text =
      settings_with_engine_line(fmt::format("#engine = \"{}\"", engine_list::default_name()));
  return text;
}

std::string settings_for_engine(std::string_view engine) {
  return settings_with_engine_line(fmt::format("engine = \"{}\"", engine));
}

}  // namespace berth::config
