#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/invariants.hpp"
#include "core/next_timer.hpp"
#include "core/resources/environment.hpp"
#include "core/status.hpp"

namespace twinrail::core {

struct EndpointConfig {
  Rank self = 0;
  Rank ranks = 0;
  Parameters parameters;
  /// In the same order on every rank. The rails must outlive the endpoint.
  std::vector<RailBinding> rails;
  Policies policies;
  Observer* observer = nullptr;
  ChecksumHook* checksum_hook = nullptr;
  std::uint64_t seed = 0; ///< For the jitter of timers.
  /// Beyond this many peers, the idle ones are kept as small records.
  std::uint32_t least_active_peers = 32;
};

/// An endpoint's open requests and credit totals, for checks and diagnoses from outside.
struct Audit {
  enum class RequestState : std::uint8_t { queued, awaiting_match, sending, posted, receiving };

  struct OpenRequest {
    RequestState state{};
    Envelope envelope;
    std::uint64_t length = 0;
    std::uint64_t bytes_done = 0;
    bool is_probe = false;
    WideTag ignore = 0;
    std::uint64_t cookie = 0;
  };
  struct UnmatchedMessage {
    Envelope envelope;
    std::uint64_t length = 0;
  };
  struct Credits {
    std::uint32_t capacity = 0;
    Sequence spent = 0;
    Sequence returned = 0;
    Sequence freed_for_peer = 0;
  };
  struct LinkAudit {
    Rank peer = 0;
    RailIndex rail = 0;
    Epoch epoch = 0;
    bool up = false;
    bool starved = false;
    bool awaits_ack = false;
    bool awaits_rail = false;
    std::array<Credits, 2> credits; ///< By Path.
  };

  std::vector<OpenRequest> requests;
  std::vector<UnmatchedMessage> unmatched;
  std::vector<LinkAudit> links; ///< To peers that have not failed.
  std::size_t frames_in_use = 0;
  std::size_t frames_allocated = 0;
  std::size_t early_messages = 0;
  std::array<std::uint32_t, max_rails> rings{}; ///< That it has made for its peers, by rail.
};

/// One link at one moment, for a person to read.
struct LinkStatus {
  Audit::LinkAudit audit;
  std::uint64_t bytes_in_flight = 0;
  double congestion_window = 0;
  Time round_trip{};
  Time until_timeout = never;
  std::uint32_t expiries = 0;
  std::uint32_t acks_owed = 0;
};

/// One rank's protocol. It belongs to one thread and acts only when called: start requests, call
/// `progress` whenever a rail has news or `next_deadline` has come, and collect what has completed.
/// Time must never go backwards. Misuse, such as a rank out of range, throws std::invalid_argument.
///
/// A buffer must stay valid until its request completes. Collecting a request's status releases it.
class Endpoint {
public:
  explicit Endpoint(EndpointConfig config);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  RequestId send(const Envelope& to, const SendBuffer& buffer, SendMode mode = SendMode::standard,
                 std::uint64_t cookie = 0, std::uint64_t immediate = 0);
  /// Sends without a request, which is cheaper, if the message can complete at once. If not, it returns
  /// false, and `send` must be used. The same frames go out either way. Sets `ordinal` as a status would.
  bool try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal, std::uint64_t immediate = 0);

  // In these, `ignore` has the bits in which a message's tag may differ from the one asked for.
  RequestId receive(const Envelope& from, const ReceiveBuffer& buffer, std::uint64_t cookie = 0,
                    WideTag ignore = 0);
  /// Completes when a receive could match, and leaves the message where it is.
  RequestId probe(const Envelope& from, std::uint64_t cookie = 0);
  std::optional<Status> try_probe(const Envelope& from, WideTag ignore = 0);
  /// A matched probe: takes the message that `try_probe` finds out of the reach of other receives. The
  /// request goes on as a receive once `receive_claimed` has given it a buffer.
  RequestId claim(const Envelope& from, std::uint64_t cookie = 0, WideTag ignore = 0);
  void receive_claimed(RequestId id, const ReceiveBuffer& buffer);

  /// Cancels a receive or probe that has not matched, and says whether it did. Sends carry on.
  bool cancel(RequestId id);
  /// Whether an unfinished send still waits for a credit or a buffer for its first frame.
  bool is_queued(RequestId send) const;
  /// Gives up the handle. An unfinished request still runs to its end.
  void free(RequestId id);

  std::optional<Status> collect(RequestId id);
  /// Collects the request that completed first; null if none has. Valid until a request is next started.
  const Status* collect_any();
  bool has_completions() const;

  void progress(Time now);
  /// For a simulation of many endpoints: fetches, in two steps, the memory that `progress` is likely to need.
  void prefetch(int step) const;
  Time next_deadline() const;
  /// Sends the acks that are waiting to be piggybacked. Call it before a long time without `progress`.
  void flush_acks();
  /// If not, `flush_acks` would do nothing.
  bool may_owe_acks() const;
  /// Whether every send has finished and every frame been acked. Peers may still need this endpoint.
  bool settled() const;

  const Counters& counters() const;
  States states_reached() const;
  /// As a PolicyGuard words it. It is empty unless a user's policy has failed.
  std::string policy_failure() const;
  RailCounters rail_counters(RailIndex rail) const;
  void reset_counters();
  Audit audit() const;
  /// Examines all internal state, in time that grows with it. The invariants hold between any two calls.
  InvariantCheck check_invariants() const;
  /// None if the peer is kept as a record, or has never been needed.
  std::vector<LinkStatus> status_of_links(Rank to) const;

  // For a search of a few ranks, of which none is kept as a record.
  void add_to(Fingerprint& fingerprint) const;
  /// Unlike `next_deadline`, it is never a needless one, and never the check of a peer's liveness.
  NextTimer next_timer() const;

private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

} // namespace twinrail::core
