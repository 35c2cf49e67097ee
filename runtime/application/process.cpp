#include "twinrail/process.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "runtime/application/driver.hpp"
#include "runtime/application/fiber.hpp"
#include "runtime/session/rank_context.hpp"
#include "runtime/joining/handshake.hpp"
#include "twinrail/errors.hpp"

namespace twinrail {

using scenarios::Operation;

/// Runs a rank's function on a fiber, and suspends it with each operation for the Player.
class Process::State final : public Communicator::Driver {
public:
  State(const scenarios::Scenario& scenario, scenarios::Performer& performer)
      : Driver(performer.rank, scenario.ranks, scenario.protocol), scenario_(scenario), performer_(performer),
        call_(std::get<scenarios::ApplicationCall>(scenario.workload)),
        application_(scenario.catalog.application(call_.name)),
        fiber_(application_.stack_size, [this] { run(); }) {}

  /// Null once the function is over.
  const Operation* next() {
    resumed_at_ = performer_.clock.now();
    set_in_application(true);
    fiber_.resume();
    set_in_application(false);
    return fiber_.has_ended() ? nullptr : &operation_;
  }

private:
  friend Process;

  /// The protocol's clock is as old as its last turn, and so would be the timers that it sets.
  static constexpr core::Time longest_absence = std::chrono::microseconds(100);

  void run() {
    try {
      Process process(*this);
      performer_.answer = storable(application_.function(process));
      wait_until([this] { return !has_unfinished_requests(); });
    } catch (const boost::context::detail::forced_unwind&) {
      throw;
    } catch (const std::exception& error) {
      performer_.failure = error.what();
    } catch (...) {
      performer_.failure = "something that is no std::exception";
    }
  }

  /// JSON has no infinity, no NaN, and no text but UTF-8.
  static Value storable(Value answer) {
    using nlohmann::json;
    if (const auto* text = std::get_if<std::string>(&answer.variant()))
      return json::parse(json(*text).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
    const auto* number = std::get_if<double>(&answer.variant());
    if (number == nullptr || std::isfinite(*number)) return answer;
    return std::isnan(*number) ? "nan" : fmt::format("{}", *number);
  }

  void set_in_application(bool is_in) const {
    if (performer_.real_host != nullptr)
      performer_.real_host->is_in_application.store(is_in, std::memory_order_relaxed);
  }

  void yield(const Operation& operation) {
    operation_ = operation;
    fiber_.suspend();
    take_receipts();
  }

  void let_job_run(core::Time time, bool is_excused) {
    Operation wait = wait_for_any(receipts(), performer_.clock.now() + time);
    wait.counted = is_excused;
    yield(wait);
  }

  void begin(const Operation& operation) override {
    if (performer_.clock.now() - resumed_at_ > longest_absence) let_job_run({}, true);
    yield(operation);
  }

  void wait_until(const std::function<bool()>& holds) override {
    if (lobby_ && !lobby_->is_empty()) {
      waits_for_job_ = true;
      lobby_->wait_until(holds);
      waits_for_job_ = false;
    }
    while (!holds()) yield(wait_for_any(receipts()));
  }

  const scenarios::RealHost& real_host() const {
    if (performer_.real_host == nullptr)
      throw Unavailable("no process can join a simulation; use a real --backend");
    return *performer_.real_host;
  }

  /// A guest may take as long as it likes, so waiting for one is no stall.
  const std::shared_ptr<scenarios::Lobby>& lobby() {
    if (!lobby_)
      lobby_ =
          std::make_shared<scenarios::Lobby>([this](core::Time time) { let_job_run(time, !waits_for_job_); });
    return lobby_;
  }

  const scenarios::Scenario& scenario_;
  scenarios::Performer& performer_;
  const scenarios::ApplicationCall& call_;
  const Application& application_;
  Operation operation_;
  core::Time resumed_at_{};
  std::shared_ptr<scenarios::Lobby> lobby_;
  bool waits_for_job_ = false;
  scenarios::Fiber fiber_;
};

Process::Process(State& state) : Communicator(&state), state_(state) {}

const Value& Process::argument(std::string_view name) const {
  const auto found = state_.call_.arguments.find(name);
  if (found != state_.call_.arguments.end()) return found->second;
  throw std::invalid_argument(fmt::format(R"({} declares no argument "{}")", state_.call_.name, name));
}

Seconds Process::now() const { return state_.performer_.clock.now() - state_.performer_.start; }

void Process::compute(Seconds time) { state_.yield(scenarios::compute_for(scenarios::checked_time(time))); }

Port Process::open_port(const std::string& host) {
  const scenarios::RealHost& real_host = state_.real_host();
  return scenarios::open_port(state_.lobby(), state_.scenario_, rank(), real_host, host);
}

Connection Process::connect(std::string_view address, Seconds timeout) {
  state_.real_host();
  return scenarios::connect(state_.lobby(), state_.scenario_.catalog, rank(), address, timeout);
}

scenarios::Program scenarios::perform(const Scenario& scenario, Performer& performer) {
  Process::State state(scenario, performer);
  while (const Operation* operation = state.next()) co_yield *operation;
  // It is never resumed, so the copies that the protocol may still use stay.
  if (performer.failure) co_yield Operation{Verb::die};
}

} // namespace twinrail
