#pragma once

#include "core/containers/slab.hpp"
#include "runtime/checker/checker.hpp"
#include "runtime/session/message_memory.hpp"
#include "trace/recorder.hpp"
#include "runtime/workload/program_factory.hpp"

namespace twinrail::scenarios {

core::EndpointConfig endpoint_config(const Scenario& scenario, core::Rank rank,
                                     std::span<core::Rail* const> rails, core::Observer* observer = nullptr,
                                     core::SumJudge* sum_judge = nullptr);

/// Plays one rank's part of a scenario on an endpoint, under the checker. It is the same on every
/// backend; what differs is who calls `poll` and `advance`, and how they pass the time in between.
class Player final : private core::Observer {
public:
  enum class State : std::uint8_t {
    waiting,   ///< For the protocol.
    computing, ///< Call `advance` again after `compute_time`, and make no progress meanwhile.
    warmed_up, ///< Call `start` once every rank has got here.
    finished,
    died, ///< Its function has thrown.
  };

  struct Surroundings {
    const Cast& cast;
    Clock& clock;
    LatencyLog& latency;
    TraceStream* trace = nullptr;
    const RealHost* real_host = nullptr;
  };

  /// One rail for each of the scenario's.
  Player(const Surroundings& surroundings, core::Rank rank, std::span<core::Rail* const> rails);

  const core::Endpoint& endpoint() const { return endpoint_; }
  /// Gives the protocol a turn, and says whether an operation completed or a wait is over.
  bool poll(core::Time now) {
    if (recorder_) recorder_->on_turn(now, endpoint_.next_deadline());
    endpoint_.progress(now);
    const bool is_due = now >= wakes_at_;
    if (is_due) stop_waiting();
    if (!endpoint_.has_completions()) return is_due;
    collect();
    return true;
  }

  /// When the program goes on by itself, if ever.
  core::Time wakes_at() const { return wakes_at_; }
  /// The same, unless it is only looking up from a wait that may be a stall.
  core::Time excused_until() const { return is_wait_excused_ ? wakes_at_ : core::never; }
  core::Time next_deadline() const { return std::min(endpoint_.next_deadline(), wakes_at_); }

  /// Starts operations until one has to wait.
  State advance();
  core::Time compute_time() const { return compute_time_; }
  void start(core::Time common_start);

  /// Grows whenever an operation completes or new bytes arrive.
  std::uint64_t progress() const { return progress_; }
  std::uint64_t delivered() const { return messages_.delivered; }
  bool has_finished() const { return finished_at_.has_value(); }

  RankReport report();

private:
  /// A request, from its preparation until it has been checked. Only a receive uses the base.
  struct Pending : Checker::Receive {
    std::uint32_t index = 0;
    Operation operation;
    core::Time started_at{}; ///< Only if it has an expectation.
    std::byte* buffer = nullptr;
    Block memory;
    core::ListHook<Pending> unchecked;
  };

  void on_placed(std::uint64_t cookie, std::uint64_t offset, std::uint64_t length) override;
  void on_rail_event(const core::RailEvent& event) override;

  bool is_blocked() const {
    return blocking_ != nullptr || awaited_ != nullptr || (waitall_ != nullptr && running_ > 0);
  }
  void stop_waiting() {
    awaited_ = nullptr;
    wakes_at_ = core::never;
  }
  bool is_counted(const Operation& operation) const { return operation.counted && stage_ == Stage::timed; }
  /// False at the end of the program.
  bool prepare_next();
  [[gnu::noinline]] void use_own_buffer(const Operation& operation);
  bool send_at_once(const Operation& send);
  [[gnu::noinline]] void begin_send(const Operation& send);
  void begin_receive(const Operation& receive);
  [[gnu::noinline]] void begin_other(const Operation& operation);
  Pending& take_next(const Operation& operation);
  Pending& run_next(const Operation& operation);
  void collect();
  void on_complete(const core::Status& status);
  [[gnu::noinline]] void check_status(Pending& pending, const core::Status& status);
  void check_completed();
  [[gnu::noinline]] void finish_waitall();
  void note_error(const Operation& operation, const core::Status& status);
  void check_expectation(const Operation& operation, const core::Status& status, core::Time started_at);
  std::string name_of(const Operation& operation) const;
  /// Only in a workload's file.
  std::string line_of(const core::Audit::OpenRequest& request) const;

  const Cast& cast_;
  const Scenario& scenario_;
  Clock& clock_;
  LatencyLog& latency_;
  core::Rank rank_;
  Performer performer_;
  bool sums_contents_; ///< Of an application's messages, which follow no pattern.
  Checker checker_;
  MessageMemory memory_;
  core::Slab<Pending> pending_;
  std::unique_ptr<Recorder> recorder_;
  core::Endpoint endpoint_;

  Stage stage_ = Stage::warmup;
  Program program_;
  const Operation* operation_ = nullptr;
  std::uint64_t repeats_left_ = 0;
  Pending* next_ = &pending_.acquire();
  bool is_prepared_ = false; ///< For `operation_`.
  const Pending* blocking_ = nullptr;
  Pending* waitall_ = nullptr;
  std::size_t running_ = 0;
  const Receipts* awaited_ = nullptr; ///< By a waitany.
  core::Time wakes_at_ = core::never;
  bool is_wait_excused_ = true;
  core::IntrusiveList<Pending, &Pending::unchecked> unchecked_;
  core::Error first_error_ = core::Error::none; ///< Of the operations that the next waitall covers.
  core::Time compute_time_{};

  std::optional<core::Time> finished_at_;
  std::uint64_t progress_ = 0;
  reports::Messages messages_;
  std::vector<core::RailEvent> events_;
  Findings errors_;
  Findings violations_;
};

} // namespace twinrail::scenarios
