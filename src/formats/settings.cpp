#include "formats/settings.h"

#include <algorithm>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/text.h"

namespace berth::formats {
namespace {

Result<std::string> one_of(const std::string& value, const Strings& allowed) {
  if (std::ranges::count(allowed, value) > 0) return value;
  return bad_input("{} is not one of {}", quote(value), join(allowed, ", "));
}

// A bare number would be minutes, as everywhere else, which nobody means for these waits.
Result<Seconds> duration_with_unit(const std::string& value) {
  if (is_digits(value))
    return bad_input("{0} has no unit", value).help(fmt::format("write \"{}s\" for seconds", value));
  return parse_duration(value);
}

Result<> apply(std::string_view key, const std::string& value, Settings& settings) {
  if (key == "engine") settings.engine = TRY(one_of(value, {"local", "slurm", "sge"}));
  if (key == "memory") settings.memory = TRY(parse_size(value));
  if (key == "idle_memory") settings.idle_memory = TRY(parse_size(value));
  if (key == "kill_wait") settings.kill_wait = TRY(duration_with_unit(value));
  if (key == "probe_timeout") settings.probe_timeout = std::max(Seconds(1), TRY(duration_with_unit(value)));
  if (key == "isolation") settings.isolation = TRY(one_of(value, {"auto", "cgroup2", "cgroup1", "none"}));
  if (key == "cgroup") settings.cgroup = value;
  if (key == "database") settings.database = value;
  if (key == "database_writer") settings.database_writer = value;
  if (key == "admin_comment") settings.admin_comment = TRY(one_of(value, {"true", "false"})) == "true";
  if (key == "cpus") {
    settings.cpus = to_number<std::uint32_t>(value);
    if (settings.cpus.value_or(0) == 0) return bad_input("{} is not a whole number of at least 1", quote(value));
  }
  return {};
}

Result<> read_setting(std::string_view key, const toml::node& node, Settings& settings) {
  const std::vector<std::string_view> keys = {"engine",          "cpus",          "memory",     "kill_wait",
                                              "probe_timeout",   "isolation",     "cgroup",     "database",
                                              "database_writer", "admin_comment", "idle_memory"};
  if (std::ranges::count(keys, key) == 0) {
    const auto guess = closest(key, keys);
    return bad_input("unknown setting {}", quote(key)).help(guess ? fmt::format("did you mean {}?", *guess) : "");
  }
  if (const auto* const number = node.as_integer())
    return in_context(key, apply(key, std::to_string(number->get()), settings));
  if (const auto* const flag = node.as_boolean(); flag != nullptr && key == "admin_comment")
    return apply(key, flag->get() ? "true" : "false", settings);
  if (const auto* const text = node.as_string()) return in_context(key, apply(key, text->get(), settings));
  return bad_input("{} must be a whole number or text in quotes", key);
}

}  // namespace

Result<Settings> parse_settings(std::string_view text, std::string_view file) {
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    const toml::source_position at = parsed.error().source().begin;
    return bad_input("{}:{}:{}: {}", file, at.line, at.column, parsed.error().description());
  }
  Settings settings;
  for (const auto& [key, node] : parsed.table()) {
    TRY(in_context(fmt::format("{}:{}", file, key.source().begin.line), read_setting(key.str(), node, settings)));
  }
  return settings;
}

std::string_view commented_settings() {
  return R"(# Settings for berth. All are optional, and are read when the queue's daemon starts.

# Who schedules jobs: "local", "slurm" or "sge". The default is the one that this host is configured for.
#engine = "local"

# The CPUs and memory that jobs may ask for in all. The default is what the machine has.
#cpus = 32
#memory = "240G"

# How long a job has between TERM and KILL, when it is cancelled or reaches its time limit.
#kill_wait = "10s"

# How long NVML may take over one card before that card counts as unresponsive.
#probe_timeout = "10s"

# A card on which processes that no job started compute is not handed out, unless they are idle and hold no more
# than this. Displays never count. With "0", any process at all keeps a card.
#idle_memory = "1G"

# What keeps jobs from each other's cards: "auto", "cgroup2", "cgroup1" or "none".
# With "cgroup2" or "cgroup1", the daemon refuses to start if it cannot have it.
#isolation = "auto"

# The cgroup under which berth makes its own, relative to the top of the hierarchy.
#cgroup = "/"

# Keep history in PostgreSQL, for a whole cluster. Every user can read this file, so put passwords in ~/.pgpass.
#database = "host=db dbname=berth user=berth_reader"
# How `berth history sync`, `import` and `prune` connect, if not in the same way.
#database_writer = "host=db dbname=berth user=berth_node"

# Whether `berth history sync` adds each Slurm job's cards to its AdminComment, where plain `sacct` shows them.
#admin_comment = false
)";
}

}  // namespace berth::formats
