#include "runtime/program/program_runner.hpp"

#include <fmt/core.h>

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;

/// In a simulation, how long a rank inside MPI_Init or MPI_Finalize gives way to the others.
constexpr core::Time free_turn = 10us;
/// On real rails an MPI that waits gets control back this often, for events of its own.
constexpr core::Time longest_real_wait = 10ms;

} // namespace

ProgramRunner::ProgramRunner(Session& session, Caller& caller)
    : Runner(session), caller_(caller), is_simulated_(session.scenario().backend == scenarios::Backend::sim),
      messenger_(session, !is_simulated_) {}

void ProgramRunner::start(core::Time common_start) {
  session_.start(common_start);
  phase_ = Phase::running;
  owes_answer_ = true;
}

void ProgramRunner::on_complete(Session::Request& request) { messenger_.on_complete(request); }

std::string ProgramRunner::place_of(const scenarios::Operation& operation) const {
  const auto function = static_cast<MpiFunction>(operation.step);
  return function != MpiFunction::unknown ? fmt::format(" in {}", name_of(function)) : "";
}

Runner::State ProgramRunner::advance() {
  if (phase_ == Phase::at_finalize) {
    phase_ = Phase::in_finalize;
    if (!caller_.can_finalize()) return close();
  }
  for (;;) {
    messenger_.gather();
    if (phase_ == Phase::at_start) return State::warmed_up;
    if (phase_ == Phase::closed) return finish();
    if (owes_answer_ && !messenger_.ended().empty()) stop_waiting();
    if (std::exchange(is_held_up_, false)) stop_waiting();
    if (messenger_.is_backed_up()) {
      // A real driver asks again only after a completion or a timeout, and a first frame can leave without
      // either.
      if (!is_simulated_) begin_waiting_unexcused(session_.clock().now() + longest_absence);
      is_held_up_ = true;
      return State::waiting;
    }
    if (is_waiting()) return State::waiting;
    if (owes_answer_) {
      answer();
    } else if (const auto state = serve_next_call()) {
      return *state;
    }
  }
}

void ProgramRunner::answer() {
  owes_answer_ = false;
  unexpected_at_answer_ = session_.unexpected_messages();
  caller_.answer(is_simulated_ && !is_free() ? session_.clock().now() - session_.started_at() : core::Time(),
                 messenger_.ended());
  messenger_.ended().clear();
  // It may now wait for the others in its launcher, so they must get their answers first.
  if (is_simulated_ && is_free()) begin_waiting(session_.clock().now() + free_turn);
}

// The time of a sleep passes without a turn, and the next call then begins with one.
bool ProgramRunner::computes_next() { return needs_turn_ = call_->verb == Call::Verb::tell_time; }

std::optional<Runner::State> ProgramRunner::serve_next_call() {
  if (call_ == nullptr) {
    call_ = caller_.next_call(is_free());
    if (call_ == nullptr) {
      if (!is_simulated_) return State::in_program;
      begin_waiting(session_.clock().now() + free_turn);
      return State::waiting;
    }
    time_before_call_ = call_->elapsed;
    if (!is_simulated_ && call_->verb != Call::Verb::poll) {
      if (const core::Time now = session_.clock().now(); now - last_turn_ > longest_absence) {
        last_turn_ = now;
        begin_turn();
        return State::waiting;
      }
    }
  }
  if (time_before_call_ > core::Time() || (needs_turn_ && call_->verb != Call::Verb::tell_time))
    return compute(std::exchange(time_before_call_, {}));
  return serve(*std::exchange(call_, nullptr));
}

std::optional<Runner::State> ProgramRunner::serve(const Call& call) {
  switch (call.verb) {
  case Call::Verb::start: phase_ = Phase::at_start; return State::warmed_up;
  case Call::Verb::finalize:
    stop_the_clock();
    phase_ = Phase::at_finalize;
    return State::finalizing;
  case Call::Verb::close: return close();
  case Call::Verb::poll: begin(call.patience); break;
  case Call::Verb::tell_time: break;
  case Call::Verb::send: messenger_.execute(call, caller_.take_bytes(call)); break;
  default: messenger_.execute(call, nullptr);
  }
  owes_answer_ = call.is_answered();
  return std::nullopt;
}

void ProgramRunner::begin(Patience patience) {
  if (is_simulated_ && is_free()) {
    begin_waiting(session_.clock().now() + free_turn);
  } else if (patience != Patience::until_news) {
    begin_poll();
  } else {
    begin_waiting_unexcused(is_simulated_ ? core::never : session_.clock().now() + longest_real_wait);
  }
  wake_on_arrival(unexpected_at_answer_);
  if (session_.unexpected_messages() != unexpected_at_answer_ && is_simulated_) stop_waiting();
}

Runner::State ProgramRunner::close() {
  messenger_.close();
  messenger_.gather();
  phase_ = Phase::closed;
  return finish();
}

} // namespace twinrail::runtime
