#include "views/top.h"

#include <unistd.h>

#include "cli/verb.h"
#include "sys/environment.h"
#include "sys/screen.h"

namespace berth::cli {
namespace {

constexpr std::size_t kMostWaitingShown = 500;

// If the engine does not answer, what it last said stays up under a warning.
Result<> refresh(engines::Engine& engine, const std::string& user, views::Snapshot& snapshot) {
  std::vector<GpuStatus> cards = TRY(engine.gpus());
  engines::QueueListing listing = TRY(engine.queue(user, kMostWaitingShown));
  snapshot = {.engine = std::string(engine.name()),
              .is_cluster = !engine.runs_jobs_here(),
              .time = sys::now(),
              .cards = std::move(cards),
              .entries = std::move(listing.entries),
              .has_more = listing.cut_short};
  return {};
}

void scroll(std::string_view keys, views::Viewport& viewport) {
  if (contains(keys, "\t")) viewport.scrolls_jobs = !viewport.scrolls_jobs;
  std::size_t& first = viewport.scrolls_jobs ? viewport.first_job : viewport.first_card;
  const std::size_t page = std::max<std::size_t>(1, viewport.rows / 3);
  for (; !keys.empty(); keys.remove_prefix(1)) {
    const auto is = [&](std::string_view names) {
      return std::ranges::any_of(split(names, '|'), [&](std::string_view name) { return keys.starts_with(name); });
    };
    if (is("j|\033[B|\033OB")) ++first;
    if (is(" |\033[6~")) first += page;
    if (is("k|\033[A|\033OA")) first -= std::min<std::size_t>(first, 1);
    if (is("b|\033[5~")) first -= std::min(first, page);
    if (is("g|\033[H|\033[1~")) first = 0;
    if (is("G|\033[F|\033[4~")) first = UINT32_MAX;
  }
}

Result<int> top(const Arguments& arguments) {
  const auto engine = TRY(engine_for(arguments));
  // Each question costs a cluster's controller.
  const std::string every = arguments.last("interval").value_or(engine->runs_jobs_here() ? "1" : "10");
  const Seconds interval = TRY(in_context("--interval", parse_duration(is_digits(every) ? every + "s" : every)));
  if (interval < Seconds(1)) return bad_input("--interval must be a second or more");
  const std::string user = arguments.last("user").value_or("");
  views::Snapshot snapshot;
  TRY(refresh(*engine, user, snapshot));
  views::Viewport viewport{.rows = UINT32_MAX, .columns = UINT32_MAX, .coloured = colour_wanted()};
  if (arguments.has("once") || ::isatty(STDOUT_FILENO) == 0 || ::isatty(STDIN_FILENO) == 0 ||
      sys::variable("TERM") == "dumb")
    return print(join(views::draw_top(snapshot, viewport), "\n") + "\n");

  sys::Screen screen;
  for (sys::Instant due = sys::deadline_in(interval);;) {
    const sys::Screen::Size size = sys::Screen::size();
    std::tie(viewport.rows, viewport.columns) = std::tie(size.rows, size.columns);
    TRY(sys::Screen::draw(views::draw_top(snapshot, viewport)));
    const std::optional<std::string> keys = screen.wait(due);
    if (!keys || contains(*keys, "q")) return 0;
    scroll(*keys, viewport);
    if (sys::steady_now() < due) continue;
    std::string told;
    const sys::ToldInto quiet(told);
    const Result<> refreshed = refresh(*engine, user, snapshot);
    snapshot.trouble = refreshed ? told : refreshed.error().message;
    due = sys::deadline_in(interval);
  }
}

}  // namespace

Verb top_verb() {
  return {
      .usage = "[OPTIONS]",
      .details =
          R"(q quits. The arrows, Page Up, Page Down, Home and End scroll, and Tab moves between the cards and the jobs.
Without a terminal, it prints one screen.
)",
      .options = {{"interval", 'n', "SECONDS", "between looks (default 1, and 10 on a cluster)"},
                  {"user", 'u', "USER", "only this user's jobs"},
                  {"once", 0, "", "print one screen, and end"},
                  engine_option()},
      .most_operands = 0,
      .run = top};
}

}  // namespace berth::cli
