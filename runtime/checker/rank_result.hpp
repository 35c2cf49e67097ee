#pragma once

#include <deque>
#include <string>
#include <vector>

#include "backends/rail/real_rail.hpp"
#include "core/endpoint/endpoint.hpp"
#include "reports/result.hpp"
#include "runtime/checker/latency.hpp"

namespace twinrail::runtime {

/// The number of messages that passed one way between two ranks, and the sum of their hashes.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  bool operator==(const Tally&) const = default;
  void operator+=(const Tally& more) {
    count += more.count;
    sum += more.sum;
  }
};

struct Traffic {
  core::Rank peer = 0;
  Tally sent;
  Tally received;
};

/// The checksums of the bytes of an application's messages to and from one peer. A truncated or missing
/// message makes its sum unknown. So the messages are spread over several buckets by id, and the others can
/// still be compared.
struct ContentSums {
  static constexpr std::uint64_t buckets = 64;

  core::Rank peer = 0;
  std::uint32_t bucket = 0;
  Tally sent;
  Tally received; ///< Only of those that arrived whole.
};

/// Sentences of which only the first few are kept, each once, so that a fault in every message stays
/// readable.
struct Findings {
  static constexpr std::size_t most_kept = 12;

  std::vector<std::string> kept;
  std::uint64_t total = 0; ///< Without repeats of those that are kept.

  void add(std::string sentence);
  void add(const Findings& more);
};

struct FiredFault {
  std::size_t fault = 0; ///< Its position in the scenario.
  std::uint64_t fired = 0;
  std::vector<std::uint64_t> hits;
  std::vector<std::int64_t> at_ns; ///< Only for a trace.
};

/// All that one rank has to tell at the end of a run.
struct RankResult {
  core::Rank rank = 0;
  bool died = false;
  bool has_finished = false;
  core::Time::rep finished_at = 0; ///< From the common start; zero if it never did.

  reports::Messages messages;
  std::uint64_t digest = 0;
  Value answer;
  core::Counters counters;
  core::States states = 0;
  std::vector<core::RailCounters> rails;
  std::vector<core::RailEvent> events;
  reports::ReceiveMemory memory;

  Findings errors;
  Findings violations;
  Findings waits;                  ///< What the rank was still waiting for.
  std::vector<core::Rank> awaited; ///< The peers of its open requests, sorted. It may hold any_source.
  std::vector<core::Audit::UnmatchedMessage> unmatched;
  std::vector<Traffic> traffic;              ///< Sorted by peer.
  std::vector<ContentSums> contents;         ///< Sorted by peer and bucket.
  std::vector<core::Audit::LinkAudit> links; ///< Sorted by peer and rail.
  std::uint64_t leftovers = 0;               ///< Requests, frames and held messages not released.

  std::vector<FiredFault> faults;
  reports::Connections connections;
  /// A stalled or slow rail has not freed some buffers, so their credits cannot be checked.
  bool holds_buffers = false;
  /// It polled in vain for so long that its polls were made longer.
  bool polled_coarsely = false;

  // Only from a real process.
  std::vector<Stamp> posted;
  std::vector<Stamp> completed;
  std::vector<unsigned> cores;
  std::string host;
  std::vector<backends::Device> devices;
  std::vector<backends::NetworkCounters> networks; ///< By rail.
  std::string unavailable;                         ///< Why it could not use a rail.
  std::string ending;                              ///< How its process ended, if that left no result.
  bool crashed = false;                            ///< By itself, and not from outside.
};

/// By rank. It is in pieces, so that a large simulation's results fit into the memory that its ranks give up.
using RankResults = std::deque<RankResult>;

// For the way from one process to another.
std::string pack(const RankResult& rank_result);
RankResult unpack_result(const std::string& bytes);
std::string pack(const std::vector<backends::Device>& devices);
std::vector<backends::Device> unpack_devices(const std::string& bytes);

} // namespace twinrail::runtime
