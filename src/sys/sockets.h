// Unix stream sockets. An address that starts with a NUL byte is abstract: it has no file.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "sys/fd.h"
#include "sys/users.h"

namespace berth::sys {

constexpr std::size_t kLongestSocketPath = 107;

// The listener does not block.
Result<Fd> listen_at(const std::string& address);
// Fails with EAGAIN rather than waiting for room in the listener's backlog.
Result<Fd> connect_to(const std::string& address);
// Fails with EAGAIN when nobody is waiting.
Result<Fd> accept_from(const Fd& listener);
Result<std::pair<Fd, Fd>> socket_pair();
// The listener that systemd passed to this process, if it did.
Fd inherited_listener();

struct Peer {
  pid_t pid = 0;
  Credentials credentials;
};
// Who made the other end, as the kernel vouches.
Result<Peer> peer_of(const Fd& socket);

// Neither waits; both fail with EAGAIN instead. They return the number of bytes moved.
Result<std::size_t> send_some(const Fd& socket, std::string_view bytes, const std::vector<int>& descriptors);
Result<std::size_t> receive_some(const Fd& socket, std::string& bytes, std::vector<Fd>& descriptors);

}  // namespace berth::sys
