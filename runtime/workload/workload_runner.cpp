#include "runtime/workload/workload_runner.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"
#include "runtime/checker/diagnosis.hpp"

namespace twinrail::scenarios {
namespace {

using core::Error;

core::SendMode mode_of(Verb verb) {
  if (verb == Verb::ssend) return core::SendMode::synchronous;
  return verb == Verb::bsend ? core::SendMode::buffered : core::SendMode::standard;
}

bool has_own_buffers(const Scenario& scenario) {
  return std::holds_alternative<ApplicationCall>(scenario.workload);
}

std::string_view spell(Error error) {
  constexpr std::array<std::string_view, 4> names{"no error", "truncated", "peer_failed", "cancelled"};
  return names[static_cast<std::size_t>(error)];
}

} // namespace

core::EndpointConfig endpoint_config(const Scenario& scenario, core::Rank rank,
                                     std::span<core::Rail* const> rails, core::Observer* observer,
                                     core::SumJudge* sum_judge) {
  core::EndpointConfig config{.self = rank,
                              .ranks = scenario.ranks,
                              .parameters = scenario.protocol,
                              .scheduler = scenario.catalog.make_scheduler(scenario.protocol.scheduler),
                              .observer = observer,
                              .sum_judge = sum_judge};
  for (std::size_t i = 0; i < rails.size(); ++i) {
    config.rails.push_back({rails[i], scenario.rails[i].protocol, scenario.rails[i].exclusivity});
  }
  return config;
}

Player::Player(const Surroundings& surroundings, core::Rank rank, std::span<core::Rail* const> rails)
    : cast_(surroundings.cast), scenario_(cast_.scenario), clock_(surroundings.clock),
      latency_(surroundings.latency), rank_(rank), performer_{rank, clock_, surroundings.real_host},
      sums_contents_(has_own_buffers(scenario_) && scenario_.payload == PayloadMode::checked),
      checker_(rank, scenario_.protocol),
      memory_(has_own_buffers(scenario_) ? PayloadMode::none : scenario_.payload, cast_.demand.largest_buffer,
              rails),
      recorder_(surroundings.trace != nullptr
                    ? std::make_unique<Recorder>(*surroundings.trace, rank, rails,
                                                 scenario_.backend == Backend::sim ? &clock_ : nullptr)
                    : nullptr),
      endpoint_(
          endpoint_config(scenario_, rank, recorder_ ? recorder_->rails() : rails, this, recorder_.get())),
      program_(cast_.program(Stage::warmup, performer_)) {}

void Player::start(core::Time common_start) {
  check_completed();
  stage_ = Stage::timed;
  performer_.start = common_start;
  program_ = cast_.program(stage_, performer_);
  endpoint_.reset_counters();
  if (recorder_) recorder_->on_start(common_start);
}

Player::State Player::advance() {
  while (!is_blocked()) {
    if (waitall_ != nullptr) finish_waitall();
    if (!is_prepared_ && !prepare_next()) {
      // A program ends with a waitall, whether it says so or not.
      if (running_ > 0) return State::waiting;
      if (stage_ == Stage::warmup) return State::warmed_up;
      if (!finished_at_) finished_at_ = clock_.now();
      return State::finished;
    }
    is_prepared_ = false;
    const Operation& operation = *operation_;
    if (is_send(operation.verb)) {
      if (!send_at_once(operation)) begin_send(operation);
    } else if (is_receive(operation.verb)) {
      begin_receive(operation);
    } else if (operation.verb == Verb::compute) {
      ++progress_;
      compute_time_ = operation.time;
      if (recorder_) recorder_->on_compute(compute_time_);
      return State::computing;
    } else if (operation.verb == Verb::die) {
      return State::died;
    } else {
      begin_other(operation);
    }
    if (endpoint_.has_completions()) collect();
  }
  check_completed();
  if (!is_prepared_ && awaited_ == nullptr) prepare_next();
  return State::waiting;
}

// Checking the last operation and preparing the next are done while waiting where possible, so that they
// do not count as the protocol's latency.
bool Player::prepare_next() {
  if (!unchecked_.empty()) check_completed();
  if (repeats_left_ == 0) {
    operation_ = program_.next();
    if (operation_ == nullptr) return false;
    repeats_left_ = operation_->repeat;
  }
  --repeats_left_;
  const Operation& operation = *operation_;
  if (is_send(operation.verb)) {
    next_->message_id = checker_.on_send(operation.envelope, operation.size);
    next_->buffer = memory_.for_send(next_->memory, operation.size, next_->message_id);
  } else if (is_receive(operation.verb)) {
    checker_.on_posted(*next_, operation.envelope, operation.size);
    next_->buffer = memory_.for_receive(next_->memory, operation.size);
  }
  if (operation.data != nullptr) use_own_buffer(operation);
  return is_prepared_ = true;
}

void Player::use_own_buffer(const Operation& operation) {
  next_->buffer = operation.data;
  if (sums_contents_ && is_send(operation.verb))
    checker_.on_contents_sent(operation.envelope, next_->message_id, {operation.data, operation.size});
}

Player::Pending& Player::take_next(const Operation& operation) {
  Pending& pending = *std::exchange(next_, &pending_.acquire());
  pending.operation = operation;
  if (operation.expect != nullptr) pending.started_at = clock_.now();
  return pending;
}

Player::Pending& Player::run_next(const Operation& operation) {
  Pending& pending = take_next(operation);
  ++running_;
  if (is_blocking(operation.verb)) blocking_ = &pending;
  return pending;
}

/// What every send begins with; and all of it, if it needs no request.
bool Player::send_at_once(const Operation& send) {
  if (is_counted(send)) {
    ++messages_.sent;
    if (latency_.wants(next_->message_id)) latency_.on_posted(next_->message_id, clock_.now());
  }
  const core::SendMode mode = mode_of(send.verb);
  if (recorder_) recorder_->on_send(next_->index, send.envelope, send.size, mode, send.counted);
  if (mode != core::SendMode::standard || send.expect != nullptr || send.receipts != nullptr) return false;
  std::uint64_t ordinal = 0;
  if (!endpoint_.try_send(send.envelope, {next_->buffer, send.size}, ordinal)) return false;
  if (recorder_) recorder_->on_collected({send.envelope, Error::none, send.size, ordinal, next_->index});
  ++progress_;
  memory_.on_send_complete(next_->memory, send.size);
  return true;
}

void Player::begin_send(const Operation& send) {
  const Pending& pending = run_next(send);
  endpoint_.send(send.envelope, {pending.buffer, send.size}, mode_of(send.verb), pending.index);
}

[[gnu::flatten]] void Player::begin_receive(const Operation& receive) {
  const Pending& pending = run_next(receive);
  if (recorder_) recorder_->on_receive(pending.index, receive.envelope, receive.size);
  endpoint_.receive(receive.envelope, {pending.buffer, receive.size}, pending.index);
}

void Player::begin_other(const Operation& operation) {
  if (operation.verb == Verb::waitall) {
    waitall_ = &take_next(operation);
  } else if (operation.verb == Verb::waitany) {
    if (!operation.receipts->statuses.empty()) return;
    awaited_ = operation.receipts;
    wakes_at_ = operation.time;
    is_wait_excused_ = operation.counted;
  } else {
    const Pending& probe = run_next(operation);
    if (recorder_) recorder_->on_probe(probe.index, operation.envelope);
    endpoint_.probe(operation.envelope, probe.index);
  }
}

void Player::on_placed(std::uint64_t cookie, std::uint64_t offset, std::uint64_t length) {
  ++progress_;
  checker_.on_placed(pending_[cookie], offset, length);
}

void Player::on_rail_event(const core::RailEvent& event) {
  if (recorder_) recorder_->on_rail_event(event);
  events_.push_back(event);
}

// After every turn and every call, which is what replay relies on.
void Player::collect() {
  while (const core::Status* status = endpoint_.collect_any()) on_complete(*status);
}

void Player::on_complete(const core::Status& status) {
  if (recorder_) recorder_->on_collected(status);
  ++progress_;
  --running_;
  Pending& pending = pending_[status.cookie];
  const Operation& operation = pending.operation;
  if (blocking_ == &pending) blocking_ = nullptr;
  if (status.error != Error::none || operation.expect != nullptr || operation.receipts != nullptr)
    check_status(pending, status);

  if (!is_receive(operation.verb)) {
    if (is_send(operation.verb)) memory_.on_send_complete(pending.memory, operation.size);
    pending_.release(pending);
    return;
  }
  pending.status = status;
  pending.message_id = checker_.id_of(status);
  if (is_counted(operation) && got_message(status)) {
    ++messages_.delivered;
    messages_.bytes += std::min(status.length, operation.size);
    if (latency_.wants(pending.message_id)) latency_.on_completed(pending.message_id, clock_.now());
  }
  unchecked_.push_back(pending);
}

void Player::check_status(Pending& pending, const core::Status& status) {
  Operation& operation = pending.operation;
  if (Receipts* receipts = operation.receipts) {
    receipts->statuses.emplace_back(status).cookie = operation.step;
    operation.counted = operation.counted && status.length != receipts->size_of_notice;
    if (awaited_ == receipts) stop_waiting();
  }
  if (status.error != Error::none) note_error(operation, status);
  if (operation.expect != nullptr) check_expectation(operation, status, pending.started_at);
}

void Player::check_completed() {
  while (Pending* pending = unchecked_.pop_front()) {
    if (sums_contents_ && pending->status.error == Error::none)
      checker_.on_contents_received(*pending, pending->operation.data);
    if (!checker_.on_received(*pending, pending->memory.data(), is_counted(pending->operation))) {
      // It waits for an older receive, and any number may come to.
      memory_.reclaim(pending->memory);
      continue;
    }
    pending_.release(*pending);
    while (Checker::Receive* settled = checker_.take_settled())
      pending_.release(static_cast<Pending&>(*settled));
  }
}

void Player::finish_waitall() {
  Pending& waitall = *std::exchange(waitall_, nullptr);
  const Error error = std::exchange(first_error_, Error::none);
  if (waitall.operation.expect != nullptr)
    check_expectation(waitall.operation, {.error = error}, waitall.started_at);
  pending_.release(waitall);
}

std::string Player::name_of(const Operation& operation) const {
  const std::string what = operation.verb == Verb::waitall ? "waitall"
                           : is_send(operation.verb)       ? "send to " + describe(operation.envelope)
                           : is_receive(operation.verb)    ? "receive from " + describe(operation.envelope)
                                                           : "probe for " + describe(operation.envelope);
  return fmt::format("Rank {}'s {}{}", rank_, what, cast_.place_of(rank_, operation));
}

std::string Player::line_of(const core::Audit::OpenRequest& request) const {
  // A copy of a send outlives its operation.
  const Pending* pending = pending_.find(static_cast<std::uint32_t>(request.cookie));
  const bool is_known = pending != nullptr && pending->operation.envelope == request.envelope;
  return is_known && schedule_of(scenario_.workload) ? cast_.place_of(rank_, pending->operation) : "";
}

void Player::note_error(const Operation& operation, const core::Status& status) {
  if (!is_blocking(operation.verb) && first_error_ == Error::none) first_error_ = status.error;
  if (status.error == Error::truncated) {
    errors_.add(fmt::format("{} was truncated: the message has {} bytes and the buffer {}.",
                            name_of(operation), status.length, operation.size));
    return;
  }
  const auto failure = std::find_if(events_.begin(), events_.end(), [&](const core::RailEvent& event) {
    return event.type == core::RailEvent::Type::peer_failed && event.peer == status.envelope.peer;
  });
  errors_.add(fmt::format(
      "{} ended with peer_failed: rank {} cannot be reached on rail {}, and no other rail is left.",
      name_of(operation), status.envelope.peer,
      scenario_.rails[failure != events_.end() ? failure->rail : 0].name));
}

void Player::check_expectation(const Operation& operation, const core::Status& status,
                               core::Time started_at) {
  const StepExpectation& expect = *operation.expect;
  const auto compare = [&](std::string_view what, const auto& got, const auto& expected) {
    if (got != expected)
      violations_.add(fmt::format("{} got {}{}, expected {}.", name_of(operation), what, got, expected));
  };
  compare("", spell(status.error), spell(expect.error.value_or(Error::none)));
  if (expect.from) compare("sender ", status.envelope.peer, *expect.from);
  if (expect.tag) compare("tag ", status.envelope.tag, *expect.tag);
  if (expect.size) compare("size ", status.length, *expect.size);
  if (const core::Time took = clock_.now() - started_at; expect.within && took > *expect.within) {
    violations_.add(fmt::format("{} took {}, expected within {}.", name_of(operation),
                                reports::format_time(took), reports::format_time(*expect.within)));
  }
}

RankReport Player::report() {
  if (recorder_) recorder_->on_end(clock_.now(), endpoint_.next_deadline());
  check_completed();
  core::Audit audit = endpoint_.audit();
  RankReport report{.rank = rank_,
                    .finished_at = finished_at_ ? (*finished_at_ - performer_.start).count() : 0,
                    .messages = messages_,
                    .counters = endpoint_.counters(),
                    .states = endpoint_.states_reached(),
                    .events = events_,
                    .errors = errors_,
                    .violations = violations_,
                    .waits = describe_waits(scenario_, rank_, audit, std::bind_front(&Player::line_of, this)),
                    .unmatched = std::move(audit.unmatched),
                    .links = std::move(audit.links),
                    .leftovers = audit.requests.size() + audit.frames_in_use + audit.early_messages};
  checker_.fill(report);
  report.answer = performer_.answer;
  if (performer_.failure) {
    report.died = true;
    report.errors.add(fmt::format("Rank {} threw: {}", rank_, *performer_.failure));
  }
  for (core::RailEvent& event : report.events) {
    event.at -= performer_.start;
    event.trouble_began -= performer_.start;
  }
  for (std::size_t rail = 0; rail < scenario_.rails.size(); ++rail) {
    report.rails.push_back(endpoint_.rail_counters(static_cast<core::RailIndex>(rail)));
  }
  std::sort(report.links.begin(), report.links.end(), [](const auto& a, const auto& b) {
    return std::pair(a.peer, a.rail) < std::pair(b.peer, b.rail);
  });
  return report;
}

} // namespace twinrail::scenarios
