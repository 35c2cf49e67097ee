#pragma once

#include "core/containers/slab.hpp"
#include "runtime/checker/checker.hpp"
#include "runtime/recording/trace_file.hpp"
#include "runtime/session/message_memory.hpp"
#include "runtime/session/rank_faults.hpp"
#include "trace/recorder.hpp"

namespace twinrail::runtime {

/// The one way into the protocol. It owns a rank's rails and the endpoint on them, and puts the scenario's
/// faults, the recorder and the checker in between, so a client is faulted, recorded and checked with no code
/// of its own.
///
/// A session never waits. Its driver calls `progress`, and passes the time between calls in the way that its
/// backend needs.
class Session final : private core::Observer {
public:
  using Operation = scenarios::Operation;

  /// One send, receive or probe. A send's envelope and size are in the base too, as `wanted` and `room`.
  struct Request : Checker::Receive {
    /// A buffer that stands in for the caller's until the request has been waited for.
    struct Copy {
      std::vector<std::byte> bytes;
      std::span<std::byte> destination; ///< Empty for a send.
    };

    /// As far as it is needed to name the request.
    Operation operation() const { return {.verb = verb, .envelope = wanted, .step = step, .ignore = ignore}; }

    bool is_active = false;
    bool is_held = false;   ///< By the client, until it calls `release`.
    bool is_in_use = false; ///< By the endpoint or the checker.
    // As in its operation.
    scenarios::Verb verb{};
    bool counted = false;
    std::uint32_t step = 0;
    const scenarios::StepExpectation* expect = nullptr;
    scenarios::Receipts* receipts = nullptr;

    std::uint32_t index = 0;
    std::uint32_t generation = 0; ///< Changes with each `release`, so that a stale handle can be refused.
    core::RequestId handle;       ///< The endpoint's.
    core::Time started_at{};      ///< Only if it has an expectation.
    std::byte* buffer = nullptr;
    Block memory;
    std::unique_ptr<Copy> copy;
    core::ListHook<Request> unchecked;
  };

  class Client {
  public:
    virtual ~Client() = default;

    /// A request has ended that failed, is held, or has receipts or an expectation. The rest end silently,
    /// which is cheaper.
    virtual void on_complete(Request& /*request*/) {}
    /// Where the workload states the operation, such as ", step 3 of its script,".
    virtual std::string place_of(const Operation& /*operation*/) const { return ""; }
  };

  /// All that it refers to must outlive the session.
  struct Setup {
    const scenarios::Scenario& scenario;
    core::Rank rank = 0;
    std::vector<std::unique_ptr<core::Rail>> rails; ///< One for each of the scenario's.
    scenarios::Clock& clock;
    LatencyLog& latency;
    TraceStream* trace = nullptr;
    std::uint64_t largest_buffer = 0; ///< Of the operations that bring no memory of their own.
  };

  explicit Session(Setup setup);

  void attach(Client& client) { client_ = &client; }
  const scenarios::Scenario& scenario() const { return scenario_; }
  core::Rank rank() const { return rank_; }
  scenarios::Clock& clock() const { return clock_; }

  // For the client.

  /// Fills or finds the operation's buffer, and tells the checker. One operation can be prepared at a time.
  /// It is a step of its own so that a client can take it while it waits, where it does not count as the
  /// protocol's latency.
  void prepare(const Operation& operation);
  /// Starts the operation that was prepared. Null if it was a send that ended without needing a request.
  const Request* post(const Operation& operation);
  /// Prepares and starts an operation, and keeps its request until `release`.
  Request& post_and_hold(const Operation& operation);
  /// The same for a send, but null if it has ended at once. Otherwise its bytes are taken from
  /// `lasting_bytes()`.
  Request* send_or_hold(const Operation& send, auto lasting_bytes) {
    prepare(send);
    note_send(send);
    Request* request = nullptr;
    if (!try_send_inline(send)) {
      next_->is_held = true;
      next_->buffer = lasting_bytes();
      request = &post_send(send);
    }
    if (endpoint_->has_completions()) collect();
    return request;
  }
  void release(Request& request);
  /// Ends a receive or probe that has not matched, and says whether it did.
  bool cancel(Request& request);
  bool is_queued(const Request& send) const { return send.is_active && endpoint_->is_queued(send.handle); }
  /// The message that a receive would take now, if there is one.
  std::optional<core::Status> try_probe(const core::Envelope& from, core::WideTag ignore = 0);
  /// Starts and holds a receive for the message that `try_probe` has found. It has no buffer until `fetch`.
  Request& claim(const Operation& receive);
  void fetch(Request& claimed, core::MutableBytes buffer);
  /// Changes when a message arrives that no receive wants yet.
  std::uint64_t unexpected_messages() const { return endpoint_->counters().unexpected_messages; }
  /// Null unless that request is still held.
  Request* find_held(std::uint32_t index, std::uint32_t generation) const;
  std::size_t active_requests() const { return active_requests_; }
  /// Checks the receives that have completed. Call it before anything may change their buffers.
  void check_completed() {
    if (!unchecked_.empty()) check_receives();
  }
  void note_compute(core::Time duration);
  void add_error(std::string sentence) { errors_.add(std::move(sentence)); }
  void add_violation(std::string sentence) { violations_.add(std::move(sentence)); }
  /// Such as "Rank 0's send to rank 1 (tag 3)".
  std::string name_of(const Operation& operation) const;

  // For the driver.

  /// Ends the warm-up. Figures are counted and faults fire from now on.
  void start(core::Time common_start);
  core::Time started_at() const { return started_at_; }
  /// Gives the protocol a turn, and says whether a request completed.
  bool progress(core::Time now) {
    if (faults_) faults_->advance(now);
    if (recorder_) recorder_->on_turn(now, endpoint_->next_deadline());
    endpoint_->progress(now);
    if (checks_invariants_) check_invariants();
    if (!endpoint_->has_completions()) return false;
    collect();
    return true;
  }
  /// When `progress` is next due, even if nothing arrives.
  core::Time next_deadline() const {
    return std::min(endpoint_->next_deadline(), faults_ ? faults_->next_release() : core::never);
  }
  /// For the trace: the next frame from that peer has waited so long in a simulated network.
  void note_held_up(std::size_t rail, core::Rank peer, core::Time queued, core::Time paused) {
    if (recorder_ && queued + paused > core::Time()) recorder_->on_held_up(rail, peer, queued, paused);
  }
  void prefetch(int step) const { endpoint_->prefetch(step); }
  bool settled() const { return endpoint_->settled(); }
  /// Null if the scenario has none. The driver carries out those that kill or pause the rank.
  models::FaultInjector* faults() const { return faults_.get(); }
  /// Grows whenever an operation completes or new bytes arrive.
  std::uint64_t progress_count() const { return progress_count_; }
  std::uint64_t outages() const { return endpoint_->counters().outages; }
  std::uint64_t delivered() const { return messages_.delivered; }

  // For a search.
  void check_invariants_now();
  core::NextTimer next_timer() const { return endpoint_->next_timer(); }
  void add_to(core::Fingerprint& fingerprint) const;

  RankResult result();
  /// Closes the rails, after which there is no `result`. Requests that are active, or are posted later, end
  /// with `peer_failed`.
  void close();
  /// Only gives the endpoint's memory back, when nothing but the end of the process follows.
  void close_endpoint() { endpoint_.reset(); }
  bool is_closed() const { return !endpoint_; }

private:
  void on_placed(std::uint64_t cookie, std::uint64_t offset, std::uint64_t length) override;
  void on_rail_event(const core::RailEvent& event) override;

  bool is_counted(const auto& operation) const { return operation.counted && has_started_; }
  [[gnu::noinline]] void use_own_buffer(const Operation& operation);
  Request& activate(const Operation& operation);
  void note_send(const Operation& send);
  bool try_send_inline(const Operation& send);
  [[gnu::noinline]] Request& post_send(const Operation& send);
  Request& post_receive(const Operation& receive);
  [[gnu::noinline]] Request& post_probe(const Operation& probe);
  [[gnu::noinline]] void collect();
  void on_complete(const core::Status& status);
  [[gnu::noinline]] void tell_client(Request& request, const core::Status& status);
  [[gnu::noinline]] void check_receives();
  void retire(Request& request);
  void note_error(const Request& request);
  [[gnu::noinline]] void check_invariants();
  std::string line_of(const core::Audit::OpenRequest& request) const;

  const scenarios::Scenario& scenario_;
  core::Rank rank_;
  scenarios::Clock& clock_;
  LatencyLog& latency_;
  Client* client_ = nullptr;
  bool sums_contents_; ///< An application's bytes follow no pattern, so they are compared by their sums.
  bool checks_invariants_;

  // From the wire upwards, since each may use those before it.
  std::vector<std::unique_ptr<core::Rail>> rails_;
  std::unique_ptr<RankFaults> faults_;
  MessageMemory memory_;
  Checker checker_;
  core::Slab<Request> requests_;
  std::unique_ptr<trace::Recorder> recorder_;
  std::optional<core::Endpoint> endpoint_; ///< Until `close`.

  Request* next_ = &requests_.acquire(); ///< The one that `prepare` fills.
  core::IntrusiveList<Request, &Request::unchecked> unchecked_;
  std::size_t active_requests_ = 0;
  std::size_t turns_until_check_ = 0;

  bool has_started_ = false;
  core::Time started_at_{};
  std::uint64_t progress_count_ = 0;
  reports::Messages messages_;
  std::vector<core::RailEvent> events_;
  Findings errors_;
  Findings violations_;
};

} // namespace twinrail::runtime
