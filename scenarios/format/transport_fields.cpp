#include "backends/rail/rail_header.hpp"
#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

using namespace std::chrono_literals;
using backends::OfiSettings;
using backends::RailSettings;
using backends::SctpSettings;
using backends::UdpSettings;
using backends::VerbsSettings;

/// What every IPv4 host must accept.
constexpr std::uint32_t least_mtu = 576;

Table<VerbsSettings> verbs_table() {
  return Table<VerbsSettings>()
      .add("ring_notice", &VerbsSettings::ring_notice,
           choice<backends::RingNotice>({"auto", "stamp", "immediate"}),
           "How a ring write is noticed; auto polls the stamp only where the adapter promises order")
      .add("shared_receive_buffers", &VerbsSettings::shared_receive_buffers, or_auto(count(0, 1U << 20U)),
           "Buffers of the largest size that all peers share; with 0 each peer has its own receive_credits, "
           "and "
           "auto shares a few megabytes, in two sizes")
      .add("gid_index", &VerbsSettings::gid_index, or_auto(count(0, UINT8_MAX)),
           "The port's address; auto prefers RoCE v2 and IPv4")
      .add("pkey_index", &VerbsSettings::pkey_index, count<std::uint16_t>(0, UINT16_MAX),
           "The partition, by its place in the port's table")
      .add("service_level", &VerbsSettings::service_level, count<std::uint8_t>(0, 15), "Of all packets")
      .add("traffic_class", &VerbsSettings::traffic_class, count<std::uint8_t>(0, UINT8_MAX),
           "Of all routed packets; on RoCE, four times the DSCP plus the ECN bits")
      .add("timeout", &VerbsSettings::timeout, duration(8us),
           "The adapter's wait before it resends, rounded up to 4.096us times a power of two")
      .add("retries", &VerbsSettings::retries, count(0, 6),
           "The adapter's resends before a connection fails");
}

Codec<core::Time> sctp_timer() {
  Codec<core::Time> codec = duration(1ms);
  codec.read = [read = codec.read](const Node& node, core::Time& time) {
    read(node, time);
    if (time > 1min) node.fail("is more than a minute; lower it");
  };
  return codec;
}

Table<SctpSettings> sctp_table() {
  return Table<SctpSettings>()
      .add("streams", &SctpSettings::streams, count<core::Lane>(1, 1024),
           "Streams for messages, chosen by tag and context; stream 0, for control, comes on top")
      .add("rto_min", &SctpSettings::rto_min, sctp_timer(), "Least retransmission timeout")
      .add("rto_initial", &SctpSettings::rto_initial, sctp_timer(),
           "Retransmission timeout until a round trip has been measured")
      .add("rto_max", &SctpSettings::rto_max, sctp_timer(), "Longest retransmission timeout")
      .add("heartbeat", &SctpSettings::heartbeat, sctp_timer(), "Time between probes of an idle path")
      .add("path_retries", &SctpSettings::path_retries, count<std::uint16_t>(1, 1000),
           "Timeouts in a row before one address is given up")
      .add("association_retries", &SctpSettings::association_retries, count<std::uint16_t>(1, 1000),
           "Timeouts in a row before the peer is given up")
      .add("socket_buffer", &SctpSettings::socket_buffer, size(8U << 10U, 512U << 20U),
           "For sending and for receiving; the kernel caps it at net.core.wmem_max and rmem_max");
}

Table<OfiSettings> ofi_table() {
  return Table<OfiSettings>()
      .add("provider", &OfiSettings::provider, text(), "As `fi_info -l` names it")
      .add("preposted", &OfiSettings::preposted, count(1, 1024),
           "Receives kept posted for frames, for all peers together")
      .add("direct_peers", &OfiSettings::direct_peers, count(0, 1024),
           "Peers that get an endpoint of their own, over which fragments travel without a copy");
}

Table<UdpSettings> udp_table() {
  return Table<UdpSettings>()
      .add("mtu", &UdpSettings::mtu, or_auto(size(least_mtu, UINT16_MAX)),
           "The largest IP packet; auto takes the device's")
      .add("socket_buffer", &UdpSettings::socket_buffer, size(8U << 10U, 512U << 20U),
           "For sending and for receiving; the kernel caps it at net.core.wmem_max and rmem_max");
}

/// A transport's settings are saved if it is the rail's kind, or if they differ from the defaults.
template <class Settings>
Codec<RailSpec> settings_codec(RailKind kind, Settings RailSettings::*member, const Table<Settings>& table) {
  const Codec<Settings> codec = table.codec();
  return {
      [member, read = codec.read](const Node& node, RailSpec& rail) { read(node, rail.settings.*member); },
      [kind, member, write = codec.write](const RailSpec& rail) {
        return rail.kind == kind || rail.settings.*member != Settings() ? write(rail.settings.*member)
                                                                        : Json();
      },
      codec.schema};
}

Codec<RailSpec> own_arguments_codec() {
  const Codec<Arguments> codec = arguments_codec();
  return {[read = codec.read](const Node& node, RailSpec& rail) { read(node, rail.settings.own.arguments); },
          [write = codec.write](const RailSpec& rail) { return write(rail.settings.own.arguments); },
          codec.schema};
}

} // namespace

void add_transport_keys(Table<RailSpec>& table) {
  table
      .add("verbs", settings_codec(RailKind::verbs, &RailSettings::verbs, verbs_table()),
           "Settings for when the rail is verbs")
      .add("sctp", settings_codec(RailKind::sctp, &RailSettings::sctp, sctp_table()),
           "Settings for when the rail is sctp")
      .add("ofi", settings_codec(RailKind::ofi, &RailSettings::ofi, ofi_table()),
           "Settings for when the rail is ofi")
      .add("udp", settings_codec(RailKind::udp, &RailSettings::udp, udp_table()),
           "Settings for when the rail is udp")
      .add("arguments", own_arguments_codec(),
           "Settings for when it is of a kind that your program registers");
}

void check_transport(const Node& node, const RailSpec& rail) {
  const SctpSettings& sctp = rail.settings.sctp;
  if (sctp.rto_min > sctp.rto_max) node["sctp"].fail("rto_min is above rto_max; lower it, or raise rto_max");
  if (rail.kind == RailKind::shm && rail.loss > 0)
    node["loss"].fail(R"(shared memory has no packets to lose; remove it, or use a "lose" fault)");
  if (rail.kind == RailKind::udp && rail.packet_size < least_mtu)
    node["packet_size"].fail("is the MTU of a udp rail, which is at least 576 bytes; raise it");
}

void fit_model_to_transport(RailSpec& rail) {
  const SctpSettings& sctp = rail.settings.sctp;
  if (rail.kind == RailKind::shm) {
    rail.loss = 0;
  } else if (rail.kind == RailKind::verbs) {
    rail.recovery = {4096, 1, rail.settings.verbs.timeout, rail.settings.verbs.timeout};
  } else if (rail.kind == RailKind::sctp) {
    rail.can_put = rail.can_get = false;
    rail.lanes = sctp.streams;
    rail.recovery = {1452, 3, sctp.rto_min, sctp.rto_max, 4};
  } else if (rail.kind == RailKind::udp) {
    constexpr std::uint32_t ip_and_udp_headers = 28;
    constexpr std::uint32_t ethernet_header = 14;
    rail.can_put = rail.can_get = false;
    rail.datagram_header = ip_and_udp_headers + sizeof(backends::RailHeader);
    rail.link_header = ethernet_header;
  } else {
    rail.can_put = false;
    rail.can_get = rail.kind == RailKind::ofi;
    // As Linux's TCP, which is under ofi's default provider.
    rail.recovery = {1448, 3, 200ms, 120s};
    if (rail.kind != RailKind::ofi || rail.settings.ofi.provider.starts_with("tcp"))
      rail.recovery.least_window = 2;
  }
}

} // namespace twinrail::scenarios
