// Distributions ship fmt only as a shared library, which would be loaded at every start, and its header-only mode
// is slow to compile. So this file alone compiles the implementation, and keeps the entry point that others call.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace berth {
namespace {

[[gnu::used]] constexpr std::string (*kKeepVformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace
}  // namespace berth
