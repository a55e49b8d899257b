// Messages, and descriptors with them, over a Unix stream socket.
//
// A frame is the byte 'B', the wire version, a 4-byte little-endian length, and a body in the encoding of base/codec.h.
// Appending a member or a message keeps the version. The first six bytes never change, so that any two versions of
// berth can tell that they differ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/size.h"
#include "sys/fd.h"
#include "sys/host.h"

namespace berth::queue {

constexpr std::uint8_t kWireVersion = 1;
// Room for the largest script, environment, command line and sweep together.
constexpr Bytes kLargestFrame = 32 * kMiB;

std::string make_frame(std::string_view body);

class Channel {
 public:
  Channel() = default;
  explicit Channel(sys::Fd socket) : socket_(std::move(socket)) {}

  [[nodiscard]] const sys::Fd& socket() const { return socket_; }
  [[nodiscard]] int fd() const { return socket_.get(); }
  sys::Fd release() { return std::move(socket_); }

  // Waits for room until the deadline. Fails with ECONNRESET if the other end has gone.
  template <class Message>
  Result<> send(const Message& message, const std::vector<int>& descriptors = {},
                std::optional<sys::Instant> deadline = std::nullopt) {
    return send_frame(make_frame(encode(message)), descriptors, deadline);
  }

  // Reads what has arrived, without waiting, and gives the next message if it is whole. Fails with ECONNRESET if the
  // other end has gone, and with EPROTO if what it sent makes no sense.
  template <class Message>
  Result<std::optional<Message>> poll() {
    const std::optional<std::string> body = TRY(poll_body());
    if (!body) return std::nullopt;
    std::optional<Message> message = decode<Message>(*body);
    if (!message) return nonsense();
    return message;
  }

  template <class Message>
  Result<Message> receive() {
    for (;; wait()) {
      if (std::optional<Message> message = TRY(poll<Message>())) return *std::move(message);
    }
  }

  // The descriptors that have arrived so far.
  std::vector<sys::Fd> take_descriptors() { return std::exchange(descriptors_, {}); }
  [[nodiscard]] std::size_t descriptors_held() const { return descriptors_.size(); }
  [[nodiscard]] Bytes bytes_held() const { return unread_.size(); }

 private:
  Result<> send_frame(std::string_view frame, std::vector<int> descriptors, std::optional<sys::Instant> deadline);
  Result<std::optional<std::string>> poll_body();
  Result<std::optional<std::string>> take_body();
  void wait() const;
  static Failure nonsense();

  sys::Fd socket_;
  std::string unread_;
  std::vector<sys::Fd> descriptors_;
};

}  // namespace berth::queue
