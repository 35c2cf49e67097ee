#pragma once

#include <memory>
#include <string>

#include "core/fingerprint.hpp"
#include "core/rail.hpp"

namespace twinrail::studies::exhaustive {

/// Something on its way from one rank to another. It holds no address, so it is the same in every run.
struct Packet {
  /// Packets of one way and lane keep their order.
  enum class Way : std::uint8_t { queue, ring, control, probe, get_request, get_reply };

  bool is_frame() const { return way <= Way::probe; }
  bool spends_credit() const { return way <= Way::ring; }
  bool is_put() const { return way == Way::queue && key != 0; }
  core::Bytes header_bytes() const { return core::bytes_in(header); }
  core::Bytes payload_bytes() const {
    return payload ? core::bytes_in(*payload) : core::Bytes{nullptr, size};
  }

  void add_to(core::Fingerprint& fingerprint) const {
    fingerprint.add(from, to, rail, way, lane, epoch, header, payload_bytes(), slot, key, offset, id);
  }

  core::Rank from = 0;
  core::Rank to = 0;
  core::RailIndex rail = 0;
  Way way{};
  core::Lane lane = 0;
  core::Epoch epoch = 0;
  std::string header;
  std::shared_ptr<const std::string> payload; ///< Null where no bytes are stored.
  std::uint64_t size = 0;                     ///< Of the payload.
  std::uint32_t slot = 0;
  // Of a get or a put.
  core::Key key = 0;
  std::uint64_t offset = 0; ///< Within the memory that the key names.
  core::TransferId id = 0;
};

/// One thing that happens to a rank.
struct Input {
  enum class Kind : std::uint8_t {
    resume, ///< Its program starts, or ends a computation.
    timer,
    sent, ///< The oldest frame in a send queue leaves.
    rail_error,
    // These have a packet.
    arrival,
    discard,
    corrupt_data,
    corrupt_header,
  };

  Kind kind{};
  core::RailIndex rail = 0;
  core::Rank peer = 0;
  const Packet* packet = nullptr;
};

} // namespace twinrail::studies::exhaustive
