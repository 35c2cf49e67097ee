#pragma once

// What can be tuned. The units, ranges and help are in scenarios/format/protocol_fields.cpp.

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "core/rail.hpp"

namespace twinrail::core {

/// Which end moves a fragment's bytes when they bypass the frame.
enum class Transfer : std::uint8_t { put, get, alternate };

enum class TimeoutAction : std::uint8_t { ask, resend };

// The second value of each of these is a design that real stacks have shipped and that can fail. It is kept
// so that it can be studied.
enum class CreditReturn : std::uint8_t { alone_if_needed, piggyback_only };
enum class CreditEncoding : std::uint8_t { totals, increments };
enum class RendezvousAck : std::uint8_t { on_arrival, on_match };

/// What may differ from rail to rail.
struct RailParameters {
  std::uint32_t eager_limit = 12 * 1024;
  std::uint32_t first_fragment_size = 12 * 1024;
  std::uint32_t min_fragment_size = 8 * 1024;
  std::uint32_t fragment_size = 64 * 1024;
  std::uint32_t pipeline_depth = 4;
  bool single_copy = true;
  Transfer transfer = Transfer::put;

  std::uint32_t ring_slots = 16;
  std::uint32_t ring_threshold = 16;
  std::uint32_t ring_peers = 16;
  std::uint32_t receive_credits = 64;
  std::optional<std::uint32_t> credit_batch;

  std::optional<Time> ack_timeout;
  std::optional<Time> watchdog_timeout;
  std::optional<Time> failover_timeout;
  Time ack_delay = std::chrono::microseconds(20);
  std::uint32_t ack_batch = 16;
};

/// What holds for a whole endpoint. Every rank of a job uses the same values.
struct Parameters {
  bool reliability = true;
  bool checksum = true;
  std::uint32_t ack_window = 1024;
  TimeoutAction on_ack_timeout = TimeoutAction::ask;
  std::uint32_t max_retries = 5;
  Time peer_timeout = std::chrono::seconds(30);

  std::uint32_t fragment_pool = 4096;
  std::uint32_t fragment_pool_initial = 4;
  std::uint32_t fragment_pool_step = 4;
  std::uint64_t unexpected_limit = std::uint64_t{1} << 30U;
  std::uint64_t send_buffer_limit = std::uint64_t{256} << 20U;

  Sequence first_sequence = 0;

  CreditReturn credit_return = CreditReturn::alone_if_needed;
  CreditEncoding credit_encoding = CreditEncoding::totals;
  RendezvousAck rendezvous_ack = RendezvousAck::on_arrival;

  /// Contexts that forbid any-tag receives, and so need to keep order only within a tag.
  std::vector<Context> contexts_ordered_by_tag;

  /// The messages that share this key are delivered in the order they were sent.
  Envelope ordering_key(const Envelope& envelope) const {
    return {envelope.peer, is_ordered_by_tag(envelope.context) ? envelope.tag : WideTag{any_tag},
            envelope.context};
  }

  bool is_ordered_by_tag(Context context) const { return !contexts_ordered_by_tag.empty() && lists(context); }

private:
  [[gnu::cold]] [[gnu::noinline]] [[gnu::pure]] bool lists(Context context) const {
    return std::ranges::count(contexts_ordered_by_tag, context) > 0;
  }
};

/// The buffers for one of `all` rails. Each is large enough for any rail's frames, since a frame may
/// have to move to another.
RailNeeds needs_of(const RailParameters& rail, std::span<const RailParameters> all);

} // namespace twinrail::core
