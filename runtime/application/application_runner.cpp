#include "runtime/application/application_runner.hpp"

#include <fmt/core.h>

#include "reports/result.hpp"
#include "runtime/application/fiber.hpp"
#include "runtime/communicator/driver.hpp"
#include "runtime/joining/handshake.hpp"
#include "runtime/workload/stragglers.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/process.hpp"

namespace twinrail {

/// Runs a rank's function on a fiber. The function suspends for each call, and the call is made on the
/// driver's stack. So the protocol needs no room on the fiber's, and the function cannot catch what the
/// protocol throws.
class Process::State final : public runtime::Runner, public Communicator::Driver {
public:
  State(runtime::Session& session, const runtime::RealHost* real_host)
      : Runner(session), real_host_(real_host),
        call_(std::get<scenarios::ApplicationCall>(session.scenario().workload)),
        application_(session.scenario().catalog.application(call_.name)),
        stragglers_(session.scenario(), session.rank()) {}

  void start(core::Time common_start) override {
    session_.start(common_start);
    fiber_.emplace(application_.stack_size, [this] { run(); });
  }

  Runner::State advance() override {
    if (!fiber_) return Runner::State::warmed_up;
    session_.check_completed();
    while (!is_waiting() && !fiber_->has_ended()) {
      if (!to_compute_ && to_call_ == nullptr) resume();
      if (to_compute_) return compute(*std::exchange(to_compute_, std::nullopt));
      if (to_call_ == nullptr) break;
      (*std::exchange(to_call_, nullptr))();
      session_.check_completed();
    }
    if (has_thrown_) return Runner::State::died;
    return fiber_->has_ended() ? finish() : Runner::State::waiting;
  }

  bool computes_next() override {
    resume();
    return to_compute_.has_value();
  }

  runtime::RankResult result() override {
    runtime::RankResult result = Runner::result();
    result.answer = answer_;
    result.died = result.died || has_thrown_;
    result.connections = accepted_->totals;
    result.errors.add(accepted_->errors);
    result.violations.add(accepted_->violations);
    return result;
  }

private:
  friend Process;

  // On the driver's stack.

  void resume() {
    resumed_at_ = session_.clock().now();
    set_in_application(true);
    fiber_->resume();
    set_in_application(false);
  }

  void set_in_application(bool is_in) const {
    if (real_host_ != nullptr) real_host_->is_in_application.store(is_in, std::memory_order_relaxed);
  }

  void on_complete(runtime::Session::Request& /*request*/) override { stop_waiting(); }

  // On the fiber.

  void run() {
    try {
      Process process(*this);
      answer_ = reports::storable(application_.function(process));
      if (has_borrowed_memory())
        return fail("returned without waiting for a request that uses its buffer in place.");
      wait_until([this] { return session_.active_requests() == 0; }, core::never);
    } catch (const boost::context::detail::forced_unwind&) {
      throw;
    } catch (const std::exception& error) {
      fail(fmt::format("threw: {}", error.what()));
    } catch (...) {
      fail("threw: something that is no std::exception");
    }
  }

  void fail(std::string_view what) {
    has_thrown_ = true;
    session_.add_error(fmt::format("Rank {} {}", session_.rank(), what));
  }

  runtime::Session& session() override { return session_; }

  runtime::Session::Request& post(const scenarios::Operation& operation) override {
    call([this, &operation] { posted_ = &session_.post_and_hold(operation); });
    return *posted_;
  }

  void call(const std::function<void()>& action) override {
    if (session_.clock().now() - resumed_at_ > longest_absence) {
      begin_turn();
      fiber_->suspend();
    }
    to_call_ = &action;
    fiber_->suspend();
  }

  bool wait_until(const std::function<bool()>& holds, core::Time timeout) override {
    const core::Time deadline = timeout != core::never ? session_.clock().now() + timeout : timeout;
    if (connections_ && !connections_->is_empty()) {
      waits_for_job_ = timeout == core::never;
      connections_->wait_until(holds, timeout);
      waits_for_job_ = false;
    }
    while (!holds()) {
      if (deadline != core::never && session_.clock().now() >= deadline) return false;
      begin_waiting(deadline);
      fiber_->suspend();
    }
    return true;
  }

  void poll_once() override {
    begin_poll();
    wake_on_arrival(session_.unexpected_messages());
    fiber_->suspend();
  }

  const runtime::RealHost& real_host() const {
    if (real_host_ == nullptr) throw Unavailable("no process can join a simulation; use a real --backend");
    return *real_host_;
  }

  const std::shared_ptr<runtime::ConnectionPoller>& connections() {
    const auto let_driver_poll = [this] {
      // A guest may take as long as it likes, so waiting for one is no stall.
      if (!waits_for_job_) excuse_until(session_.clock().now());
      fiber_->suspend();
    };
    if (!connections_)
      connections_ = std::make_shared<runtime::ConnectionPoller>(real_host().waiter, let_driver_poll);
    return connections_;
  }

  const runtime::RealHost* real_host_;
  const scenarios::ApplicationCall& call_;
  const Application& application_;
  runtime::Stragglers stragglers_;

  // What the function asks for when it suspends, and the answer.
  const std::function<void()>* to_call_ = nullptr;
  std::optional<core::Time> to_compute_;
  runtime::Session::Request* posted_ = nullptr;
  core::Time resumed_at_{};

  std::shared_ptr<runtime::ConnectionPoller> connections_;
  std::shared_ptr<runtime::AcceptedConnections> accepted_ = std::make_shared<runtime::AcceptedConnections>();
  bool waits_for_job_ = false;
  Value answer_;
  bool has_thrown_ = false;
  /// From the common start on. It is last, because destroying it unwinds the function, which uses the rest.
  std::optional<runtime::Fiber> fiber_;
};

Process::Process(State& state) : Communicator(&state), state_(state) {}

const Value& Process::argument(std::string_view name) const {
  const auto found = state_.call_.arguments.find(name);
  if (found != state_.call_.arguments.end()) return found->second;
  throw std::invalid_argument(fmt::format(R"({} declares no argument "{}")", state_.call_.name, name));
}

Seconds Process::now() const { return state_.session().clock().now() - state_.session().started_at(); }

void Process::compute(Seconds time) {
  state_.to_compute_ = state_.stragglers_.stretch(runtime::checked_time(time));
  state_.fiber_->suspend();
}

Port Process::open_port(const std::string& host) {
  return runtime::open_port(state_.connections(), state_.session(), state_.real_host(), state_.accepted_,
                            host);
}

Connection Process::connect(std::string_view address, Seconds timeout) {
  return runtime::connect(state_.connections(), state_.session().scenario().catalog, rank(), address,
                          timeout);
}

std::unique_ptr<runtime::Runner> runtime::make_application_runner(Session& session,
                                                                  const RealHost* real_host) {
  return std::make_unique<Process::State>(session, real_host);
}

} // namespace twinrail
