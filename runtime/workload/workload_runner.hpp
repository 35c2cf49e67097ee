#pragma once

#include "runtime/session/runner.hpp"
#include "runtime/workload/program_factory.hpp"

namespace twinrail::runtime {

/// Runs one rank's part of a pattern, a script or a workload file, and holds a script's steps to their
/// expectations.
class WorkloadRunner final : public Runner {
public:
  WorkloadRunner(Session& session, const ProgramFactory& programs)
      : Runner(session), programs_(programs), members_(programs.members(session.rank())),
        program_(programs.program(phase_, session.rank(), session.clock())) {}

  State advance() override;
  bool computes_next() override;
  void start(core::Time common_start) override;
  /// For a workload that reads no clock.
  void add_to(core::Fingerprint& fingerprint) const;

private:
  using Operation = scenarios::Operation;

  void on_complete(Session::Request& request) override;
  std::string place_of(const Operation& operation) const override {
    return programs_.place_of(session_.rank(), operation);
  }

  bool is_blocked() const {
    return (blocking_ != nullptr && blocking_->is_active) || is_waiting() ||
           (waitall_ && session_.active_requests() > 0);
  }
  /// False at the end of the program.
  bool prepare_next();
  /// With its repeats, unless it blocks.
  void post(const Operation& operation);
  [[gnu::noinline]] void translate();
  [[gnu::noinline]] void begin_wait(const Operation& operation);
  [[gnu::noinline]] void finish_waitall();
  void check_expectation(const scenarios::StepExpectation& expect, const Operation& operation,
                         const core::Status& status, core::Time started_at);

  const ProgramFactory& programs_;
  std::span<const core::Rank> members_;   ///< Of its job, if it has one.
  std::unique_ptr<Operation> translated_; ///< The present operation, with its peer as the session knows it.
  RunPhase phase_ = RunPhase::warmup;
  scenarios::Program program_;
  const Operation* operation_ = nullptr;
  std::uint64_t repeats_left_ = 0;
  /// A hash of all that the program has been asked and told, which decides what it does next.
  std::uint64_t history_ = 0;
  bool is_prepared_ = false; ///< The session has prepared `operation_`.

  const Session::Request* blocking_ = nullptr;
  const scenarios::Receipts* awaited_ = nullptr; ///< By a waitany.
  struct Waitall {
    const scenarios::StepExpectation* expect = nullptr;
    std::uint32_t step = 0;
    core::Time began_at{};
  };
  std::optional<Waitall> waitall_;
  core::Error first_error_ = core::Error::none; ///< Of the operations that the next waitall covers.
};

} // namespace twinrail::runtime
