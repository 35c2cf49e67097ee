#pragma once

// What a run produced. The members have the names of the keys in result.json.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/counters.hpp"
#include "core/types.hpp"
#include "twinrail/value.hpp"

namespace twinrail::reports {

enum class Outcome : std::uint8_t { completed, failed, stalled, violated };

inline constexpr std::array<std::string_view, 4> outcome_names{"completed", "failed", "stalled", "violated"};

constexpr std::string_view name_of(Outcome outcome) {
  return outcome_names[static_cast<std::size_t>(outcome)];
}

constexpr std::int64_t nanoseconds(core::Time time) {
  return std::chrono::round<std::chrono::nanoseconds>(time).count();
}

struct Messages {
  std::uint64_t sent = 0;
  std::uint64_t delivered = 0;
  std::uint64_t bytes = 0;

  void operator+=(const Messages& more) {
    *this = {sent + more.sent, delivered + more.delivered, bytes + more.bytes};
  }
};

struct Latency {
  std::int64_t p50 = 0;
  std::int64_t p99 = 0;
  std::int64_t max = 0;
  std::int64_t mean = 0;
};

struct LinkUse {
  std::string name;
  std::uint64_t bytes = 0;
  std::int64_t busy_ns = 0;
  std::uint64_t peak_queue_bytes = 0; ///< The most that a packet found ahead of it.
  std::uint64_t drops = 0;
  // Its ends. A platform file names none.
  std::string from;
  std::string to;
  std::uint32_t cable = 0; ///< Tells apart the links that have the same ends.
  std::uint64_t marks = 0;
  std::uint64_t pauses = 0; ///< Times that it was told to pause.
  std::uint64_t trims = 0;
  std::int64_t paused_ns = 0;
  bool was_down = false;
  double slowed_by = 1; ///< At the worst.

  /// Such as "switch1.0 → switch2.1".
  std::string label() const;
};

struct RailUse {
  std::string name;
  std::string kind;
  std::uint64_t payload_bytes = 0;
  std::uint64_t frames = 0;
  std::uint64_t packets_lost = 0; ///< To a simulated rail's `loss`.
  // On a real network:
  std::uint64_t connections = 0;
  std::uint64_t refused = 0;
  std::uint64_t registrations = 0;
  std::uint64_t registration_failures = 0;
  // With the queue model:
  std::uint64_t drops = 0;
  std::uint64_t peak_queue_bytes = 0;
  std::uint64_t marks = 0;
  std::uint64_t pauses = 0;
  std::uint64_t trims = 0;
  std::vector<LinkUse> links;
};

struct ReceiveMemory {
  std::uint64_t ring_bytes = 0;
  std::uint64_t receive_buffer_bytes = 0;

  bool operator==(const ReceiveMemory&) const = default;
};

/// Its own figures are the most that any rank has.
struct Memory : ReceiveMemory {
  /// Consecutive ranks that each have the same.
  struct Ranks : ReceiveMemory {
    core::Rank first = 0;
    core::Rank last = 0;
  };

  std::vector<Ranks> ranks;

  /// Takes the ranks in order.
  void add(core::Rank rank, const ReceiveMemory& own);
};

struct JobUse {
  std::string name;
  std::int64_t elapsed_ns = 0;
  Messages messages;
  std::optional<Latency> latency_ns;
};

struct FaultUse {
  std::uint64_t fired = 0;
  /// Only on request: each is a rank, and which of its matching frames was hit.
  std::vector<std::pair<core::Rank, std::uint64_t>> hits;
};

/// Summed over the connections that the job's ranks accepted, and over both ends of each.
struct Connections {
  std::uint64_t accepted = 0;
  std::uint64_t messages = 0; ///< Delivered.
  std::uint64_t retransmits = 0;
  std::vector<FaultUse> faults;

  void operator+=(const Connections& more);
};

struct Event {
  std::string type;
  core::Rank rank = 0;
  core::Rank peer = 0;
  std::string rail;
  std::int64_t at_ns = 0;
  /// From the last sign that the rail worked until this event.
  std::int64_t recovery_ns = 0;
};

struct RankPlacement {
  core::Rank rank = 0;
  std::string host;
  std::vector<unsigned> cores;
  std::vector<std::string> devices;
};

/// What only a trace keeps of a result, for the report.
struct Details {
  struct Firing {
    std::size_t fault = 0;
    core::Rank rank = 0;
    std::int64_t at_ns = 0;
  };

  std::vector<Firing> firings;                  ///< The first few of each fault at each rank.
  std::vector<std::vector<LinkUse>> flow_links; ///< By rail.
};

struct Result {
  std::string scenario;
  std::string backend;
  std::uint64_t seed = 0;
  core::Rank ranks = 0;
  Outcome outcome = Outcome::completed;
  bool passed = false;
  std::int64_t elapsed_ns = 0;
  Messages messages;
  std::uint64_t goodput_bps = 0;
  std::optional<Latency> latency_ns;
  std::vector<JobUse> jobs;
  std::vector<RailUse> rails;
  Memory memory;
  core::Counters counters;
  std::vector<std::string> states;
  std::vector<FaultUse> faults;
  std::optional<Connections> connections; ///< If the scenario has that key.
  std::vector<Event> events;
  std::string digest;
  std::vector<Value> answers; ///< By rank, from an application.
  std::vector<std::string> diagnosis;
  /// Why `passed` is false.
  std::vector<std::string> unmet;
  std::vector<RankPlacement> placement;
  /// Remarks that do not decide `passed`.
  std::vector<std::string> notes;
  std::optional<Details> details;

  std::uint64_t faults_injected() const;
  std::uint64_t frames() const;
};

/// On one line, unless an indent is given.
std::string to_json(const Result& result, int indent = -1);
Result result_from_json(const std::string& text);
/// The same for a user's file: nothing if it is no result, or of a later version.
std::optional<Result> parse_result(const std::string& text);

/// The nearest value that JSON can hold. It has no infinity, no NaN, and no text but UTF-8.
Value storable(Value answer);
std::string to_json(const Value& answer);
/// As JSON compares them, so that 3 is 3.0.
bool are_equal(const Value& one, const Value& other);

/// Every number in the result by its dotted path, with rails and links by name: "rails.fast.frames".
std::map<std::string, double> numbers_of(const Result& result);

} // namespace twinrail::reports
