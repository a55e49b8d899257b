#include "gpu/card_lock.h"

#include "sys/sockets.h"
#include "sys/waiting.h"

namespace berth::gpu {

std::string lock_address(const Gpu& card, const std::string& home) {
  const std::string scope = card.simulated ? fmt::format("{:016x}/", stable_hash(home)) : "";
  return fmt::format("{}berth/gpu/{}{}", '\0', scope, card.uuid);
}

Result<sys::Fd> take_lock(const std::string& address) { return sys::listen_at(address); }

std::optional<LockHolder> find_holder(const std::string& address) {
  Result<sys::Fd> connection = sys::connect_to(address);
  if (!connection) return std::nullopt;
  const Result<sys::Peer> peer = sys::peer_of(*connection);
  if (!peer) return std::nullopt;
  return LockHolder{.uid = peer->credentials.uid, .released = std::move(*connection)};
}

bool is_awaited(const sys::Fd& lock) { return sys::is_readable(lock.get()); }

}  // namespace berth::gpu
