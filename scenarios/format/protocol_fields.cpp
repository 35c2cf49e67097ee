#include "core/channel/ack_window.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

using core::Parameters;
using core::RailParameters;

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = kib * kib;
constexpr std::uint64_t tib = mib * mib;
constexpr core::Time shortest_timeout = std::chrono::nanoseconds(1);

template <class Owner> Table<Owner> rail_keys() {
  Table<Owner> table;
  table
      .add("eager_limit", &RailParameters::eager_limit, size(0, 8 * mib),
           "Largest message sent without waiting for its receive (4KiB on shm and udp, 64KiB on sctp, 32KiB "
           "on ofi)")
      .add("first_fragment_size", &RailParameters::first_fragment_size, size(0, 8 * mib),
           "Bytes that travel with a rendezvous; at most eager_limit is used (none on shm, 1KiB on udp)")
      .add("min_fragment_size", &RailParameters::min_fragment_size, size(1, 256 * mib),
           "Least piece into which a message is cut to spread it over rails")
      .add("fragment_size", &RailParameters::fragment_size, size(1, 256 * mib),
           "Largest fragment after the first")
      .add("pipeline_depth", &RailParameters::pipeline_depth, count(1, UINT16_MAX),
           "Fragments of one message awaiting local completion, on each rail")
      .add("single_copy", &RailParameters::single_copy, boolean(),
           "Move a fragment's bytes by get or put, where the rail has them")
      .add("transfer", &RailParameters::transfer, choice<core::Transfer>({"put", "get", "alternate"}),
           "Whether single_copy prefers get or put (alternate on shm, so that both ends copy)")
      .add("ring_slots", &RailParameters::ring_slots, count(0, 65536),
           "Slots of an eager ring; 0 turns rings off (128 on shm)")
      .add("ring_threshold", &RailParameters::ring_threshold, count(0, UINT32_MAX),
           "Messages from a peer before it is offered a ring")
      .add("ring_peers", &RailParameters::ring_peers, count(0, 65536), "Most peers that are given a ring")
      .add("receive_credits", &RailParameters::receive_credits, count(1, mib),
           "Receive buffers granted to each peer for the send/receive path (256 on udp)")
      .add("credit_batch", &RailParameters::credit_batch, or_auto(count(1, mib)),
           "Credits owed before they are returned in a frame of their own; auto is a quarter of them")
      .add("ack_timeout", &RailParameters::ack_timeout, or_auto(duration(shortest_timeout)),
           "Wait for an ack; auto follows the route, the bytes queued and measured round trips")
      .add("watchdog_timeout", &RailParameters::watchdog_timeout, or_auto(duration(shortest_timeout)),
           "Wait for a local completion; auto is four times an automatic ack timeout")
      .add("failover_timeout", &RailParameters::failover_timeout, or_auto(duration()),
           "Least silence before a rail is given up; auto is two round trips, and 50ms or more on a lossy "
           "rail")
      .add("ack_delay", &RailParameters::ack_delay, duration(),
           "Longest that an ack waits to be piggybacked on outgoing data")
      .add("ack_batch", &RailParameters::ack_batch, count(1, core::max_ack_window),
           "Frames after which an ack goes without waiting");
  return table;
}

Codec<core::Sequence> sequence_start() {
  return {[](const Node& node, core::Sequence& value) {
            const double real = read_quantity(node, parse_number);
            if (real < INT32_MIN || real > UINT32_MAX || real != std::floor(real)) {
              node.fail("use a whole number that fits 32 bits, such as 0 or -2");
            }
            value = static_cast<core::Sequence>(static_cast<std::int64_t>(real));
          },
          [](const core::Sequence& value) { return Json(static_cast<std::int32_t>(value)); },
          {{"type", "integer"},
           {"minimum", INT32_MIN},
           {"maximum", UINT32_MAX},
           {"x-values", "a 32-bit number"}}};
}

/// The default is left out of a saved scenario, since a sweep resumes only if that text is unchanged.
Codec<std::string> name_unless_default() {
  Codec<std::string> codec = text();
  codec.write = [](const std::string& name) { return name == "default" ? Json() : Json(name); };
  codec.schema["default"] = "default";
  return codec;
}

Table<Protocol> all_keys() {
  Table<Protocol> table = rail_keys<Protocol>();
  table.add("scheduler", &Protocol::scheduler, text(), "How fragments are spread over rails")
      .add("retransmit_timer", &Protocol::retransmit_timer, name_unless_default(),
           "How long a sender waits for an ack; default follows the route and measured round trips")
      .add("ack_policy", &Protocol::ack_policy, name_unless_default(),
           "When acks and credits go in a frame of their own; default follows ack_delay, ack_batch and "
           "credit_batch")
      .add("arguments", &Protocol::arguments, policy_arguments_codec(),
           "Of your own policies and schedulers, under each one's name")
      .add("reliability", &Parameters::reliability, boolean(),
           "Acks, timers, resends and failover; false trusts the rail")
      .add("checksum", &Parameters::checksum, boolean(),
           "CRC32C over header and data; follows reliability unless set")
      .add("ack_window", &Parameters::ack_window, count(1, core::max_ack_window / 2),
           "Most frames to one peer, from the oldest unacked to the newest")
      .add("on_ack_timeout", &Parameters::on_ack_timeout, choice<core::TimeoutAction>({"ask", "resend"}),
           "Ask the peer and resend only what it lacks, or resend all that is unacked at once")
      .add("congestion_control", &Protocol::congestion_control, text(),
           "What slows a sender down: losses, nothing, ECN marks, or its receiver; aimd changes nothing "
           "until there is a loss")
      .add("max_retries", &Parameters::max_retries, count(1, 200),
           "Timeouts in a row before a rail is given up, provided that the peer answers on another")
      .add("peer_timeout", &Parameters::peer_timeout, duration(std::chrono::microseconds(1)),
           "Silence on all rails before a peer is dead")
      .add("fragment_pool", &Parameters::fragment_pool, count(1, 16 * mib), "Most fragment buffers on a rank")
      .add("fragment_pool_initial", &Parameters::fragment_pool_initial, count(0, 65536),
           "Fragment buffers made at the start")
      .add("fragment_pool_step", &Parameters::fragment_pool_step, count(1, 65536),
           "Fragment buffers added at a time")
      .add("unexpected_limit", &Parameters::unexpected_limit, size<std::uint64_t>(0, tib),
           "Most bytes of data that a rank holds for unmatched messages; each peer has a share")
      .add("send_buffer_limit", &Parameters::send_buffer_limit, size<std::uint64_t>(0, tib),
           "Most bytes of small messages that a sender keeps so as not to wait, once its share is used up")
      .add("first_sequence", &Parameters::first_sequence, sequence_start(),
           "Where sequence numbers and credit totals start; -2 is two before they wrap")
      .add("credit_return", &Parameters::credit_return,
           choice<core::CreditReturn>({"alone_if_needed", "piggyback_only"}),
           "A design alternative: piggyback_only never sends credits in a frame of their own, and can "
           "deadlock")
      .add("credit_encoding", &Parameters::credit_encoding,
           choice<core::CreditEncoding>({"totals", "increments"}),
           "A design alternative: increments leak credits when lost, and forge them when repeated")
      .add("rendezvous_ack", &Parameters::rendezvous_ack,
           choice<core::RendezvousAck>({"on_arrival", "on_match"}),
           "A design alternative: with on_match a late receive looks like a lost frame, and can deadlock")
      .add("mca_file", handled_elsewhere<Protocol>(file_path().schema),
           "An Open MPI parameter file to start from");
  return table;
}

} // namespace

RailParameters default_parameters(RailKind kind) {
  RailParameters parameters;
  if (kind == RailKind::shm) {
    parameters.eager_limit = 4 * kib;
    parameters.first_fragment_size = 0;
    parameters.transfer = core::Transfer::alternate;
    parameters.ring_slots = 128;
  }
  if (kind == RailKind::sctp) parameters.eager_limit = 64 * kib;
  if (kind == RailKind::ofi) parameters.eager_limit = 32 * kib;
  if (kind == RailKind::udp) {
    parameters.eager_limit = 4 * kib;
    parameters.first_fragment_size = 1 * kib;
    parameters.receive_credits = 256;
  }
  return parameters;
}

const Table<Protocol>& protocol_table() {
  static const Table<Protocol> table = all_keys();
  return table;
}

const Table<RailParameters>& rail_protocol_table() {
  static const Table<RailParameters> table = rail_keys<RailParameters>();
  return table;
}

} // namespace twinrail::scenarios
