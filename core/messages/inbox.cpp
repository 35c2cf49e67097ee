#include "core/messages/inbox.hpp"

#include "core/messages/peer.hpp"

namespace twinrail::core {
namespace {

using ReceivePhase = ReceiveRequest::Phase;

void describe(Status& status, const Announcement& message) {
  status.envelope = message.envelope;
  status.length = message.length;
  status.ordinal = message.ordinal;
  status.immediate = message.immediate;
}

} // namespace

// Requests

void Inbox::start(ReceiveRequest& receive, Peer* source) {
  receive.phase = ReceivePhase::posted;
  receive.source = source;
  if (source != nullptr) source->channel.begin_wait();

  Arrival* arrival = matcher_.find_arrival(receive.envelope, receive.ignore);
  if (arrival == nullptr) {
    source != nullptr && source->channel.failed() ? finish_unmatched(receive, Error::peer_failed)
                                                  : matcher_.post(receive);
  } else {
    take_arrival(receive, *arrival);
  }
}

void Inbox::take_arrival(ReceiveRequest& receive, Arrival& arrival) {
  if (receive.is_probe) {
    describe(receive.status, arrival.message);
    finish(receive, Error::none);
    return;
  }
  matcher_.remove(arrival);
  accept(receive, arrival.message);
  discard(arrival);
}

bool Inbox::cancel(ReceiveRequest& receive) {
  if (receive.state != Request::State::active || receive.phase != ReceivePhase::posted) return false;
  matcher_.withdraw(receive);
  finish_unmatched(receive, Error::cancelled);
  return true;
}

std::optional<Status> Inbox::peek(const Envelope& wanted, WideTag ignore) {
  const Arrival* arrival = matcher_.find_arrival(wanted, ignore);
  if (arrival == nullptr) return std::nullopt;
  Status status;
  describe(status, arrival->message);
  return status;
}

void Inbox::claim(ReceiveRequest& receive) {
  receive.phase = ReceivePhase::claimed;
  receive.source = nullptr;
  receive.claimed = matcher_.find_arrival(receive.envelope, receive.ignore);
  matcher_.remove(*receive.claimed);
  describe(receive.status, receive.claimed->message);
}

void Inbox::receive_claimed(ReceiveRequest& receive) {
  Arrival& arrival = *receive.claimed;
  accept(receive, arrival.message);
  discard(arrival);
}

void Inbox::send_to_self(SendRequest& send) {
  Announcement message{.envelope = send.envelope,
                       .length = send.buffer.size(),
                       .ordinal = send.status.ordinal,
                       .immediate = send.status.immediate,
                       .send_handle = send.index};
  if (offer(message)) return;
  // As with a peer, a small send does not wait for its match.
  const bool small = message.length <= env_.rails.front().parameters.eager_limit &&
                     requests_.buffered_bytes() + message.length <= env_.parameters.send_buffer_limit;
  if (small && send.mode != SendMode::synchronous && !send.detached) {
    message.send_handle = requests_.take_over(send).index;
  }
  hold_unexpected(keep(message));
}

// Order and matching

bool Inbox::on_eager(Peer& from, Bytes body_bytes, Bytes payload) {
  const auto body = WideEagerBody::read(body_bytes);
  return admit({.envelope = {from.channel.peer(), body.tag(), body.plain.context},
                .length = payload.size,
                .immediate = body.immediate(),
                .first_bytes = payload,
                .source = &from,
                .is_eager = true},
               body.plain.order);
}

bool Inbox::on_rendezvous(Peer& from, const Frame& frame) {
  const auto body = frame.body<RendezvousBody>();
  return admit({.envelope = {from.channel.peer(), frame.tag(), body.message.context},
                .length = body.length,
                .immediate = frame.immediate(),
                .first_bytes = frame.payload,
                .source = &from,
                .is_share_used_up = frame.prefix.has(flag::share_used_up),
                .send_handle = body.send_handle,
                .frame_number = frame.prefix.number},
               body.message.order);
}

bool Inbox::admit(Announcement message, Sequence order) {
  Peer& from = *message.source;
  const Envelope key = env_.parameters.ordering_key(message.envelope);
  std::uint64_t& next = from.received_ordinals[key];
  const Sequence expected = env_.parameters.first_sequence + static_cast<Sequence>(next);
  if (precedes(order, expected)) [[unlikely]]
    return false;
  from.channel.note_eager_demand(message.is_share_used_up
                                     ? std::min<std::uint64_t>(message.length, env_.least_eager_limit)
                                     : message.first_bytes.size,
                                 message.is_share_used_up);
  message.ordinal = next + (order - expected);
  if (order != expected) [[unlikely]]
    return keep_early(message, key);
  ++next;
  if (!offer(message)) [[unlikely]]
    hold_unexpected(keep(message));
  if (!early_.empty()) [[unlikely]]
    admit_early_messages(key, next);
  return true;
}

bool Inbox::keep_early(Announcement message, Envelope key) {
  Arrival*& early = early_[{key, message.ordinal}];
  if (early != nullptr) return false;
  early = &keep(message);
  ++env_.counters.out_of_order;
  return true;
}

void Inbox::admit_early_messages(Envelope key, std::uint64_t& next) {
  while (Arrival** early = early_.find({key, next})) {
    Arrival& arrival = **early;
    early_.erase({key, next++});
    offer(arrival.message) ? discard(arrival) : hold_unexpected(arrival);
  }
}

bool Inbox::offer(const Announcement& message) {
  while (ReceiveRequest* receive = matcher_.take_receive(message.envelope)) {
    if (!receive->is_probe) {
      accept(*receive, message);
      return true;
    }
    describe(receive->status, message);
    finish(*receive, Error::none);
  }
  return false;
}

Arrival& Inbox::keep(Announcement message) {
  Arrival& arrival = arrivals_.acquire();
  arrival.message = message;
  arrival.message.first_bytes = arrival.copy.assign(message.first_bytes);
  if (message.source != nullptr) ++message.source->held_messages;
  held_bytes_ += message.first_bytes.size;
  env_.counters.unexpected_peak_bytes = std::max(env_.counters.unexpected_peak_bytes, held_bytes_);
  return arrival;
}

void Inbox::hold_unexpected(Arrival& arrival) {
  ++env_.counters.unexpected_messages;
  matcher_.hold(arrival);
}

void Inbox::discard(Arrival& arrival) {
  if (arrival.message.source != nullptr) --arrival.message.source->held_messages;
  held_bytes_ -= arrival.message.first_bytes.size;
  arrivals_.release(arrival);
}

// Filling a receive

void Inbox::accept(ReceiveRequest& receive, const Announcement& message) {
  describe(receive.status, message);
  receive.phase = ReceivePhase::matched;
  const std::uint64_t accepted = std::min(message.length, receive.buffer.size());
  if (!message.is_eager) receive.missing = receive.accepted = accepted;
  if (message.source == nullptr)
    return accept_from_self(receive, *requests_.sends().find(message.send_handle));

  const Bytes first{message.first_bytes.data, std::min(message.first_bytes.size, accepted)};
  scatter(first, receive.buffer, 0);
  note_placed(receive, 0, first.size);
  message.source->channel.release_eager_bytes(message.first_bytes.size);
  if (message.is_eager) return finish(receive, accepted < message.length ? Error::truncated : Error::none);

  receive.missing -= first.size;
  if (!message.source->channel.failed()) {
    clear_to_send(receive, *message.source, message.send_handle, message.frame_number);
  } else if (receive.missing > 0) {
    return finish(receive, Error::peer_failed);
  }
  finish_if_done(receive);
}

void Inbox::accept_from_self(ReceiveRequest& receive, SendRequest& send) {
  send.buffer.for_each_piece(0, receive.accepted, [&](Bytes piece, std::uint64_t position) {
    scatter(piece, receive.buffer, position);
  });
  note_placed(receive, 0, receive.accepted);
  receive.missing = 0;
  requests_.complete(send, Error::none);
  finish_if_done(receive);
}

void Inbox::clear_to_send(ReceiveRequest& receive, Peer& peer, std::uint32_t send_handle,
                          Sequence frame_number) {
  Channel& channel = peer.channel;
  if (std::exchange(receive.source, &peer) == nullptr) channel.begin_wait();
  channel.on_rendezvous_matched(frame_number);
  receive.phase = ReceivePhase::filling;
  receive.took_copy = false;
  const bool can_bypass_frames = receive.missing > 0 && receive.buffer.contiguous();
  if (!receive.keys) receive.keys = std::make_unique<RailKeys>();
  *receive.keys = can_bypass_frames
                      ? channel.expose_for_put(as_const(receive.buffer.slice(0, receive.accepted)))
                      : RailKeys();
  channel.send_clear_to_send(
      {send_handle, receive.index, receive.accepted, receive.buffer.address(), *receive.keys});
}

ReceiveRequest* Inbox::receive_for(const Peer& from, const FragmentBody& fragment) const {
  ReceiveRequest* receive = requests_.receives().find(fragment.receive_handle);
  const bool belongs = receive != nullptr && receive->state == Request::State::active &&
                       receive->phase == ReceivePhase::filling && receive->source == &from &&
                       fragment.length <= receive->missing &&
                       fragment.offset <= receive->accepted - fragment.length;
  return belongs ? receive : nullptr;
}

std::optional<MutableBytes> Inbox::locate(Peer& from, const FragmentBody& fragment) {
  const ReceiveRequest* receive = receive_for(from, fragment);
  if (receive == nullptr || !receive->buffer.contiguous()) return std::nullopt;
  return receive->buffer.slice(fragment.offset, fragment.length);
}

bool Inbox::on_fragment(Peer& from, const FragmentBody& fragment, Bytes bytes) {
  ReceiveRequest* receive = receive_for(from, fragment);
  if (receive == nullptr) return false;
  scatter(bytes, receive->buffer, fragment.offset);
  receive->took_copy = receive->took_copy || bytes.size > 0;
  note_placed(*receive, fragment.offset, fragment.length);
  receive->missing -= fragment.length;
  finish_if_done(*receive);
  return true;
}

void Inbox::note_placed(const ReceiveRequest& receive, std::uint64_t offset, std::uint64_t length) const {
  if (env_.observer != nullptr) env_.observer->on_placed(receive.status.cookie, offset, length);
}

void Inbox::finish_if_done(ReceiveRequest& receive) {
  if (receive.missing > 0) return;
  finish(receive, receive.accepted < receive.status.length ? Error::truncated : Error::none);
}

void Inbox::finish(ReceiveRequest& receive, Error error) {
  if (receive.phase == ReceivePhase::filling)
    receive.source->channel.withdraw(*receive.keys, receive.missing > 0 || receive.took_copy);
  if (receive.source != nullptr) receive.source->channel.end_wait();
  requests_.complete(receive, error);
}

void Inbox::finish_unmatched(ReceiveRequest& receive, Error error) {
  receive.status = {.envelope = receive.envelope, .cookie = receive.status.cookie};
  finish(receive, error);
}

void Inbox::on_peer_failed(Peer& peer) {
  requests_.receives().for_each([&](ReceiveRequest& receive) {
    if (receive.state != Request::State::active || receive.source != &peer) return;
    if (receive.phase != ReceivePhase::posted) return finish(receive, Error::peer_failed);
    matcher_.withdraw(receive);
    finish_unmatched(receive, Error::peer_failed);
  });

  // Messages that arrived in order can still be received. Those behind a gap never can.
  std::vector<Position> stranded;
  early_.for_each([&](const Position& position, const Arrival* /*arrival*/) {
    if (position.key.peer == peer.channel.peer()) stranded.push_back(position);
  });
  for (const Position& position : stranded) {
    discard(*early_[position]);
    early_.erase(position);
  }
}

void Inbox::check_invariants(InvariantCheck& check) const {
  std::uint64_t bytes = 0;
  std::size_t count = 0;
  const auto add = [&](const Arrival& arrival) {
    bytes += arrival.message.first_bytes.size;
    ++count;
  };
  matcher_.for_each_arrival(add);
  requests_.receives().for_each([&](const ReceiveRequest& receive) {
    if (receive.state == Request::State::active && receive.phase == ReceivePhase::claimed)
      add(*receive.claimed);
  });
  early_.for_each([&](const Position& /*position*/, const Arrival* arrival) { add(*arrival); });
  check.require(count == arrivals_.in_use() && bytes == held_bytes_,
                "the count of held messages differs from those that are held");
  check.require(held_bytes_ <= env_.parameters.unexpected_limit,
                "unmatched messages hold more than unexpected_limit");
  check.items_examined += count + requests_.receives().capacity();
}

void Inbox::add_to(Fingerprint& fingerprint) const {
  matcher_.for_each_arrival([&](const Arrival& arrival) { fingerprint.add(arrival); });
  early_.for_each([&](const Position& /*position*/, const Arrival* arrival) {
    fingerprint.add_unordered("early", *arrival);
  });
}

} // namespace twinrail::core
