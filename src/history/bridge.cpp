#include "history/bridge.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace berth::history {
namespace {

constexpr std::size_t kSizeDigits = 10;

// The packages only recommend libpq, and without it the loader ends berth-pg at once.
Failure bridge_has_ended() {
  return fail("berth-pg has ended")
      .help("it needs libpq.so.5, from the package libpq5 or libpq; `ldd` shows if that is missing");
}

Result<std::string> receive_exactly(int socket, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket, bytes.data() + done, size - done, 0));
    if (count <= 0) return bridge_has_ended();
    done += static_cast<std::size_t>(count);
  }
  return bytes;
}

}  // namespace

Result<> send_frame(int socket, std::string_view bytes) {
  const std::string frame = fmt::format("{:0{}}{}", bytes.size(), kSizeDigits, bytes);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0 && errno == EPIPE) return bridge_has_ended();
    if (count < 0) return os_error(errno, "write to", "berth-pg");
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<std::string> receive_frame(int socket) {
  const std::string digits = TRY(receive_exactly(socket, kSizeDigits));
  return receive_exactly(socket, to_number<std::uint32_t>(digits).value_or(0));
}

}  // namespace berth::history
