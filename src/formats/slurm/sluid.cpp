#include "formats/slurm/sluid.h"

#include "base/text.h"

namespace berth::formats::slurm {

// After the "s" are 64 bits in Crockford's base 32, so the first digit has only four. Slurm takes either case, and
// reads O as 0, and I and L as 1.
bool is_sluid(std::string_view text) {
  constexpr std::size_t kLength = 14;
  const std::string plain = lower(text);
  return plain.size() == kLength && plain[0] == 's' && contains("0123456789abcdefilo", plain.substr(1, 1)) &&
         plain.find_first_not_of("0123456789abcdefghijklmnopqrstvwxyz") == std::string::npos;
}

}  // namespace berth::formats::slurm
