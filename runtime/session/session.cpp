#include "runtime/session/session.hpp"

#include <fmt/core.h>

#include "runtime/checker/diagnosis.hpp"
#include "runtime/session/endpoint_config.hpp"
#include "scenarios/receive_memory.hpp"

namespace twinrail::runtime {
namespace {

using core::Error;
using scenarios::PayloadMode;
using scenarios::Verb;

core::SendMode mode_of(const scenarios::Operation& send) {
  if (send.verb == Verb::ssend || send.is_synchronous) return core::SendMode::synchronous;
  return send.verb == Verb::bsend ? core::SendMode::buffered : core::SendMode::standard;
}

std::vector<core::Rail*> pointers_to(const std::vector<std::unique_ptr<core::Rail>>& rails) {
  std::vector<core::Rail*> pointers;
  pointers.reserve(rails.size());
  for (const auto& rail : rails) pointers.push_back(rail.get());
  return pointers;
}

} // namespace

Session::Session(Setup setup)
    : scenario_(setup.scenario), rank_(setup.rank), clock_(setup.clock), latency_(setup.latency),
      sums_contents_(scenario_.runs_user_code() && scenario_.payload == PayloadMode::checked),
      checks_invariants_(scenario_.check_invariants), rails_(std::move(setup.rails)),
      memory_(scenario_.runs_user_code() ? PayloadMode::none : scenario_.payload, setup.largest_buffer,
              rails_),
      checker_(rank_, scenario_.protocol, !scenario_.runs_user_code()) {
  std::vector<core::Rail*> rails = pointers_to(rails_);
  if (!scenario_.faults.empty()) faults_ = std::make_unique<RankFaults>(scenario_, rank_, rails);
  if (setup.trace != nullptr) {
    trace::Recorder::Clock clock;
    if (scenario_.backend == scenarios::Backend::sim) clock = [this] { return clock_.now(); };
    recorder_ = std::make_unique<trace::Recorder>(setup.trace->writer(), rank_, rails, std::move(clock));
    std::ranges::copy(recorder_->rails(), rails.begin());
  }

  core::EndpointConfig config = endpoint_config(scenario_, rank_);
  for (std::size_t rail = 0; rail < rails.size(); ++rail) config.rails[rail].device = rails[rail];
  config.observer = this;
  config.checksum_hook = recorder_.get();
  endpoint_.emplace(std::move(config));
}

void Session::start(core::Time common_start) {
  check_completed();
  has_started_ = true;
  started_at_ = common_start;
  endpoint_->reset_counters();
  if (recorder_) recorder_->on_start(common_start);
  if (faults_) faults_->start(common_start);
}

// Starting requests

void Session::prepare(const Operation& operation) {
  if (is_send(operation.verb)) {
    next_->message_id = checker_.on_send(operation.envelope, operation.size);
    next_->buffer = memory_.for_send(next_->memory, operation.size, next_->message_id);
  } else if (is_receive(operation.verb)) {
    checker_.on_posted(*next_, operation.envelope, operation.size, operation.ignore);
    next_->buffer = memory_.for_receive(next_->memory, operation.size);
  }
  if (operation.data != nullptr) use_own_buffer(operation);
}

void Session::use_own_buffer(const Operation& operation) {
  next_->buffer = operation.data;
  if (sums_contents_ && is_send(operation.verb))
    checker_.on_contents_sent(operation.envelope.peer, next_->message_id, {operation.data, operation.size});
}

const Session::Request* Session::post(const Operation& operation) {
  const Request* request = nullptr;
  if (is_send(operation.verb)) {
    note_send(operation);
    if (!try_send_inline(operation)) request = &post_send(operation);
  } else {
    request = is_receive(operation.verb) ? &post_receive(operation) : &post_probe(operation);
  }
  if (endpoint_->has_completions()) collect();
  return request;
}

Session::Request& Session::post_and_hold(const Operation& operation) {
  Request& request = *next_;
  request.is_held = true;
  if (is_closed()) {
    next_ = &requests_.acquire();
    request.status = {.envelope = operation.envelope, .error = Error::peer_failed};
  } else {
    prepare(operation);
    post(operation);
  }
  return request;
}

Session::Request& Session::activate(const Operation& operation) {
  Request& request = *std::exchange(next_, &requests_.acquire());
  request.verb = operation.verb;
  request.counted = operation.counted;
  request.step = operation.step;
  request.expect = operation.expect;
  request.receipts = operation.receipts;
  request.is_active = request.is_in_use = true;
  if (operation.expect != nullptr) request.started_at = clock_.now();
  ++active_requests_;
  return request;
}

void Session::note_send(const Operation& send) {
  if (is_counted(send)) {
    ++messages_.sent;
    if (latency_.wants(next_->message_id)) latency_.on_posted(next_->message_id, clock_.now());
  }
  if (recorder_)
    recorder_->on_send(next_->index, send.envelope, send.size, mode_of(send), send.immediate, send.counted);
}

bool Session::try_send_inline(const Operation& send) {
  const bool needs_request = mode_of(send) != core::SendMode::standard || send.expect != nullptr ||
                             send.receipts != nullptr || next_->is_held;
  std::uint64_t ordinal = 0;
  if (needs_request ||
      !endpoint_->try_send(send.envelope, {next_->buffer, send.size}, ordinal, send.immediate))
    return false;
  if (recorder_)
    recorder_->on_collected({send.envelope, Error::none, send.size, ordinal, next_->index, send.immediate});
  ++progress_count_;
  memory_.on_send_complete(next_->memory, send.size);
  return true;
}

Session::Request& Session::post_send(const Operation& send) {
  Request& request = activate(send);
  request.wanted = send.envelope;
  request.room = send.size;
  request.handle = endpoint_->send(send.envelope, {request.buffer, send.size}, mode_of(send), request.index,
                                   send.immediate);
  return request;
}

[[gnu::flatten]] Session::Request& Session::post_receive(const Operation& receive) {
  Request& request = activate(receive);
  if (recorder_) recorder_->on_receive(request.index, receive.envelope, receive.size, receive.ignore);
  request.handle =
      endpoint_->receive(receive.envelope, {request.buffer, receive.size}, request.index, receive.ignore);
  return request;
}

Session::Request& Session::post_probe(const Operation& probe) {
  Request& request = activate(probe);
  request.wanted = probe.envelope;
  request.ignore = 0;
  if (recorder_) recorder_->on_probe(request.index, probe.envelope);
  request.handle = endpoint_->probe(probe.envelope, request.index);
  return request;
}

std::optional<core::Status> Session::try_probe(const core::Envelope& from, core::WideTag ignore) {
  return is_closed() ? std::nullopt : endpoint_->try_probe(from, ignore);
}

Session::Request& Session::claim(const Operation& receive) {
  next_->is_held = true;
  prepare(receive);
  Request& request = activate(receive);
  if (recorder_) recorder_->on_claim(request.index, receive.envelope, receive.ignore);
  request.handle = endpoint_->claim(receive.envelope, request.index, receive.ignore);
  return request;
}

void Session::fetch(Request& claimed, core::MutableBytes buffer) {
  claimed.buffer = buffer.data;
  claimed.room = buffer.size;
  if (recorder_) recorder_->on_fetch(claimed.index, buffer.size);
  endpoint_->receive_claimed(claimed.handle, {buffer.data, buffer.size});
  collect();
}

bool Session::cancel(Request& request) {
  if (!request.is_active || is_send(request.verb)) return false;
  if (recorder_) recorder_->on_cancel(request.index);
  const bool is_cancelled = endpoint_->cancel(request.handle);
  collect();
  return is_cancelled;
}

void Session::note_compute(core::Time duration) {
  ++progress_count_;
  // The peer would otherwise wait for them until the computation has ended.
  if (duration > core::Time() && endpoint_->may_owe_acks()) {
    if (recorder_) recorder_->on_flush();
    endpoint_->flush_acks();
    collect();
  }
  if (recorder_) recorder_->on_compute(duration);
}

// Ending requests

void Session::on_placed(std::uint64_t cookie, std::uint64_t offset, std::uint64_t length) {
  ++progress_count_;
  checker_.on_placed(requests_[cookie], offset, length);
}

void Session::on_rail_event(const core::RailEvent& event) {
  if (recorder_) recorder_->on_rail_event(event);
  events_.push_back(event);
}

// Replay relies on this being done after every turn and every call.
void Session::collect() {
  while (const core::Status* status = endpoint_->collect_any()) on_complete(*status);
}

void Session::on_complete(const core::Status& status) {
  if (recorder_) recorder_->on_collected(status);
  ++progress_count_;
  --active_requests_;
  Request& request = requests_[status.cookie];
  request.is_active = false;
  if (status.error != Error::none || request.is_held || request.expect != nullptr ||
      request.receipts != nullptr)
    tell_client(request, status);

  if (!is_receive(request.verb)) {
    if (is_send(request.verb)) memory_.on_send_complete(request.memory, request.room);
    retire(request);
    return;
  }
  request.status = status;
  request.message_id = checker_.id_of(status);
  if (is_counted(request) && got_message(status)) {
    ++messages_.delivered;
    messages_.bytes += std::min(status.length, request.room);
    if (latency_.wants(request.message_id)) latency_.on_completed(request.message_id, clock_.now());
  }
  unchecked_.push_back(request);
}

void Session::tell_client(Request& request, const core::Status& status) {
  request.status = status;
  if (status.error != Error::none && status.error != Error::cancelled) note_error(request);
  client_->on_complete(request);
}

void Session::check_receives() {
  while (Request* request = unchecked_.pop_front()) {
    if (sums_contents_ && request->status.error == Error::none)
      checker_.on_contents_received(*request, request->buffer);
    if (!checker_.on_received(*request, request->memory.data(), is_counted(*request))) {
      // The checker keeps it until all older receives have completed. Any number may pile up, so its buffer
      // is reused now.
      memory_.reclaim(request->memory);
      continue;
    }
    retire(*request);
    while (Checker::Receive* settled = checker_.take_settled()) retire(static_cast<Request&>(*settled));
  }
}

void Session::retire(Request& request) {
  request.is_in_use = false;
  if (!request.is_held) requests_.release(request);
}

void Session::release(Request& request) {
  request.is_held = false;
  request.copy.reset();
  ++request.generation;
  if (!request.is_in_use) requests_.release(request);
}

Session::Request* Session::find_held(std::uint32_t index, std::uint32_t generation) const {
  Request* request = requests_.find(index);
  return request != nullptr && request->is_held && request->generation == generation ? request : nullptr;
}

void Session::close() {
  endpoint_.reset();
  recorder_.reset();
  faults_.reset();
  rails_.clear();
  active_requests_ = 0;
  requests_.for_each([](Request& request) {
    if (std::exchange(request.is_active, false))
      request.status = {.envelope = request.wanted, .error = Error::peer_failed};
  });
}

// Findings

void Session::check_invariants() {
  if (turns_until_check_-- == 0) check_invariants_now();
}

void Session::check_invariants_now() {
  const core::InvariantCheck check = endpoint_->check_invariants();
  // A large state is checked less often, so that a run's time stays linear in its length.
  constexpr std::size_t items_for_each_turn = 32;
  turns_until_check_ = check.items_examined / items_for_each_turn;
  if (check.broken.empty()) return;
  violations_.add(fmt::format("Rank {} broke an invariant of the protocol: {}.", rank_, check.broken));
  checks_invariants_ = false;
}

std::string Session::name_of(const Operation& operation) const {
  const std::string what = operation.verb == Verb::waitall ? "waitall"
                           : is_send(operation.verb)       ? "send to " + describe(operation.envelope)
                           : is_receive(operation.verb)
                               ? "receive from " + describe(operation.envelope, operation.ignore)
                               : "probe for " + describe(operation.envelope);
  return fmt::format("Rank {}'s {}{}", rank_, what, client_->place_of(operation));
}

/// Empty unless the workload is a file or an MPI program.
std::string Session::line_of(const core::Audit::OpenRequest& request) const {
  // A send that the protocol has copied outlives its request, which may have been reused since.
  const Request* own = requests_.find(static_cast<std::uint32_t>(request.cookie));
  const bool is_known = own != nullptr && own->wanted == request.envelope;
  return is_known && (schedule_of(scenario_.workload) || scenario_.runs_program())
             ? client_->place_of(own->operation())
             : "";
}

void Session::note_error(const Request& request) {
  const core::Status& status = request.status;
  if (status.error == Error::truncated) {
    errors_.add(fmt::format("{} was truncated: the message has {} bytes and the buffer {}.",
                            name_of(request.operation()), status.length, request.room));
    return;
  }
  const auto failure = std::find_if(events_.begin(), events_.end(), [&](const core::RailEvent& event) {
    return event.type == core::RailEvent::Type::peer_failed && event.peer == status.envelope.peer;
  });
  errors_.add(fmt::format(
      "{} ended with peer_failed: rank {} cannot be reached on rail {}, and no other rail is left.",
      name_of(request.operation()), status.envelope.peer,
      scenario_.rails[failure != events_.end() ? failure->rail : 0].name));
}

void Session::add_to(core::Fingerprint& fingerprint) const {
  fingerprint.add(*endpoint_, checker_, next_->index);
  requests_.for_each_free([&](const Request& request) { fingerprint.add(request.index); });
  requests_.for_each([&](const Request& request) {
    if (!request.is_in_use) return;
    fingerprint.add(request.index, request.verb, request.step, request.is_active);
    if (is_receive(request.verb)) request.add_to(fingerprint, request.memory.data());
  });
}

RankResult Session::result() {
  if (recorder_) recorder_->on_end(clock_.now(), endpoint_->next_deadline());
  check_completed();
  core::Audit audit = endpoint_->audit();
  // An unmatched send to this rank itself is reported as unmatched, and not as a leak too.
  const auto is_leak = [this](const core::Audit::OpenRequest& request) {
    return request.envelope.peer != rank_ || request.state != core::Audit::RequestState::awaiting_match;
  };
  RankResult result{.rank = rank_,
                    .messages = messages_,
                    .counters = endpoint_->counters(),
                    .states = endpoint_->states_reached(),
                    .events = events_,
                    .errors = errors_,
                    .violations = violations_,
                    .waits =
                        describe_waits(scenario_, rank_, audit, std::bind_front(&Session::line_of, this)),
                    .awaited = peers_awaited(audit),
                    .unmatched = std::move(audit.unmatched),
                    .links = std::move(audit.links),
                    .leftovers = static_cast<std::size_t>(std::ranges::count_if(audit.requests, is_leak)) +
                                 audit.frames_in_use + audit.early_messages};
  if (const std::string failure = endpoint_->policy_failure(); !failure.empty())
    result.violations.add(fmt::format("Rank {}'s {}.", rank_, failure));
  checker_.fill(result);
  if (faults_) faults_->fill(result);
  for (core::RailEvent& event : result.events) {
    event.at -= started_at_;
    event.trouble_began -= started_at_;
  }
  for (std::size_t index = 0; index < scenario_.rails.size(); ++index) {
    const auto rail = static_cast<core::RailIndex>(index);
    result.rails.push_back(endpoint_->rail_counters(rail));
    const auto peers =
        static_cast<std::uint64_t>(std::ranges::count(result.links, rail, &core::Audit::LinkAudit::rail));
    const reports::ReceiveMemory memory =
        receive_memory(scenario_, scenario_.rails[index], peers, audit.rings[index]);
    result.memory.ring_bytes += memory.ring_bytes;
    result.memory.receive_buffer_bytes += memory.receive_buffer_bytes;
  }
  std::ranges::sort(result.links, {}, [](const auto& link) { return std::pair(link.peer, link.rail); });
  return result;
}

} // namespace twinrail::runtime
