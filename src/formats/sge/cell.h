// What Grid Engine's `qconf -sc`, `-se`, `-sq`, `-sp`, `-shgrp` and `-sconf` print.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/size.h"
#include "base/text.h"
#include "formats/setting.h"
#include "formats/source.h"

namespace berth::formats::sge {

struct Cell {
  // Each has the keys name, shortcut, type, relop, requestable, consumable and default.
  std::vector<Entry> complexes;
  std::vector<Entry> hosts;
  std::vector<Entry> host_groups;
  std::vector<Entry> queues;
  std::vector<Entry> parallel_environments;
  std::vector<Entry> configurations;

  [[nodiscard]] const Entry* complex(std::string_view name_or_shortcut) const;
  // The hosts of a list that may name groups.
  [[nodiscard]] Strings hosts_in(std::string_view list) const;
  // A queue's value on one host, given exceptions such as "1,[big=8],[@gpu=4]".
  [[nodiscard]] std::string_view value_on(const Entry& queue, std::string_view key, std::string_view host) const;
};

// A file may hold several listings. False if it holds none.
bool read_listings(const Source& source, Cell& cell);

// The items of "a,b c", which is empty for "NONE". What is in brackets, as in "gpu=2(a b)", is part of its item.
std::vector<std::string_view> items_of(std::string_view list);
// The value of `name` in "slots=32,gpu=4". Of "gpu=2(0 1)", it is the count.
std::optional<std::string_view> value_in(std::string_view list, std::string_view name);
// The same with an RSMAP's ids, as in "2(0 1)".
std::optional<std::string_view> whole_value_in(std::string_view list, std::string_view name);
// A bare number is bytes.
std::optional<Bytes> parse_memory(std::string_view text);
// By their first labels, since a cell may be set to ignore domains.
bool same_host(std::string_view a, std::string_view b);
// Whether a resource's name says that it counts GPUs: gpu, ngpus, gpu_card, cuda.
bool counts_gpus(std::string_view resource);

}  // namespace berth::formats::sge
