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
  using enum Status::Error;
  return {status.envelope.peer, status.envelope.tag, status.length,
          status.error == core::Error::none        ? none
          : status.error == core::Error::truncated ? truncated
                                                   : peer_failed};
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
  return request;
}

Session::Request* Communicator::Driver::find(Request request) {
  if (request.driver_ == nullptr) return nullptr;
  if (request.driver_ != this) throw std::invalid_argument("the request belongs to another communicator");
  return session().find_held(request.index_, request.generation_);
}

Status Communicator::Driver::wait(Request request) {
  Session::Request* held = find(request);
  if (held == nullptr) throw std::invalid_argument("the request was never started, or has been waited for");
  wait_until([held] { return !held->is_active; });
  const Status status = public_form_of(held->status);
  if (const auto& copy = held->copy; copy && status.error != Status::Error::peer_failed)
    std::copy_n(copy->bytes.begin(), std::min(status.size, copy->destination.size()),
                copy->destination.begin());
  session().release(*held);
  return status;
}

std::size_t Communicator::Driver::wait_any(std::span<const Request> requests) {
  if (std::ranges::count_if(requests, [this](Request request) { return find(request) != nullptr; }) == 0)
    throw std::invalid_argument("none of the requests is left to wait for");
  auto ready = requests.end();
  wait_until([&] {
    ready = std::ranges::find_if(requests, [this](Request request) {
      const Session::Request* held = find(request);
      return held != nullptr && !held->is_active;
    });
    return ready != requests.end();
  });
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

Request Communicator::start_send(Rank to, Tag tag, Buffer<const std::byte> message, Context context) {
  return driver().start_on_copy(Verb::isend, {to, tag, context}, as_operand(message));
}

Request Communicator::start_receive(Rank from, Tag tag, Buffer<std::byte> room, Context context) {
  return driver().start_on_copy(Verb::irecv, {from, tag, context}, room.bytes());
}

Status Communicator::wait(Request request) { return driver().wait(request); }

std::size_t Communicator::wait_any(std::span<const Request> requests) { return driver().wait_any(requests); }

} // namespace twinrail
