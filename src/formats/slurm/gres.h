#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/cluster.h"

namespace berth::formats::slurm {

// "gpu:a100:2,mps:100", as in a request, a node line or a listing, where "(S:0-1)" may follow each count.
Result<std::vector<Gres>> parse_gres(std::string_view text);
// A count may end in K, M, G, T or P.
std::optional<std::uint64_t> parse_gres_count(std::string_view text);
std::string format_gres(const std::vector<Gres>& list);

// Whether a GPU type is a MIG profile, such as "1g.10gb" or "a100_3g.20gb".
bool is_mig_type(std::string_view type);

}  // namespace berth::formats::slurm
