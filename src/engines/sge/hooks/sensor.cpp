#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "engines/sge/applied.h"
#include "engines/sge/claims.h"
#include "engines/sge/hooks.h"
#include "formats/sge/load_values.h"
#include "formats/sge/resource_map.h"
#include "gpu/probe.h"
#include "node/hook_log.h"
#include "node/watch.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/lines.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

// Asks NVML for each poll, and never keeps execd waiting for a slow answer: that one serves the next poll.
class Watcher {
 public:
  explicit Watcher(Millis patience) : patience_(patience) {}

  const gpu::NvmlReport& latest() {
    if (!probe_ || (probe_->done() && !probe_->is_stuck())) probe_.emplace(patience_);
    const sys::Instant deadline = sys::deadline_in(Seconds(1));
    for (probe_->advance(); !probe_->done() && sys::wait_readable(probe_->fd(), deadline);) probe_->advance();
    if (probe_->done()) report_ = probe_->report();
    return report_;
  }

 private:
  Millis patience_;
  std::optional<gpu::Probe> probe_;
  gpu::NvmlReport report_{.installed = false};
};

void sweep_claims(const queue::Home& home) {
  const Result<std::vector<Record>> ended = Claims::lock(Millis(200)).map([](Claims claims) { return claims.sweep(); });
  for (const Record& record : ended.value_or(std::vector<Record>())) spool_record(home, record);
}

std::string answer_poll(const std::string& folder, const std::vector<GpuStatus>& cards) {
  formats::sge::Values values = formats::sge::load_values_of(cards);
  const Applied applied = read_applied(folder).value_or(Applied());
  const Strings ids = applied.ids_on(sys::host_name());
  const auto is_on_offer = [&](const GpuStatus& status) {
    return status.is_free() && (!applied.is_map || formats::sge::id_of_card(status.gpu, ids));
  };
  if (!applied.is_map || !ids.empty())
    values[applied.resource] = std::to_string(std::ranges::count_if(cards, is_on_offer));
  std::string text = "begin\n";
  for (const auto& [name, value] : values) text += fmt::format("{}:{}:{}\n", sys::full_host_name(), name, value);
  return text + "end\n";
}

}  // namespace

Result<> run_sensor(const std::string& folder) {
  sys::become_root_again();
  const queue::Home home = TRY(queue::Home::locate());
  const config::Settings settings = TRY(home.settings());
  Watcher watcher(settings.probe_timeout);
  node::NodeWatch node(home, settings);
  std::string trouble;
  sys::LineReader polls = TRY(sys::LineReader::open("-"));
  while (const std::optional<std::string_view> line = TRY(polls.next())) {
    if (trim(*line) == "quit") break;
    const gpu::NvmlReport& nvml = watcher.latest();
    sweep_claims(home);
    const Result<std::vector<Gpu>> looked = node.look(nvml);
    if (!looked && std::exchange(trouble, looked.error().message) != trouble)
      node::log_hook_failure("the cards' health was not recorded: " + trouble);
    TRY(sys::write_all(STDOUT_FILENO,
                       answer_poll(folder, card_states(home, nvml, Claims::peek(), settings.idle_memory)),
                       "standard output"));
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }
  return {};
}

}  // namespace berth::engines::sge
