#pragma once

#include "core/types.hpp"

namespace twinrail::core {

/// A change in how a peer can be reached.
struct RailEvent {
  enum class Type : std::uint8_t { failover, rail_restored, peer_failed, single_copy_refused };

  Type type{};
  Rank peer = 0;
  RailIndex rail = 0;
  Time at{};
  Time trouble_began{};
};

/// Watches an endpoint without steering it.
class Observer {
public:
  virtual ~Observer() = default;

  /// Bytes have reached their place in the buffer of the receive that was posted with `cookie`.
  virtual void on_placed(std::uint64_t cookie, std::uint64_t offset, std::uint64_t length) = 0;
  virtual void on_rail_event(const RailEvent& event) = 0;
};

/// Can override the result of each checksum. A recording notes the wrong ones here, so that its replay needs
/// no bytes.
class ChecksumHook {
public:
  enum class Part : std::uint8_t { header, data };

  virtual ~ChecksumHook() = default;
  virtual bool holds(Part part, bool is_right) = 0;
};

} // namespace twinrail::core
