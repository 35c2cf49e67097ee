#pragma once

#include <array>
#include <optional>

#include "core/payload.hpp"
#include "core/types.hpp"

namespace twinrail::core {

/// The ways in which a frame reaches a peer. Frames are counted on each by their position.
enum class Path : std::uint8_t {
  queue,   ///< Into a receive buffer that the peer has posted. It spends a credit.
  ring,    ///< Into a slot of the peer's eager ring. It spends a ring credit.
  control, ///< Beside the ack frames. It needs no credit, and never waits behind data.
};
inline constexpr std::size_t path_count = 3;

/// A rail's answer to a request to move bytes.
enum class Posted : std::uint8_t {
  done,    ///< Taken, and the payload is no longer needed.
  started, ///< Taken; the payload is borrowed until `on_sent` or `on_got`.
  full,    ///< Not taken; `on_room` follows.
  refused, ///< A get or put is not permitted here; frames still work.
  failed,  ///< The peer cannot be reached.
};

constexpr bool is_taken(Posted posted) { return posted == Posted::done || posted == Posted::started; }

/// Names memory that a peer has exposed, or a ring that it has made. Zero names nothing.
using Key = std::uint64_t;
using RailKeys = std::array<Key, max_rails>;
/// The caller's name for a transfer, returned when it completes.
using TransferId = std::uint32_t;
/// Counts how often a connection was started afresh. It wraps.
using Epoch = std::uint16_t;
/// Frames on one lane do not wait for a loss on another. Lane 0 is for control, and messages use the rest.
using Lane = std::uint16_t;

/// What a peer may do with exposed memory.
enum class Access : std::uint8_t { read, write };

struct RemoteAddress {
  Key key = 0;
  std::uint64_t address = 0;
};

/// What a rail can do for one peer, and what to expect of it.
struct Route {
  Time latency{};
  double bandwidth = 0; ///< Bytes per second.
  Time jitter{};        ///< How late a healthy peer may answer, for reasons outside the wire.
  bool can_put = false;
  bool can_get = false;
  Lane lanes = 0; ///< For messages. With none, every frame is on lane 0.
  /// Whether the network drops frames when it is congested. Such a route offers no get.
  bool is_lossy = false;
  /// Whether a fragment should always fit one packet, and not only under congestion.
  bool prefers_single_packets = false;
  std::uint32_t packet_size = 0; ///< The largest frame that travels as one packet, if that is known.
  std::uint32_t window =
      0; ///< The most bytes that the peer can buffer from this rank, if credits do not ensure that.
  bool reorders =
      false; ///< Frames may overtake each other. A probe still follows all that was sent before it.
  bool sends_inline = false; ///< It never borrows the payload of an eager message.
};

/// The buffers that a rail must provide; it is built with these.
struct RailNeeds {
  std::uint32_t receive_buffers = 0; ///< For each peer.
  std::uint32_t buffer_payload = 0;
  std::uint32_t rings = 0;
  std::uint32_t ring_slots = 0;
  std::uint32_t slot_payload = 0;
  bool heeds_marks =
      false; ///< The sender slows down for ECN marks, so switches may mark in place of dropping.
};

/// The header is read during the call, and never borrowed.
struct Outbound {
  Rank peer = 0;
  Bytes header;
  Bytes payload;
  TransferId id = 0;
  Lane lane = 0;
};

/// Valid only during `on_frame`.
struct Inbound {
  Rank peer = 0;
  Bytes header;
  Bytes payload;
  bool damaged = false;           ///< Stands for a failed data checksum where no bytes are stored.
  std::uint32_t marked_bytes = 0; ///< In the packets that a switch has marked for congestion (ECN).
};

/// A frame that the host received and threw away, or whose payload a switch cut off. Its buffer is free.
struct Discarded {
  Rank peer = 0;
  Epoch epoch = 0;
  Path path{};
  Sequence position = 0;
  std::uint32_t size = 0; ///< That it had, with its header.
};

/// Called only from within `Rail::poll`. Of the rail's methods, it may call all but `poll` and `reopen`.
class RailListener {
public:
  virtual ~RailListener() = default;

  virtual void on_frame(const Inbound& frame) = 0;
  virtual void on_discarded(const Discarded& frame) = 0;
  virtual void on_sent(Rank peer, TransferId id) = 0;
  virtual void on_got(Rank peer, TransferId id) = 0;
  virtual void on_room(Rank peer) = 0;
  /// The rail cannot reach the peer. It may be able to again later.
  virtual void on_failure(Rank peer) = 0;
  /// The peer's process has ended, and all that it sent on this rail has been handed over.
  virtual void on_peer_gone(Rank peer) = 0;
};

/// One rank's attachment to one fabric. A rail moves bytes; the core decides what moves when.
///
/// Any frame may vanish, and nobody is told. Frames on one path and lane otherwise keep their order,
/// unless the route `reorders`. A frame's buffer is free once the poll that handed it over returns.
class Rail {
public:
  virtual ~Rail() = default;

  /// Prepares to talk to a peer; nothing if this rail does not lead there.
  virtual std::optional<Route> connect(Rank peer) = 0;

  /// Fills one of the peer's receive buffers. The caller holds a credit for it.
  virtual Posted try_send(const Outbound& frame) = 0;
  /// Fills a slot of the peer's ring. The caller holds a ring credit for it.
  virtual Posted try_write(const Outbound& frame, Key ring, std::uint32_t slot) = 0;
  /// Writes the payload to the peer's memory, then sends the header alone, as `try_send` would.
  virtual Posted try_put(const Outbound& frame, RemoteAddress to) = 0;
  virtual Posted try_get(Rank peer, RemoteAddress from, MutableBytes to, TransferId id) = 0;
  /// Sends a header through reserved buffers: it needs no credit and never waits behind data. It is also how
  /// a failed connection is tried again, so it fails again for as long as that lasts.
  virtual Posted try_ack(Rank peer, Bytes header) = 0;
  /// Sends a numbered frame as `try_ack` does.
  virtual Posted try_control(Rank peer, Bytes header) { return try_ack(peer, header); }
  /// As `try_ack`, but the header is handed over only after each earlier frame to the peer has been, or has
  /// vanished. A later probe may replace it.
  virtual Posted try_probe(Rank peer, Bytes header) = 0;

  /// A rail that gathers frames into batches says so, and is then flushed at the end of each call to the
  /// endpoint.
  virtual bool sends_in_batches() const { return false; }
  virtual void flush() {}

  virtual void poll(RailListener& listener) = 0;

  /// A ring for the peer to write to, or zero if there is no room for one.
  virtual Key make_ring(Rank peer) = 0;
  /// Lets the peer get from or put to the range; zero if it cannot.
  virtual Key expose(Rank peer, Bytes range, Access access) = 0;
  /// Afterwards no transfer touches the range.
  virtual void revoke(Key key) = 0;
  /// In place of `revoke`, when no transfer can be under way: the rail may keep the key for next time.
  virtual void release(Key key) { revoke(key); }

  // Between these two calls, parts of the range may be put. So an adapter can register it once for all.
  virtual void begin_puts(Bytes /*message*/) {}
  virtual void end_puts(Bytes /*message*/) {}

  // The owner of some memory may promise that it stays mapped between these two calls. It can then stay
  // registered with an adapter without being watched.
  virtual void on_allocated(Bytes /*memory*/) {}
  virtual void on_freeing(Bytes /*memory*/) {}

  /// Starts the connection afresh. Borrowed payloads are returned without a completion, the peer's ring is
  /// gone, and frames sent in other epochs are discarded unreported. Ack frames still pass.
  virtual void reopen(Rank peer, Epoch epoch) = 0;

  /// Whether the rail itself can tell that a silent peer is alive and has just not polled.
  virtual bool peer_is_busy(Rank peer) = 0;
};

} // namespace twinrail::core
