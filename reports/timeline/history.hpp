#pragma once

// A trace tells each rank's side of things. A history joins the sides: each message from its post to its
// completion, and each frame from its departure to its arrival. Times count from the common start, and are
// `never` for what did not happen.

#include <functional>

#include "core/containers/flat_map.hpp"
#include "core/status.hpp"
#include "reports/listing/message_events.hpp"
#include "reports/result.hpp"
#include "reports/timeline/time_set.hpp"
#include "trace/reader.hpp"

namespace twinrail::reports::timeline {

using core::Rank;

using Index = std::uint32_t;
inline constexpr Index none = UINT32_MAX;

/// What making sense of a trace takes from its scenario.
struct RunSetup {
  /// Time that a simulated frame keeps from the frames behind it.
  struct Cost {
    enum class Per : std::uint8_t { frame, message };

    std::string key; ///< Within its rail.
    std::function<Time(std::uint64_t size, bool is_direct)> of_frame;
    Per per = Per::frame; ///< For a message, `of_frame` gets its size.
  };
  struct Rail {
    std::string name;
    core::RailParameters parameters;
    bool loses_packets = false; ///< A simulated transport that loses packets and repairs them by itself.
    std::string key_of_latency;
    std::vector<Cost> costs;
    bool spreads_packets = false;
    Time connect_time{};
  };
  struct Fault {
    enum class Target : std::uint8_t { frames, rank, links };

    std::string description;
    Target target{};
    double slows_links_by = 1;
    Time delays_by{}; ///< Each frame that it hits.
    Time holds_for{}; ///< A rank or a rail.
  };

  std::string scenario;
  Rank ranks = 0;
  bool is_simulated = false;
  std::vector<Rail> rails;
  core::Parameters parameters;
  core::RailParameters common_parameters; ///< Where a rail does not have its own.
  std::vector<Fault> faults;
  std::vector<std::string> jobs;
  std::vector<std::uint32_t> job_of_rank; ///< Empty if there are no jobs.

  /// It is past the last job for a rank that has none.
  std::size_t job_of(Rank rank) const {
    return jobs.empty() ? 0 : job_of_rank[static_cast<std::size_t>(rank)];
  }
};

struct Message {
  listing::MessageName name;
  core::Tag tag = 0;
  std::uint64_t size = 0;
  bool is_counted = false; ///< It is no warm-up, does not just pace a pattern, and ends in the window.
  bool is_synchronous = false;
  std::uint32_t resends = 0;
  Time posted = never;
  Time first_sent = never;
  Time first_landed = never;
  Time asked_for = never; ///< When its receive was posted.
  Time completed = never;
  Time send_ended = never; ///< Also with an error.

  bool is_delivered() const { return is_counted && completed != never; }
  Time latency() const { return completed - posted; }
};

/// One transmission of a frame.
struct Flight {
  enum class Fate : std::uint8_t { under_way, arrived, lost, corrupted };

  Rank from = 0;
  Rank to = 0;
  Index message = none;
  std::uint32_t size = 0; ///< Of the payload, however it moves.
  core::Sequence number = 0;
  core::RailIndex rail = 0;
  core::FrameType type{};
  std::uint8_t flags = 0;
  trace::Way way{};
  Fate fate{};
  bool is_resend = false;
  bool is_get = false;

  Time latency{}; ///< Of the route. Only a simulation knows it.
  Time passing{}; ///< What its bytes take at the route's bandwidth. The same holds.
  Time queued{};  ///< In simulated switches.
  Time paused{};
  Time sent = never;
  Time left = never;   ///< The rail has let go of it.
  Time landed = never; ///< With its bytes.
  Time resent = never;
  Time credit_back = never;

  bool has_failed() const { return fate == Fate::lost || fate == Fate::corrupted; }
  /// As a listing names it, except for an ack frame, which is an "ack", a "credit", an "ask" or an "answer".
  std::string_view kind() const;
};

/// A rank computes, or has a receive or a probe open for a peer.
struct Activity {
  Rank rank = 0;
  Rank peer = 0;
  Span span;
};

struct Mark {
  /// Begins as core::RailEvent::Type does.
  enum class Type : std::uint8_t {
    failover,
    rail_restored,
    peer_failed,
    single_copy_refused,
    timeout,
    duplicate,
    bad_checksum,
    fault
  };

  Type type{};
  Rank rank = 0;
  Rank peer = 0;
  Time at{};
  std::size_t subject = 0; ///< A rail, or for a fault its position.
  Index message = none;    ///< If it is about one frame, and that frame is known.

  std::string_view name() const;
};

/// Two ranks and one more number, for maps.
struct Between {
  Rank from = 0;
  Rank to = 0;
  std::uint64_t detail = 0;

  auto operator<=>(const Between&) const = default; // NOLINT(modernize-use-nullptr): a false alarm
  friend std::uint64_t hash_of(const Between& key) {
    return core::mix(core::hash_of(core::Envelope{key.from, key.to})) + key.detail;
  }
};

struct History {
  RunSetup setup;
  std::vector<Message> messages;
  std::vector<Flight> flights; ///< Each rank's in the order of sending.
  std::vector<Activity> receives;
  std::vector<Activity> computations;
  std::vector<Mark> marks; ///< In order of time.
  /// In a simulation, each rail's from one rank to another.
  std::vector<std::pair<Between, core::Route>> routes;

  Time end{}; ///< Of what was read.
  bool has_whole_trace = false;
  bool is_cut_for_size = false;
  bool has_aligned_clocks = false;

  std::string describe(const Mark& mark) const;
  bool is_fault_of(RunSetup::Fault::Target target, const Mark& mark) const {
    return mark.type == Mark::Type::fault && setup.faults[mark.subject].target == target;
  }
};

/// What begins within the window, up to so many frames. Throws BadTrace.
History read_history(const trace::Trace& trace, const Result& result, RunSetup setup, Span window,
                     std::size_t most_flights);

/// Counts only the messages that complete in the window.
void count_within(History& history, Span window);
/// Leaves out the frames, computations and marks that have no bearing on it.
void trim_to(History& history, Span window);

/// For ranks on different hosts: shifts their times so that the fastest frame each way takes equally long.
void align_clocks(History& history, const std::vector<RankPlacement>& placement);

} // namespace twinrail::reports::timeline
