#include <cstdint>
#include <string_view>

#include "decoders.h"
#include "readers.h"
#include "sys/environment.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string name = berth::sys::variable("BERTH_FUZZ_READER");
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto* const reader = std::ranges::find(berth::kFuzzedReaders, name, &berth::FuzzedReader::name);
  if (!(reader == berth::kFuzzedReaders.end() ? berth::decoder_survives(name, bytes) : berth::survives(*reader, bytes)))
    std::abort();
  return 0;
}
