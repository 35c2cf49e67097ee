#include <fmt/core.h>

#include <algorithm>

#include "runtime/application/driver.hpp"

namespace twinrail {
namespace {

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
void Communicator::Driver::check(Verb verb, const core::Envelope& envelope) const {
  const bool takes_any = !is_send(verb);
  if (envelope.peer >= ranks || (envelope.peer < 0 && !(takes_any && envelope.peer == any_source)))
    throw std::invalid_argument(fmt::format("rank {} is out of range with {} ranks", envelope.peer, ranks));
  if (envelope.tag < 0 && !(takes_any && envelope.tag == any_tag))
    throw std::invalid_argument(fmt::format("tag {} is negative", envelope.tag));
  if (envelope.tag == any_tag && parameters_.is_ordered_by_tag(envelope.context))
    throw std::invalid_argument(fmt::format(R"(context {} has "any_tag": false)", envelope.context));
}

Request Communicator::Driver::start(Verb verb, const core::Envelope& envelope, std::span<std::byte> memory) {
  return begin(verb, envelope, memory, {});
}

Request Communicator::Driver::start_on_copy(Verb verb, const core::Envelope& envelope,
                                            std::span<std::byte> memory) {
  Open open = is_send(verb) ? Open{{memory.begin(), memory.end()}}
                            : Open{std::vector<std::byte>(memory.size()), memory};
  const std::span<std::byte> copy = open.copy;
  return begin(verb, envelope, copy, std::move(open));
}

Request Communicator::Driver::begin(Verb verb, const core::Envelope& envelope, std::span<std::byte> memory,
                                    Open open) {
  check(verb, envelope);
  while (open_.contains(++last_number_)) {}
  Request request;
  request.driver_ = this;
  request.number_ = last_number_;
  open_.emplace(request.number_, std::move(open));
  ++unfinished_;
  begin({.verb = verb,
         .envelope = envelope,
         .size = memory.size(),
         .step = request.number_,
         .receipts = &receipts_,
         .data = memory.data()});
  return request;
}

void Communicator::Driver::take_receipts() {
  while (!receipts_.statuses.empty()) {
    const core::Status status = receipts_.take();
    // A connection that closes also reports the copies of sends that are over.
    const auto open = open_.find(static_cast<std::uint32_t>(status.cookie));
    if (open == open_.end() || open->second.status) continue;
    open->second.status = public_form_of(status);
    --unfinished_;
  }
}

Communicator::Driver::Open* Communicator::Driver::find(Request request) {
  if (request.driver_ != nullptr && request.driver_ != this)
    throw std::invalid_argument("the request belongs to another communicator");
  const auto found = request.driver_ == this ? open_.find(request.number_) : open_.end();
  return found != open_.end() ? &found->second : nullptr;
}

Status Communicator::Driver::wait(Request request) {
  Open* open = find(request);
  if (open == nullptr) throw std::invalid_argument("the request was never started, or has been waited for");
  wait_until([open] { return open->status.has_value(); });
  const Status status = *open->status;
  if (status.error != Status::Error::peer_failed)
    std::copy_n(open->copy.begin(), std::min(status.size, open->room.size()), open->room.begin());
  open_.erase(request.number_);
  return status;
}

std::size_t Communicator::Driver::wait_any(std::span<const Request> requests) {
  if (std::ranges::count_if(requests, [this](Request request) { return find(request) != nullptr; }) == 0)
    throw std::invalid_argument("none of the requests is left to wait for");
  auto ready = requests.end();
  wait_until([&] {
    ready = std::ranges::find_if(requests, [this](Request request) {
      const Open* open = find(request);
      return open != nullptr && open->status;
    });
    return ready != requests.end();
  });
  return static_cast<std::size_t>(ready - requests.begin());
}

Communicator::Driver& Communicator::driver() const {
  if (driver_ == nullptr) throw std::invalid_argument("the connection has been moved from");
  return *driver_;
}

Rank Communicator::rank() const { return driver().rank; }

Rank Communicator::ranks() const { return driver().ranks; }

Status Communicator::send(Rank to, Tag tag, Buffer<const std::byte> message, Context context) {
  return wait(driver().start(Verb::isend, {to, tag, context}, as_operand(message)));
}

Status Communicator::receive(Rank from, Tag tag, Buffer<std::byte> room, Context context) {
  return wait(driver().start(Verb::irecv, {from, tag, context}, room.bytes()));
}

Status Communicator::probe(Rank from, Tag tag, Context context) {
  return wait(driver().start(Verb::iprobe, {from, tag, context}));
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
