#include "queue/channel.h"

#include <cerrno>

#include "sys/sockets.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

constexpr std::size_t kHeaderSize = 6;

Failure closed() { return Failure({.message = "the connection to the queue was closed", .code = ECONNRESET}); }

Failure as_channel_error(Error error) {
  return error.code == EPIPE || error.code == ECONNRESET ? closed() : Failure(std::move(error));
}

}  // namespace

std::string make_frame(std::string_view body) {
  std::string frame{'B', static_cast<char>(kWireVersion)};
  for (unsigned shift = 0; shift < 32; shift += 8) frame += static_cast<char>(body.size() >> shift);
  return frame += body;
}

Failure Channel::nonsense() {
  return Failure({.message = "the queue and this command do not understand each other",
                  .help = "if berth was upgraded, restart the daemon: `berth stop` leaves jobs running",
                  .code = EPROTO});
}

Result<> Channel::send_frame(std::string_view frame, std::vector<int> descriptors,
                             std::optional<sys::Instant> deadline) {
  while (!frame.empty()) {
    Result<std::size_t> sent = sys::send_some(socket_, frame, descriptors);
    if (sent) {
      frame.remove_prefix(*sent);
      descriptors.clear();
      continue;
    }
    pollfd room{.fd = fd(), .events = POLLOUT};
    if (sent.error().code != EAGAIN || !sys::wait_for({&room, 1}, deadline))
      return as_channel_error(std::move(sent.error()));
  }
  return {};
}

Result<std::optional<std::string>> Channel::poll_body() {
  if (std::optional<std::string> body = TRY(take_body())) return body;
  Result<std::size_t> got = sys::receive_some(socket_, unread_, descriptors_);
  if (!got && got.error().code == EAGAIN) return std::nullopt;
  if (!got) return as_channel_error(std::move(got.error()));
  if (*got == 0) return closed();
  return take_body();
}

Result<std::optional<std::string>> Channel::take_body() {
  if (unread_.size() < kHeaderSize) return std::nullopt;
  const auto byte = [&](std::size_t at) { return std::size_t{static_cast<unsigned char>(unread_[at])}; };
  const std::size_t size = byte(2) | byte(3) << 8U | byte(4) << 16U | byte(5) << 24U;
  if (unread_[0] != 'B' || size > kLargestFrame) return nonsense();
  if (byte(1) != kWireVersion) return nonsense().in(fmt::format("wire version {} is not {}", byte(1), kWireVersion));
  if (unread_.size() < kHeaderSize + size) return std::nullopt;
  std::string body = unread_.substr(kHeaderSize, size);
  unread_.erase(0, kHeaderSize + size);
  unread_.shrink_to_fit();
  return body;
}

void Channel::wait() const { sys::wait_readable(fd()); }

}  // namespace berth::queue
