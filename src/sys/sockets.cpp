#include "sys/sockets.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "base/size.h"
#include "sys/environment.h"

namespace berth::sys {
namespace {

// The kernel's limit for one message.
constexpr std::size_t kMostDescriptors = 253;

struct ControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> bytes{};
};

template <class Operation>
Result<Fd> socket_for(const std::string& address, std::string_view action, Operation operation) {
  if (address.size() > kLongestSocketPath) return os_error(ENAMETOOLONG, action, address);
  sockaddr_un name{.sun_family = AF_UNIX};
  address.copy(name.sun_path, address.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || operation(socket.get(), reinterpret_cast<const sockaddr*>(&name), size) != 0) {
    return os_error(errno, action, address);
  }
  return socket;
}

}  // namespace

Result<Fd> listen_at(const std::string& address) {
  return socket_for(address, "listen at", [](int fd, const sockaddr* name, socklen_t size) {
    return ::bind(fd, name, size) == 0 ? ::listen(fd, SOMAXCONN) : -1;
  });
}

Result<Fd> connect_to(const std::string& address) { return socket_for(address, "connect to", ::connect); }

Result<Fd> accept_from(const Fd& listener) {
  Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return os_error(errno, "accept", "a connection");
  return socket;
}

Result<std::pair<Fd, Fd>> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_error(errno, "make", "a socket pair");
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

Fd inherited_listener() {
  constexpr int kFirstPassed = 3;
  if (variable("LISTEN_PID") != std::to_string(::getpid()) || variable("LISTEN_FDS") != "1") return {};
  ::fcntl(kFirstPassed, F_SETFD, FD_CLOEXEC);
  ::fcntl(kFirstPassed, F_SETFL, O_NONBLOCK);
  return Fd(kFirstPassed);
}

Result<Peer> peer_of(const Fd& socket) {
  ucred who{};
  socklen_t size = sizeof who;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &who, &size) != 0)
    return os_error(errno, "identify", "the caller");
  std::vector<gid_t> groups(16);
  size = static_cast<socklen_t>(groups.size() * sizeof(gid_t));
  // When there is too little room, the call says how much it needs.
  while (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    if (errno != ERANGE) return os_error(errno, "identify", "the caller");
    groups.resize(size / sizeof(gid_t));
  }
  groups.resize(size / sizeof(gid_t));
  return Peer{.pid = who.pid, .credentials = {.uid = who.uid, .gid = who.gid, .groups = std::move(groups)}};
}

Result<std::size_t> send_some(const Fd& socket, std::string_view bytes, const std::vector<int>& descriptors) {
  if (descriptors.size() > kMostDescriptors) return os_error(ETOOMANYREFS, "send", "a message");
  iovec data{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer control;
  if (!descriptors.empty()) {
    const std::size_t size = descriptors.size() * sizeof(int);
    const cmsghdr header{.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.bytes.data(), &header, sizeof header);
    std::memcpy(&control.bytes.at(CMSG_LEN(0)), descriptors.data(), size);
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(size);
  }
  const ssize_t sent = ::sendmsg(socket.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return os_error(errno, "send", "a message");
  return static_cast<std::size_t>(sent);
}

Result<std::size_t> receive_some(const Fd& socket, std::string& bytes, std::vector<Fd>& descriptors) {
  std::array<char, 32 * kKiB> buffer;
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  ControlBuffer control;
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.bytes.data(), .msg_controllen = control.bytes.size()};
  const ssize_t got = ::recvmsg(socket.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got < 0) return os_error(errno, "receive", "a message");
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      descriptors.emplace_back(fd);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) return os_error(EMFILE, "receive", "descriptors");
  bytes.append(buffer.data(), static_cast<std::size_t>(got));
  return static_cast<std::size_t>(got);
}

}  // namespace berth::sys
