#include "runtime/workload/workload_runner.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

using core::Error;
using scenarios::Verb;

std::string_view spell(Error error) {
  constexpr std::array<std::string_view, 4> names{"no error", "truncated", "peer_failed", "cancelled"};
  return names[static_cast<std::size_t>(error)];
}

} // namespace

void WorkloadRunner::start(core::Time common_start) {
  session_.start(common_start);
  phase_ = RunPhase::timed;
  program_ = programs_.program(phase_, session_.rank(), session_.clock());
}

Runner::State WorkloadRunner::advance() {
  while (!is_blocked()) {
    blocking_ = nullptr;
    if (waitall_) finish_waitall();
    if (!is_prepared_ && !prepare_next()) {
      // A program ends with a waitall, whether it says so or not.
      if (session_.active_requests() > 0) return State::waiting;
      return phase_ == RunPhase::warmup ? State::warmed_up : finish();
    }
    is_prepared_ = false;
    const Operation& operation = *operation_;
    if (is_request(operation.verb)) {
      post(operation);
    } else if (operation.verb == Verb::compute) {
      return compute(operation.time);
    } else {
      begin_wait(operation);
    }
  }
  // Checking the last operation and preparing the next are done while waiting, so that they do not count as
  // the protocol's latency.
  session_.check_completed();
  if (!is_prepared_ && !is_waiting()) prepare_next();
  return State::waiting;
}

[[gnu::flatten]] void WorkloadRunner::post(const Operation& operation) {
  for (;; --repeats_left_) {
    const Session::Request* request = session_.post(operation);
    if (is_blocking(operation.verb)) return void(blocking_ = request);
    if (repeats_left_ == 0) return;
    session_.prepare(operation);
  }
}

// Any other workload may choose its next operation by what has arrived, so it cannot be asked ahead.
bool WorkloadRunner::computes_next() {
  return programs_.runs_script(session_.rank()) && (is_prepared_ || prepare_next()) &&
         operation_->verb == Verb::compute;
}

bool WorkloadRunner::prepare_next() {
  session_.check_completed();
  if (repeats_left_ == 0) {
    operation_ = program_.next();
    if (operation_ == nullptr) return false;
    ++history_;
    if (!members_.empty()) translate();
    repeats_left_ = operation_->repeat;
  }
  --repeats_left_;
  session_.prepare(*operation_);
  return is_prepared_ = true;
}

void WorkloadRunner::translate() {
  if (!is_request(operation_->verb) || operation_->envelope.peer == core::any_source) return;
  if (!translated_) translated_ = std::make_unique<Operation>();
  *translated_ = *operation_;
  translated_->envelope.peer = members_[static_cast<std::size_t>(operation_->envelope.peer)];
  operation_ = translated_.get();
}

void WorkloadRunner::begin_wait(const Operation& operation) {
  if (operation.verb == Verb::waitall) {
    waitall_ = {operation.expect, operation.step};
    if (operation.expect != nullptr) waitall_->began_at = session_.clock().now();
  } else if (operation.receipts->statuses.empty()) {
    awaited_ = operation.receipts;
    begin_waiting(operation.time);
  }
}

void WorkloadRunner::finish_waitall() {
  const Error error = std::exchange(first_error_, Error::none);
  if (waitall_->expect != nullptr)
    check_expectation(*waitall_->expect, {.step = waitall_->step}, {.error = error}, waitall_->began_at);
  waitall_.reset();
}

void WorkloadRunner::on_complete(Session::Request& request) {
  core::Status status = request.status;
  status.envelope.peer = programs_.member_number(status.envelope.peer);
  if (scenarios::Receipts* receipts = request.receipts) {
    receipts->statuses.emplace_back(status).cookie = request.step;
    history_ = core::mix(core::mix(history_ + hash_of(status.envelope)) + status.length) + request.step;
    request.counted = request.counted && status.length != receipts->size_of_notice;
    if (awaited_ == receipts) stop_waiting();
  }
  if (!is_blocking(request.verb) && first_error_ == Error::none) first_error_ = status.error;
  if (request.expect != nullptr)
    check_expectation(*request.expect, request.operation(), status, request.started_at);
}

void WorkloadRunner::check_expectation(const scenarios::StepExpectation& expect, const Operation& operation,
                                       const core::Status& status, core::Time started_at) {
  const auto compare = [&](std::string_view what, const auto& got, const auto& expected) {
    if (got != expected)
      session_.add_violation(
          fmt::format("{} got {}{}, expected {}.", session_.name_of(operation), what, got, expected));
  };
  compare("", spell(status.error), spell(expect.error.value_or(Error::none)));
  if (expect.from) compare("sender ", status.envelope.peer, *expect.from);
  if (expect.tag) compare("tag ", status.envelope.tag, *expect.tag);
  if (expect.size) compare("size ", status.length, *expect.size);
  if (const core::Time took = session_.clock().now() - started_at; expect.within && took > *expect.within) {
    session_.add_violation(fmt::format("{} took {}, expected within {}.", session_.name_of(operation),
                                       reports::format_time(took), reports::format_time(*expect.within)));
  }
}

void WorkloadRunner::add_to(core::Fingerprint& fingerprint) const {
  fingerprint.add(history_, repeats_left_, is_prepared_, is_blocked(), waitall_.has_value(), has_finished());
}

} // namespace twinrail::runtime
