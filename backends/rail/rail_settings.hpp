#pragma once

// What can be set on a transport, below the protocol. The help is in scenarios/format/transport_fields.cpp.

#include <optional>
#include <string>

#include "backends/rail/rail_kind.hpp"
#include "core/rail.hpp"
#include "twinrail/transport.hpp"

namespace twinrail::backends {

/// How a receiver learns that a slot of its ring has been written.
enum class RingNotice : std::uint8_t { automatic, stamp, immediate };

struct VerbsSettings {
  RingNotice ring_notice = RingNotice::automatic;
  std::optional<std::uint32_t> shared_receive_buffers; ///< Nothing stands for ReceivePools.
  std::optional<std::uint32_t> gid_index;
  std::uint16_t pkey_index = 0;
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 0;
  core::Time timeout = std::chrono::milliseconds(67);
  std::uint32_t retries = 6;

  bool operator==(const VerbsSettings&) const = default;
};

struct SctpSettings {
  core::Lane streams = 10;
  core::Time rto_min = std::chrono::milliseconds(20);
  core::Time rto_initial = std::chrono::milliseconds(100);
  core::Time rto_max = std::chrono::seconds(1);
  core::Time heartbeat = std::chrono::milliseconds(500);
  std::uint16_t path_retries = 2;
  std::uint16_t association_retries = 10;
  std::uint32_t socket_buffer = 4U << 20U;

  bool operator==(const SctpSettings&) const = default;
};

struct OfiSettings {
  std::string provider = "tcp";
  std::uint32_t preposted = 64;
  std::uint32_t direct_peers = 1;

  bool operator==(const OfiSettings&) const = default;
};

struct UdpSettings {
  std::optional<std::uint32_t> mtu;
  std::uint32_t socket_buffer = 4U << 20U;

  bool operator==(const UdpSettings&) const = default;
};

/// For a kind that a user's program has registered.
struct OwnSettings {
  Arguments arguments;
  TransportFactory open;
};

/// All are kept, since one flag can make a rail any kind.
struct RailSettings {
  VerbsSettings verbs;
  SctpSettings sctp;
  OfiSettings ofi;
  UdpSettings udp;
  OwnSettings own;
};

} // namespace twinrail::backends
