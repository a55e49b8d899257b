#include "engines/sge/setup/wanted.h"

#include <algorithm>

#include "base/host_list.h"

namespace berth::engines::sge {
namespace {

bool is_plain_word(std::string_view text, std::string_view others) {
  return !text.empty() && is_name_character(text.front()) && std::ranges::all_of(text, [&](char c) {
    return is_name_character(c) || others.find(c) != std::string_view::npos;
  });
}

}  // namespace

Result<Wanted> read_wanted(const Arguments& arguments) {
  Wanted wanted{.resource = arguments.last("resource").value_or(""), .per = arguments.last("per").value_or("")};
  if (arguments.has("resource") && !is_plain_word(wanted.resource, ""))
    return bad_input("--resource: {} is not the name of a complex", quote(wanted.resource));
  if (arguments.has("per") && !is_among(wanted.per, "job slot")) return bad_input("--per: write job or slot");
  for (const GivenOption& option : arguments.options) {
    if (option.name != "host") continue;
    const auto [names, count] = cut(option.value, ':');
    const auto gpus = to_number<std::uint8_t>(count);
    const Strings hosts = TRY(in_context("--host", expand_host_list(names)));
    if (!gpus || hosts.empty() ||
        !std::ranges::all_of(hosts, [](const std::string& host) { return is_plain_word(host, "-."); }))
      return bad_input("--host: {} is not a host and its number of GPUs", quote(option.value))
          .help("write node1:4, or 'node[1-8]:4'");
    for (const std::string& host : hosts) {
      if (std::ranges::count(wanted.hosts, host, &decltype(wanted.hosts)::value_type::first) > 0)
        return bad_input("--host names {} twice", host);
      wanted.hosts.emplace_back(host, *gpus);
    }
  }
  if (wanted.hosts.empty())
    return bad_input("name the hosts that have GPUs").help("for example: --host node1:4 --host node2:8");
  return wanted;
}

}  // namespace berth::engines::sge
