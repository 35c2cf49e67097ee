#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace twinrail::core {

/// Counts of protocol events, such as retransmissions and credit stalls. `counter_table` says what each one
/// means.
struct Counters {
  std::uint64_t retransmits = 0;
  std::uint64_t ack_timeouts = 0;
  std::uint64_t watchdog_timeouts = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t checksum_errors = 0;
  std::uint64_t invalid_frames = 0;
  std::uint64_t stale_frames = 0;
  std::uint64_t failovers = 0;
  std::uint64_t rails_restored = 0;
  std::uint64_t peers_failed = 0;
  std::uint64_t eager_sends = 0;
  std::uint64_t rendezvous_sends = 0;
  std::uint64_t fragments = 0;
  std::uint64_t puts = 0;
  std::uint64_t gets = 0;
  std::uint64_t single_copy_refusals = 0;
  std::uint64_t rings = 0;
  std::uint64_t ring_writes = 0;
  std::uint64_t ring_fallbacks = 0;
  std::uint64_t credit_stalls = 0;
  std::uint64_t credit_requests = 0;
  std::uint64_t credit_frames = 0;
  std::uint64_t ack_frames = 0;
  std::uint64_t window_stalls = 0;
  std::uint64_t pool_stalls = 0;
  std::uint64_t rail_full = 0;
  std::uint64_t gaps = 0;
  std::uint64_t out_of_order = 0;
  std::uint64_t unexpected_messages = 0;
  std::uint64_t header_only_sends = 0;
  std::uint64_t unexpected_peak_bytes = 0;
  std::uint64_t probes = 0;
  std::uint64_t written_off = 0;
  std::uint64_t late_frames = 0;
  std::uint64_t window_cuts = 0;
  std::uint64_t congestion_stalls = 0;
  std::uint64_t recuts = 0;
  std::uint64_t outages = 0;
  std::uint64_t marked_frames = 0;
  std::uint64_t paced_credits = 0;
};

struct CounterInfo {
  std::string_view name;
  std::uint64_t Counters::*member;
  std::string_view meaning;
  bool is_peak = false; ///< Ranks combine by maximum, not by sum.
};

inline constexpr auto counter_table = std::to_array<CounterInfo>({
    {"retransmits", &Counters::retransmits, "Frames sent again; one that is recut counts once"},
    {"ack_timeouts", &Counters::ack_timeouts, "Expiries of the ack timer"},
    {"watchdog_timeouts", &Counters::watchdog_timeouts, "Expiries of the wait for a local completion"},
    {"duplicates", &Counters::duplicates, "Frames that had arrived before"},
    {"checksum_errors", &Counters::checksum_errors, "Frames dropped for a bad header or data checksum"},
    {"invalid_frames", &Counters::invalid_frames, "Frames dropped for an impossible size, handle or number"},
    {"stale_frames", &Counters::stale_frames, "Frames dropped because their rail had been given up"},
    {"failovers", &Counters::failovers, "Times a rail to a peer was given up for another"},
    {"rails_restored", &Counters::rails_restored, "Times such a rail came back"},
    {"peers_failed", &Counters::peers_failed, "Peers declared dead"},
    {"eager_sends", &Counters::eager_sends, "Messages sent in one frame"},
    {"rendezvous_sends", &Counters::rendezvous_sends, "Messages that waited to be matched"},
    {"fragments", &Counters::fragments, "Fragments after the first frame"},
    {"puts", &Counters::puts, "Fragments written straight to the receiver's buffer"},
    {"gets", &Counters::gets, "Fragments read straight from the sender's buffer"},
    {"single_copy_refusals", &Counters::single_copy_refusals, "Times a rail refused a get or put"},
    {"rings", &Counters::rings, "Eager rings offered to peers"},
    {"ring_writes", &Counters::ring_writes, "Frames written to an eager ring"},
    {"ring_fallbacks", &Counters::ring_fallbacks, "Frames sent by queue because the ring had no credit"},
    {"credit_stalls", &Counters::credit_stalls, "Times a sender ran out of credits with more to send"},
    {"credit_requests", &Counters::credit_requests, "Times a starved sender asked for credits"},
    {"credit_frames", &Counters::credit_frames, "Ack frames sent to return credits"},
    {"ack_frames", &Counters::ack_frames, "Ack frames sent to ack frames or to ask for acks"},
    {"window_stalls", &Counters::window_stalls, "Times a sender waited for the ack window"},
    {"pool_stalls", &Counters::pool_stalls, "Times a sender waited for a fragment buffer"},
    {"rail_full", &Counters::rail_full, "Times a rail had no room for a frame"},
    {"gaps", &Counters::gaps, "Times a frame arrived before the one sent ahead of it"},
    {"out_of_order", &Counters::out_of_order, "Messages held until earlier ones arrived"},
    {"unexpected_messages", &Counters::unexpected_messages, "Messages that arrived before their receive"},
    {"header_only_sends", &Counters::header_only_sends, "Messages whose bytes unexpected_limit held back"},
    {"unexpected_peak_bytes", &Counters::unexpected_peak_bytes,
     "Most bytes that one rank held for unmatched messages", true},
    {"probes", &Counters::probes, "Probes sent behind the data, to find out what was lost"},
    {"written_off", &Counters::written_off,
     "Frames that a receiver found missing, and whose credits it returned"},
    {"late_frames", &Counters::late_frames, "Frames that arrived after they had been written off"},
    {"window_cuts", &Counters::window_cuts,
     "Times a loss, an ECN mark or a delay shrank a congestion window"},
    {"congestion_stalls", &Counters::congestion_stalls,
     "Times a sender waited for its congestion window or its pace"},
    {"recuts", &Counters::recuts, "Lost fragments that were sent again in smaller pieces"},
    {"outages", &Counters::outages, "Times every rail to a peer was down"},
    {"marked_frames", &Counters::marked_frames, "Frames that arrived with an ECN mark"},
    {"paced_credits", &Counters::paced_credits,
     "Credits that a receiver returned one at a time, at its link's rate"},
});

static_assert(counter_table.size() * sizeof(std::uint64_t) == sizeof(Counters), "a counter has no row");

struct RailCounters {
  std::uint64_t frames = 0;
  std::uint64_t payload_bytes = 0;
};

} // namespace twinrail::core
