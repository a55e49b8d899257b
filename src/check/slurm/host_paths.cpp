#include <cerrno>

#include "check/site_rules.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::check {
namespace {

constexpr Chapter kHostPathChapter = R"rules(
# This host's Slurm
== missing-on-this-host
The configuration names something that this host lacks: a device, a Prolog or Epilog, a SPANK plugin, or the plugin that
`AutoDetect` needs, which many packaged builds leave out. It is looked for only when `berth check` is given no path.
A relative `Prolog` or `Epilog` is beside slurm.conf from Slurm 23.11, and a `TaskProlog` or `TaskEpilog` from 25.11.
)rules";

std::optional<bool> has_plugin(const slurm::SlurmConf& conf, std::string_view name) {
  constexpr std::string_view kUsual =
      "/usr/lib64/slurm:/usr/lib/slurm:/usr/local/lib/slurm:/usr/lib/x86_64-linux-gnu/slurm-wlm:/usr/lib/"
      "aarch64-linux-gnu/slurm-wlm";
  std::optional<bool> found;
  for (const std::string_view folder :
       split(conf.find("PluginDir") != nullptr ? value_of(conf.find("PluginDir")) : kUsual, ':')) {
    if (sys::exists(fmt::format("{}/{}", folder, name))) return true;
    if (sys::exists(fmt::format("{}/gres_gpu.so", folder))) found = false;
  }
  return found;
}

void check_own_devices(const slurm::SlurmConf& conf, const slurm::GresRecords& records, Findings& out) {
  for (const slurm::GresRecord* const record : records) {
    for (const std::string& file : record->files) {
      if (!record->is_known || sys::exists(file)) continue;
      out.error("missing-on-this-host", record->file->span, "{} is not there, so slurmd waits for it and then stops",
                file)
          .help("`berth doctor` shows this host's cards, and why a node may be missing");
    }
  }
  const Setting* const method = slurm::autodetect_of(records);
  const std::string plugin = fmt::format("gpu_{}.so", lower(value_of(method)));
  if (is_among(plugin, "gpu_nvml.so gpu_rsmi.so gpu_oneapi.so") && has_plugin(conf, plugin) == false) {
    out.error("missing-on-this-host", method->span,
              "this Slurm was built without {}, so it finds no GPU and the node is drained", plugin)
        .help("list the cards with File=, or install the plugin");
  }
}

void check_own_hook(const Site& site, const slurm::SlurmConf& conf, const Setting& hook, Findings& out) {
  std::string path = hook.value;
  if (!path.starts_with('/')) {
    const slurm::Release relative_since = lower(hook.key).starts_with("task") ? 2511 : 2311;
    if (site.release.value_or(relative_since) < relative_since) {
      out.error("missing-on-this-host", hook.span, "before Slurm {}, {} is not looked for beside slurm.conf",
                slurm::format_release(relative_since), quote(path))
          .help("write its whole path");
      return;
    }
    path = fmt::format("{}/{}", sys::parent_of(conf.config.files.front()->path), path);
  }
  if (const auto status = sys::status_of(path); status ? (status->st_mode & 0111U) != 0 : errno == EACCES) return;
  out.error("missing-on-this-host", hook.span, "{} cannot be run here, so the first job fails and may drain the node",
            quote(path))
      .help("install it, and make it executable");
}

void check_own_hooks(const Site& site, const slurm::SlurmConf& conf, Findings& out) {
  const bool runs_every_line = site.release.value_or(slurm::kSeveralPrologsSince) >= slurm::kSeveralPrologsSince;
  for (const Entry& line : conf.config.lines) {
    const Setting& hook = line.head();
    const std::string key = lower(hook.key);
    if (!is_among(key, "prolog epilog taskprolog taskepilog") || contains_any(hook.value, "* ? [")) continue;
    if (&hook == conf.find(key) || (runs_every_line && is_among(key, "prolog epilog")))
      check_own_hook(site, conf, hook, out);
  }
}

void check_plugstack(const Source& source, Findings& out) {
  for (const std::string_view line : split(source.text, '\n')) {
    const std::vector<std::string_view> fields = words(line);
    if (fields.size() < 2 || !is_among(fields[0], "required optional") || !fields[1].starts_with('/') ||
        sys::exists(std::string(fields[1])))
      continue;
    const bool is_required = fields[0] == "required";
    out.add(is_required ? Severity::kError : Severity::kWarning, "missing-on-this-host", span_of(source, fields[1]),
            "the plugin is not there, so {}", is_required ? "slurmd and srun fail" : "every srun prints an error")
        .help("install it, or remove the line");
  }
}

void check_host_paths(const Site& site, Findings& out) {
  if (!site.is_this_host || !site.slurm) return;
  for (const Source* const source : site.files_of(FileKind::kPlugstack)) check_plugstack(*source, out);
  for (const std::string& node : own_node_names(*site.slurm)) {
    check_own_hooks(site, *site.slurm, out);
    if (site.gres && contains(value_of(site.slurm->line_of(node).find("Gres")), "gpu"))
      check_own_devices(*site.slurm, site.gres->records_of(node), out);
  }
}

}  // namespace

Strings own_node_names(const slurm::SlurmConf& conf) {
  const std::string host = sys::host_name();
  if (conf.line_of_node.contains(host)) return {host};
  for (const slurm::NodeLine& node : conf.node_lines) {
    if (node.names.size() == 1 && is_among(node.line->value("NodeHostname"), host + " localhost")) return node.names;
  }
  return conf.line_of_node.contains("localhost") ? Strings{"localhost"} : Strings();
}

SiteRules host_path_rules() { return {.chapter = kHostPathChapter, .check = check_host_paths}; }

}  // namespace berth::check
