#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "formats/sge/xml.h"
#include "model/gpu.h"

namespace berth::formats::sge {

// What berth's load sensor reports beside the count of free cards. With these a submit host knows every card and its
// holder, and a job can ask for a model, without any store that the hosts share.

constexpr std::string_view kModelValue = "berth_gpu_model";    // "mixed" for a host whose cards differ.
constexpr std::string_view kMemoryValue = "berth_gpu_memory";  // Of its smallest card.

// execd overruns a buffer at 1,000 bytes, so each of these values holds only so many cards.
constexpr std::size_t kCardsInValue = 8;
// "berth_cards", "berth_cards2" and so on.
std::string cards_value_name(std::size_t position);

// "nvidia_a100_sxm4_40gb"
std::string model_word(std::string_view model);
Values load_values_of(const std::vector<GpuStatus>& cards);
std::vector<GpuStatus> cards_in(const ListedHost& host);

}  // namespace berth::formats::sge
