#include <fmt/core.h>

#include <algorithm>

#include "runtime/communicator/driver.hpp"

namespace twinrail {
namespace {

using runtime::Session;
using scenarios::Verb;

/// An operation has one pointer for both directions, and a send never writes through it.
std::span<std::byte> as_operand(Buffer<const std::byte> message) {
  return {const_cast<std::byte*>(message.bytes().data()), message.bytes().size()};
}

Status public_form_of(const core::Status& status) {
  static_assert(static_cast<int>(Status::Error::cancelled) == static_cast<int>(core::Error::cancelled));
  return {status.envelope.peer, static_cast<Tag>(status.envelope.tag), status.length,
          static_cast<Status::Error>(status.error)};
}

} // namespace

// The endpoint checks these too, but what it throws would not reach the rank's own stack.
void Communicator::Driver::check(Verb verb, const core::Envelope& envelope) {
  const scenarios::Scenario& scenario = session().scenario();
  const bool takes_any = !is_send(verb);
  if (envelope.peer >= scenario.ranks || (envelope.peer < 0 && !(takes_any && envelope.peer == any_source)))
    throw std::invalid_argument(
        fmt::format("rank {} is out of range with {} ranks", envelope.peer, scenario.ranks));
  if (envelope.tag < 0 && !(takes_any && envelope.tag == any_tag))
    throw std::invalid_argument(fmt::format("tag {} is negative", envelope.tag));
  if (envelope.tag == any_tag && scenario.protocol.is_ordered_by_tag(envelope.context))
    throw std::invalid_argument(fmt::format(R"(context {} has "any_tag": false)", envelope.context));
}

Request Communicator::Driver::start(Verb verb, const core::Envelope& envelope, std::span<std::byte> memory) {
  check(verb, envelope);
  const Session::Request& posted =
      post({.verb = verb, .envelope = envelope, .size = memory.size(), .data = memory.data()});
  ++borrowing_;
  Request request;
  request.driver_ = this;
  request.index_ = posted.index;
  request.generation_ = posted.generation;
  return request;
}

Request Communicator::Driver::start_on_copy(Verb verb, const core::Envelope& envelope,
                                            std::span<std::byte> memory) {
  auto copy = std::make_unique<Session::Request::Copy>();
  if (is_send(verb)) {
    copy->bytes.assign(memory.begin(), memory.end());
  } else {
    copy->bytes.resize(memory.size());
    copy->destination = memory;
  }
  const Request request = start(verb, envelope, copy->bytes);
  find(request)->copy = std::move(copy);
  --borrowing_;
  return request;
}

Session::Request* Communicator::Driver::find(Request request) {
  if (request.driver_ == nullptr) return nullptr;
  if (request.driver_ != this) throw std::invalid_argument("the request belongs to another communicator");
  return session().find_held(request.index_, request.generation_);
}

Session::Request& Communicator::Driver::held(Request request) {
  Session::Request* found = find(request);
  if (found == nullptr) throw std::invalid_argument("the request was never started, or has been waited for");
  return *found;
}

std::optional<Status> Communicator::Driver::wait_for(Request request, core::Time timeout) {
  Session::Request& own = held(request);
  if (timeout > core::Time()) {
    wait_until([&own] { return !own.is_active; }, timeout);
  } else if (own.is_active) {
    poll_once();
  }
  if (own.is_active) return std::nullopt;

  const Status status = public_form_of(own.status);
  if (!own.copy) {
    --borrowing_;
  } else if (runtime::got_message(own.status)) {
    std::copy_n(own.copy->bytes.begin(), std::min(status.size, own.copy->destination.size()),
                own.copy->destination.begin());
  }
  session().release(own);
  return status;
}

bool Communicator::Driver::cancel(Request request) {
  Session::Request& own = held(request);
  bool is_cancelled = false;
  call([&] { is_cancelled = session().cancel(own); });
  return is_cancelled;
}

std::optional<Status> Communicator::Driver::try_probe(const core::Envelope& from) {
  check(Verb::probe, from);
  if (!session().try_probe(from)) poll_once();
  const auto found = session().try_probe(from);
  return found ? std::optional(public_form_of(*found)) : std::nullopt;
}

std::size_t Communicator::Driver::wait_any(std::span<const Request> requests) {
  if (std::ranges::count_if(requests, [this](Request request) { return find(request) != nullptr; }) == 0)
    throw std::invalid_argument("none of the requests is left to wait for");
  auto ready = requests.end();
  wait_until(
      [&] {
        ready = std::ranges::find_if(requests, [this](Request request) {
          const Session::Request* held = find(request);
          return held != nullptr && !held->is_active;
        });
        return ready != requests.end();
      },
      core::never);
  return static_cast<std::size_t>(ready - requests.begin());
}

Communicator::Driver& Communicator::driver() const {
  if (driver_ == nullptr) throw std::invalid_argument("the connection has been moved from");
  return *driver_;
}

Rank Communicator::rank() const { return driver().session().rank(); }

Rank Communicator::ranks() const { return driver().session().scenario().ranks; }

Status Communicator::send(Rank to, Tag tag, Buffer<const std::byte> message, Context context) {
  return wait(driver().start(Verb::isend, {to, tag, context}, as_operand(message)));
}

Status Communicator::receive(Rank from, Tag tag, Buffer<std::byte> room, Context context) {
  return wait(driver().start(Verb::irecv, {from, tag, context}, room.bytes()));
}

Status Communicator::probe(Rank from, Tag tag, Context context) {
  return wait(driver().start(Verb::probe, {from, tag, context}));
}

std::optional<Status> Communicator::try_probe(Rank from, Tag tag, Context context) {
  return driver().try_probe({from, tag, context});
}

Status Communicator::send_synchronously(Rank to, Tag tag, Buffer<const std::byte> message, Context context) {
  return wait(driver().start(Verb::ssend, {to, tag, context}, as_operand(message)));
}

Request Communicator::start_send_in_place(Rank to, Tag tag, Buffer<const std::byte> message,
                                          Context context) {
  return driver().start(Verb::isend, {to, tag, context}, as_operand(message));
}

Request Communicator::start_receive_in_place(Rank from, Tag tag, Buffer<std::byte> room, Context context) {
  return driver().start(Verb::irecv, {from, tag, context}, room.bytes());
}

Request Communicator::start_send(Rank to, Tag tag, Buffer<const std::byte> message, Context context) {
  return driver().start_on_copy(Verb::isend, {to, tag, context}, as_operand(message));
}

Request Communicator::start_receive(Rank from, Tag tag, Buffer<std::byte> room, Context context) {
  return driver().start_on_copy(Verb::irecv, {from, tag, context}, room.bytes());
}

Status Communicator::wait(Request request) { return driver().wait(request); }

std::optional<Status> Communicator::wait_for(Request request, Seconds timeout) {
  return driver().wait_for(request, runtime::checked_time(timeout));
}

std::optional<Status> Communicator::test(Request request) { return driver().wait_for(request, {}); }

bool Communicator::cancel(Request request) { return driver().cancel(request); }

std::size_t Communicator::wait_any(std::span<const Request> requests) { return driver().wait_any(requests); }

} // namespace twinrail
