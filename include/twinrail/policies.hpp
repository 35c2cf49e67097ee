#pragma once

// The choices of the protocol that your own code can make. A policy only answers questions, while twinrail
// does the accounting, so a poor answer can slow a run down but cannot corrupt it.
//
// One object serves all the links of a rank, and keeps what it learns in `Link::state`. Its answers must
// follow from that state and from what it is told: it may read no clock and no global variable. A simulation
// asks every question of two objects to check this.

#include <array>
#include <cstddef>
#include <limits>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "twinrail/types.hpp"

namespace twinrail::policies {

/// One rail to one peer, as this rank knows it.
struct Link {
  Seconds now{}; ///< Only differences mean anything.
  Rank peer = 0;
  std::uint8_t rail = 0; ///< Its position in the scenario.

  // As the rail declares.
  double bandwidth = 0;          ///< In bytes per second.
  Seconds idle_round_trip{};     ///< Of a header and its answer, with room for the host's delays.
  std::uint32_t packet_size = 0; ///< A page, if the rail has no packets.

  // As the scenario sets.
  Seconds ack_delay{};

  // As the sender measures. An AckPolicy, which is the receiver's, sees zeros.
  std::uint64_t bytes_in_flight = 0; ///< With their headers.
  Seconds round_trip{};              ///< Smoothed as in RFC 6298. It is zero before the first sample.
  Seconds round_trip_variation{};

  /// The policy's own plain struct for this link. It is made at the first call; always ask for the same type.
  template <class T> T& state() {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(memory) && alignof(T) <= 8);
    if (!std::exchange(has_state, true)) ::new (memory.data()) T();
    return *std::launder(reinterpret_cast<T*>(memory.data()));
  }

  // These two hold the state.
  bool has_state = false;
  alignas(8) std::array<std::byte, 256> memory{};
};

/// `protocol.retransmit_timer`: how long a sender waits for an ack before it asks what has been lost.
class RetransmitTimer {
public:
  virtual ~RetransmitTimer() = default;

  /// A frame that was sent only once has been acked after this long.
  virtual void on_round_trip(Link& /*link*/, Seconds /*sample*/) const {}
  /// It must be more than zero.
  virtual Seconds timeout(Link& link) const = 0;
  /// The wait after one or more `expiries` in a row, where `timeout` would give `first`. Whatever it is, a
  /// sender waits no longer than a sixteenth of `peer_timeout`, or than `first`.
  virtual Seconds back_off(Link& /*link*/, Seconds first, std::uint32_t expiries) const {
    return first * static_cast<double>(std::uint64_t{1} << (expiries < 63 ? expiries : 63));
  }
};

/// `protocol.ack_policy`: when a receiver spends a frame on acks or credits that it could not piggyback.
class AckPolicy {
public:
  virtual ~AckPolicy() = default;

  /// Frames have arrived, and `unacked` now await an ack. Returns how long that may wait. It `is_urgent` if
  /// the sender is blocked until then, or a frame is missing.
  virtual Seconds ack_delay(Link& link, std::uint32_t unacked, bool is_urgent) const = 0;
  /// How many of `capacity` credits may be owed before they are returned: from 1 to `capacity`. It is asked
  /// for the receive buffers and for the ring, at first and after each ack frame.
  virtual std::uint32_t credit_batch(Link& /*link*/, std::uint32_t capacity) const {
    return capacity < 4 ? 1 : capacity / 4;
  }
};

/// What a congestion control allows on one link.
struct Flow {
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  /// Bytes in flight, above zero. However small it is, one frame may be in flight.
  double window = unlimited;
  /// Bytes per second, above zero. After each frame, the next waits for as long as that one takes at it.
  double rate = unlimited;
  /// The largest fragment with its header, rounded down to whole packets. Zero is a quarter of the window.
  std::uint32_t fragment_size = 0;
  /// Set it to have `on_timer` called after so long. That replaces any earlier timer.
  std::optional<Seconds> timer = {};

  bool operator==(const Flow&) const = default;
};

/// `protocol.congestion_control`: how fast a sender sends. Every frame then asks for an immediate ack.
class CongestionControl {
public:
  virtual ~CongestionControl() = default;

  /// The link is new, or has been opened afresh after a failure. Its state and its flow are new too.
  virtual void on_start(Link& /*link*/, Flow& /*flow*/) const {}
  /// As for a RetransmitTimer. It comes before the `on_acked` of that frame.
  virtual void on_round_trip(Link& /*link*/, Flow& /*flow*/, Seconds /*sample*/) const {}
  virtual void on_acked(Link& /*link*/, Flow& /*flow*/, std::uint64_t /*bytes*/) const {}
  /// For the first loss among the frames that were sent since the last call: at most once in a round trip.
  virtual void on_loss(Link& /*link*/, Flow& /*flow*/) const {}
  virtual void on_timer(Link& /*link*/, Flow& /*flow*/) const {}

  /// If so, switches with `ecn` mark its packets, and `on_marked` hears how many more bytes had a mark.
  virtual bool heeds_marks() const { return false; }
  virtual void on_marked(Link& /*link*/, Flow& /*flow*/, std::uint64_t /*bytes*/) const {}
};

} // namespace twinrail::policies
