#include <algorithm>

#include "compat/columns.h"
#include "compat/commands.h"
#include "compat/node.h"
#include "formats/flags.h"
#include "sys/environment.h"

namespace berth::compat {
namespace {

std::string short_state(const Node& node) {
  const std::string state = node.state();
  return state.substr(0, state == "mixed" ? 3 : 5);
}

const std::vector<Field<Node>>& node_fields() {
  using N = const Node&;
  using S = std::string;
  static const std::vector<Field<Node>> fields = {
      {{'P', "partition", "PARTITION"},
       [](N node) { return node.partition + (node.partition == kPartition ? "*" : ""); }},
      {{'R', "partitionname", "PARTITION"}, [](N node) { return node.partition; }},
      {{'a', "available", "AVAIL"}, [](N) { return S("up"); }},
      {{'l', "time", "TIMELIMIT"}, [](N) { return S("infinite"); }},
      {{'L', "defaulttime", "DEFAULTTIME"}, [](N) { return S("n/a"); }},
      {{'s', "size", "JOB_SIZE"}, [](N) { return S("1-infinite"); }},
      {{'r', "root", "ROOT"}, [](N) { return S("no"); }},
      {{'h', "oversubscribe", "OVERSUBSCRIBE"}, [](N) { return S("NO"); }},
      {{'g', "groups", "GROUPS"}, [](N) { return S("all"); }},
      {{'D', "nodes", "NODES"}, [](N) { return S("1"); }},
      {{'A', "nodeai", "NODES(A/I)"}, [](N node) { return S(node.used_cpus > 0 ? "1/0" : "0/1"); }},
      {{'F', "nodeaiot", "NODES(A/I/O/T)"}, [](N node) { return S(node.used_cpus > 0 ? "1/0/0/1" : "0/1/0/1"); }},
      {{'t', "statecompact", "STATE"}, short_state},
      {{'T', "statelong", "STATE"}, [](N node) { return node.state(); }},
      {{'N', "nodelist", "NODELIST"}, [](N node) { return node.name; }},
      {{'n', "nodehost", "HOSTNAMES"}, [](N node) { return node.name; }},
      {{'o', "nodeaddr", "NODE_ADDR"}, [](N node) { return node.name; }},
      {{'c', "cpus", "CPUS"}, [](N node) { return std::to_string(node.cpus); }},
      {{'C', "cpusstate", "CPUS(A/I/O/T)"},
       [](N node) { return fmt::format("{}/{}/0/{}", node.used_cpus, node.cpus - node.used_cpus, node.cpus); }},
      {{'z', "socketcorethread", "S:C:T"}, [](N node) { return fmt::format("{}:1:1", node.cpus); }},
      {{'m', "memory", "MEMORY"}, [](N node) { return std::to_string(node.memory / kMiB); }},
      {{0, "allocmem", "ALLOCMEM"}, [](N node) { return std::to_string(node.used_memory / kMiB); }},
      {{'d', "disk", "TMP_DISK"}, [](N) { return S("0"); }},
      {{'w', "weight", "WEIGHT"}, [](N) { return S("1"); }},
      {{'f', "features", "AVAIL_FEATURES"}, [](N) { return S("(null)"); }},
      {{'b', "features_act", "ACTIVE_FEATURES"}, [](N) { return S("(null)"); }},
      {{'E', "reason", "REASON"}, [](N) { return S("none"); }},
      {{'G', "gres", "GRES"}, [](N node) { return node.gres(); }},
      {{0, "gresused", "GRES_USED"}, [](N node) { return fmt::format("gpu:{}", node.used_gpus); }},
      {{'V', "cluster", "CLUSTER"}, [](N) { return S(kCluster); }},
      {{'v', "version", "VERSION"}, [](N) { return S(kRelease); }},
  };
  return fields;
}

std::string usual_node_format(const Arguments& given) {
  if (given.has("Node"))
    return given.has("long") ? "%#N  %.6D %.9P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%#N  %.6D %.9P %6t";
  if (given.has("summarize")) return "%#P %.5a %.10l %.16F %N";
  if (given.has("long")) return "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N";
  const std::string own = sys::variable("SINFO_FORMAT");
  return own.empty() ? "%#P %.5a %.10l %.6D %.6t %N" : own;
}

}  // namespace

Result<int> sinfo(Strings words) {
  static const Options table = formats::options_from(
      "all/a clusters/M= exact/e format/o= Format/O= local long/l noconvert Node/N nodes/n= noheader/h partition/p= "
      "responding/r sort/S= states/t= summarize/s");
  const Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  queue::Client client(TRY(queue::Home::locate()));
  const Node node = TRY(this_node(client));
  const auto allows = [&](std::string_view option, const std::string& values) {
    const Strings wanted = listed(given, option);
    return wanted.empty() ||
           std::ranges::any_of(wanted, [&](const std::string& each) { return is_among(lower(each), lower(values)); });
  };
  std::vector<Node> rows;
  Strings partitions = listed(given, "partition");
  if (partitions.empty()) partitions = {node.partition};
  for (const std::string& partition : partitions) {
    if (allows("nodes", node.name) && allows("states", "all " + node.state() + " " + short_state(node)))
      rows.emplace_back(node).partition = partition;
  }
  const std::string format = given.last("Format").value_or(given.last("format").value_or(usual_node_format(given)));
  sys::BufferedOutput output;
  if (given.has("long") && !given.has("noheader")) output.write(date_line());
  const auto each_row = [&](const std::function<void(const Node&)>& visit) -> Result<> {
    std::ranges::for_each(rows, visit);
    return {};
  };
  TRY(print_rows<Node>(each_row, node_fields(), format, given.has("Format"), !given.has("noheader"), output));
  TRY(output.finish());
  return 0;
}

}  // namespace berth::compat
