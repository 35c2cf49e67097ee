#pragma once

#include <algorithm>
#include <optional>

#include "core/link/credits.hpp"

namespace twinrail::backends::sctp {

/// Keeps what is unread on one association within a share of the socket's buffers.
///
/// Linux offers each association of a one-to-many socket half of the one receive buffer. Several senders
/// overflow it, the kernel drops what they send, and a receiver that computes for long enough looks dead.
/// Likewise one peer that does not read would fill the send buffer for all.
class Window {
public:
  /// Below this, nothing but overhead would be sent.
  static constexpr std::uint32_t least_size = 4096;

  /// What a socket with this much buffer has for each peer. The kernel charges about twice a message's bytes.
  static std::uint32_t share(std::size_t buffer, core::Rank peers) {
    return static_cast<std::uint32_t>(buffer / 3 / static_cast<std::size_t>(std::max(peers, 1)));
  }

  Window() = default;
  Window(std::uint32_t at_peer, std::uint32_t here) : sending_(at_peer, 0), here_(here) {}

  /// The largest piece is half the window, so a sender that has to wait is always owed a window update.
  std::size_t largest_message() const { return sending_.capacity() / 2 - message_overhead; }
  bool has_room(std::size_t message) const { return message + message_overhead <= sending_.available(); }
  void on_sent(std::size_t message) {
    sending_.spend(static_cast<std::uint32_t>(message + message_overhead));
  }
  void on_peer_has_read(core::Sequence total) { sending_.take_total(total); }

  /// Returns the total read, when it is time to tell the peer.
  std::optional<core::Sequence> on_read(std::size_t bytes, bool ends_message) {
    read_ += static_cast<core::Sequence>(bytes + (ends_message ? message_overhead : 0));
    if (read_ - announced_ < here_ / 2) return std::nullopt;
    return announced_ = read_;
  }

private:
  static constexpr std::size_t message_overhead = 512;

  core::CreditBalance sending_;
  core::Sequence read_ = 0;
  core::Sequence announced_ = 0;
  std::uint32_t here_ = 0;
};

} // namespace twinrail::backends::sctp
