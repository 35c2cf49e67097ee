#pragma once

#include "runtime/program/messenger.hpp"
#include "runtime/session/runner.hpp"

namespace twinrail::runtime {

/// An MPI process, as its rank's runner sees it.
class Caller {
public:
  virtual ~Caller() = default;

  /// The result is valid until the next is asked for. On real rails it is null if the program has to run
  /// first. A simulation lets the process run, and gets null if the run is over for it, or if it `is_free`,
  /// which it is inside MPI_Init and MPI_Finalize, and waits for its launcher.
  virtual const Call* next_call(bool is_free) = 0;
  /// Of the send that it has just called. Null if the protocol can reach them where they are.
  virtual OwnBytes take_bytes(const Call& send) = 0;
  virtual void answer(core::Time since_start, std::span<const Messenger::Ended> ended) = 0;
  /// False if a rank has died, since the others would wait for it in MPI_Finalize.
  virtual bool can_finalize() const = 0;
};

/// Runs a rank of an MPI program on its session, simulated or real.
class ProgramRunner final : public Runner {
public:
  ProgramRunner(Session& session, Caller& caller);

  State advance() override;
  void start(core::Time common_start) override;
  bool computes_next() override;

private:
  enum class Phase : std::uint8_t { in_init, at_start, running, at_finalize, in_finalize, closed };

  void on_complete(Session::Request& request) override;
  std::string place_of(const scenarios::Operation& operation) const override;

  bool is_free() const { return phase_ != Phase::running; }
  /// Nothing if the next call can follow at once.
  std::optional<State> serve_next_call();
  std::optional<State> serve(const Call& call);
  void begin(Patience patience);
  void answer();
  State close();

  Caller& caller_;
  bool is_simulated_;
  Messenger messenger_;
  Phase phase_ = Phase::in_init;
  const Call* call_ = nullptr; ///< It waits for its time to pass, or for a turn.
  core::Time time_before_call_{};
  bool owes_answer_ = false;
  bool is_held_up_ = false;
  bool needs_turn_ = false;
  core::Time last_turn_{};
  std::uint64_t unexpected_at_answer_ = 0;
};

} // namespace twinrail::runtime
