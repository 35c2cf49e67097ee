#include "core/messages/outbox.hpp"

#include "core/messages/fragmenter.hpp"

namespace twinrail::core {
namespace {

using SendPhase = SendRequest::Phase;

/// Lends the frame the request's own bytes where they lie in one piece, and gathers them otherwise.
void attach(OutgoingFrame& frame, SendRequest& request, std::uint64_t offset, std::uint64_t length) {
  SendBuffer& buffer = request.buffer;
  frame.state.payload =
      buffer.contiguous() ? buffer.slice(offset, length) : frame.copy.assign(buffer, offset, length);
  frame.state.request = &request;
  ++request.open_frames;
}

using Range = SendRequest::Rendezvous::Range;

/// The bytes to send next. It is empty if none are left.
Range next_range(const SendRequest& request) {
  const SendRequest::Rendezvous& rendezvous = request.rendezvous;
  return !rendezvous.cut_off.empty()
             ? rendezvous.cut_off.back()
             : Range{rendezvous.next_offset, rendezvous.accepted - rendezvous.next_offset};
}

bool has_bytes_left(const SendRequest& request) { return next_range(request).length > 0; }

/// Of a request that has been cleared. It is empty if none of its bytes can be put.
Bytes bytes_to_put(SendRequest& request) {
  return request.buffer.contiguous() ? request.buffer.slice(0, request.rendezvous.accepted) : Bytes();
}

void take_from_next_range(SendRequest::Rendezvous& rendezvous, std::uint32_t bytes) {
  if (rendezvous.cut_off.empty()) {
    rendezvous.next_offset += bytes;
    return;
  }
  Range& range = rendezvous.cut_off.back();
  range = {range.offset + bytes, range.length - bytes};
  if (range.length == 0) rendezvous.cut_off.pop_back();
}

} // namespace

void Outbox::start(SendRequest& request) {
  if (channel_.failed()) {
    requests_.complete(request, Error::peer_failed);
    return;
  }
  const LinkView link = link_with_room_now(request.buffer.size());
  // It takes the very steps of `try_send` where that would do, since a trace does not say which was called.
  const bool is_inline = link && request.mode == SendMode::standard && may_go_inline(request.buffer.size());
  link ? send_first_frame(link, request) : unannounced_.push_back(request);
  is_inline ? channel_.follow_up(link) : channel_.service();
}

bool Outbox::try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal, std::uint64_t immediate) {
  const LinkView link =
      may_go_inline(bytes.size) && !channel_.failed() ? link_with_room_now(bytes.size) : LinkView();
  if (!link) [[unlikely]]
    return false;
  channel_.spend_eager_bytes(static_cast<std::uint32_t>(bytes.size));
  ordinal = take_ordinal(to);
  ++env_.counters.eager_sends;
  channel_.send_eager(link, {describe(to, ordinal), {to.tag, immediate}}, bytes);
  channel_.follow_up(link);
  return true;
}

bool Outbox::may_go_inline(std::uint64_t size) const {
  return size <= env_.least_eager_limit && is_copied(size) && size <= channel_.eager_allowance();
}

/// A message may go at once only if none is queued before it.
LinkView Outbox::link_with_room_now(std::uint64_t size) {
  return unannounced_.empty() && channel_.may_send() ? channel_.link_for_first_frame(size) : LinkView();
}

/// With reliability every eager message is copied, for its resend. Without it, one is copied if the rail does
/// that anyway, or if it is so tiny that a copy costs less than waiting for the rail.
bool Outbox::is_copied(std::uint64_t eager_size) const {
  constexpr std::uint64_t few_bytes = 128;
  return env_.parameters.reliability || eager_size <= few_bytes || channel_.sends_inline();
}

bool Outbox::produce() {
  while (!unannounced_.empty() && channel_.may_send()) {
    const LinkView link = channel_.link_for_first_frame(unannounced_.front()->buffer.size());
    if (!link) break;
    send_first_frame(link, *unannounced_.pop_front());
  }
  while (!streaming_.empty() && channel_.may_send() && send_next_fragment(*streaming_.front())) {}
  return has_more();
}

void Outbox::send_first_frame(LinkView link, SendRequest& request) {
  const RailParameters& limits = link.parameters();
  const std::uint64_t length = request.buffer.size();
  const bool eager = length <= limits.eager_limit && request.mode != SendMode::synchronous;
  const auto first_bytes = static_cast<std::uint32_t>(
      eager ? length : std::min<std::uint64_t>({length, limits.first_fragment_size, limits.eager_limit}));
  request.open_frames = 0;

  if (first_bytes <= channel_.eager_allowance()) {
    channel_.spend_eager_bytes(first_bytes);
    eager ? send_eager(link, request) : send_rendezvous(link, request, first_bytes);
    return;
  }

  // This rank's share of the peer's unexpected_limit is used up, so only a header goes. If this end has room
  // to keep a copy, a small send still completes at once.
  ++env_.counters.header_only_sends;
  const bool hold_here =
      eager && !request.detached && requests_.buffered_bytes() + length <= env_.parameters.send_buffer_limit;
  if (hold_here) env_.reach(State::send_held_at_sender);
  SendRequest& carrier = hold_here ? requests_.take_over(request) : request;
  carrier.open_frames = 0;
  send_rendezvous(link, carrier, 0, flag::share_used_up);
}

EagerBody Outbox::describe(const Envelope& to, std::uint64_t ordinal) const {
  return {.tag = static_cast<Tag>(to.tag),
          .order = env_.parameters.first_sequence + static_cast<Sequence>(ordinal),
          .context = to.context};
}

void Outbox::send_eager(LinkView link, SendRequest& request) {
  ++env_.counters.eager_sends;
  request.phase = SendPhase::eager;
  const WideEagerBody body{describe(request.envelope, request.status.ordinal),
                           {request.envelope.tag, request.status.immediate}};
  SendBuffer& buffer = request.buffer;
  const bool needs_copy = is_copied(buffer.size());
  if (needs_copy && buffer.contiguous()) {
    channel_.send_eager(link, body, buffer.slice(0, buffer.size()));
  } else {
    OutgoingFrame& frame = channel_.new_data_frame(request.envelope);
    frame.set(FrameType::eager, body, body.size());
    needs_copy ? void(frame.state.payload = frame.copy.assign(buffer, 0, buffer.size()))
               : attach(frame, request, 0, buffer.size());
    channel_.send(link, frame);
  }
  if (needs_copy) requests_.complete(request, Error::none);
}

void Outbox::send_rendezvous(LinkView link, SendRequest& request, std::uint32_t first_bytes,
                             std::uint8_t flags) {
  ++env_.counters.rendezvous_sends;
  request.phase = SendPhase::awaiting_match;
  request.rendezvous = {.next_offset = first_bytes};
  channel_.begin_wait();
  OutgoingFrame& frame = channel_.new_data_frame(request.envelope);
  frame.set(FrameType::rendezvous, RendezvousBody{describe(request.envelope, request.status.ordinal),
                                                  request.index, request.buffer.size()});
  frame.add_wide_fields(request.envelope.tag, request.status.immediate);
  frame.state.flags = flags;
  attach(frame, request, 0, first_bytes);
  channel_.send(link, frame);
}

bool Outbox::on_clear_to_send(const ClearToSendBody& clear_to_send) {
  SendRequest* request = requests_.sends().find(clear_to_send.send_handle);
  if (request == nullptr || request->state != Request::State::active ||
      request->phase != SendPhase::awaiting_match || request->envelope.peer != channel_.peer() ||
      clear_to_send.accepted > request->buffer.size()) {
    return false;
  }
  request->phase = SendPhase::cleared;
  SendRequest::Rendezvous& rendezvous = request->rendezvous;
  rendezvous.accepted = clear_to_send.accepted;
  rendezvous.next_offset = std::min(rendezvous.next_offset, clear_to_send.accepted);
  rendezvous.receive_handle = clear_to_send.receive_handle;
  rendezvous.remote_address = clear_to_send.address;
  rendezvous.remote_keys = clear_to_send.keys;
  channel_.begin_puts(bytes_to_put(*request));
  if (has_bytes_left(*request)) streaming_.push_back(*request);
  finish_if_done(*request);
  return true;
}

bool Outbox::send_next_fragment(SendRequest& request) {
  SendRequest::Rendezvous& rendezvous = request.rendezvous;
  const Range next = next_range(request);
  const auto [link, size] = choose_fragment(env_, channel_, rendezvous, next.length);
  if (!link) return false;
  const RailIndex rail = link.rail();
  if (rendezvous.in_pipeline[rail] >= link.parameters().pipeline_depth) {
    streaming_.remove(request);
    return true;
  }
  if (!Channel::has_room_for_fragment(link)) return false;

  FragmentBody fragment{.receive_handle = rendezvous.receive_handle,
                        .length = size,
                        .offset = next.offset,
                        .movement = choose_movement(link, request)};
  OutgoingFrame& frame = channel_.new_data_frame(request.envelope);
  attach(frame, request, fragment.offset, fragment.length);
  frame.state.is_in_pipeline = true;
  frame.state.pipeline_rail = rail;
  fragment.source =
      fragment.movement == Movement::get
          ? RemoteAddress{rendezvous.local_keys[rail], request.buffer.address() + fragment.offset}
          : RemoteAddress{rendezvous.remote_keys[rail], rendezvous.remote_address + fragment.offset};
  frame.set(fragment);

  ++env_.counters.fragments;
  ++rendezvous.in_pipeline[rail];
  take_from_next_range(rendezvous, size);
  if (!has_bytes_left(request)) streaming_.remove(request);
  // The send completes with the last ack on each rail, so the peer should not delay those.
  const std::uint64_t tail = (channel_.link_count() - 1) * std::uint64_t{link.parameters().fragment_size};
  if (next.length - size <= tail) frame.state.flags = flag::ack_now;
  channel_.send_fragment(link, frame);
  return true;
}

Movement Outbox::choose_movement(LinkView link, SendRequest& request) {
  SendRequest::Rendezvous& rendezvous = request.rendezvous;
  const RailIndex rail = link.rail();
  // Without a key from the receiver, neither a put nor a get is allowed.
  if (rendezvous.remote_keys[rail] == 0 || !request.buffer.contiguous()) return Movement::in_frame;

  const Transfer transfer = link.parameters().transfer;
  // The alternation restarts with each message, so that each part of a reused buffer is written by the same
  // core and stays in its cache.
  const bool prefers_get = transfer == Transfer::get ||
                           (transfer == Transfer::alternate && rendezvous.last_was_get.flip(rail)[rail]);
  // Paced fragments are small, and each get of one would hold the pipeline for a round trip.
  if (link.route().can_get && !env_.paces_credits && (prefers_get || !link.route().can_put)) {
    Key& key = rendezvous.local_keys[rail];
    if (key == 0) key = channel_.expose_for_get(link, request.buffer.slice(0, rendezvous.accepted));
    if (key != 0) return Movement::get;
  }
  return link.route().can_put ? Movement::put : Movement::in_frame;
}

void Outbox::on_left_pipeline(OutgoingFrame& frame) {
  SendRequest& request = *frame.state.request;
  frame.state.is_in_pipeline = false;
  --request.rendezvous.in_pipeline[frame.state.pipeline_rail];
  // The request goes to the front, so that messages finish one after another and not all at the end.
  if (has_bytes_left(request) && !request.hook.is_linked()) streaming_.push_front(request);
}

void Outbox::on_get_lost(const OutgoingFrame& frame) {
  frame.state.request->rendezvous.remote_keys[frame.state.rail] = 0;
}

void Outbox::on_recut(const OutgoingFrame& frame, std::uint64_t offset, std::uint32_t length) {
  SendRequest& request = *frame.state.request;
  request.rendezvous.cut_off.push_back({offset, length});
  if (!request.hook.is_linked()) streaming_.push_front(request);
}

void Outbox::on_retired(const OutgoingFrame& frame) {
  SendRequest& request = *frame.state.request;
  --request.open_frames;
  finish_if_done(request);
}

void Outbox::finish_if_done(SendRequest& request) {
  if (request.open_frames > 0) return;
  if (request.phase == SendPhase::eager ||
      (request.phase == SendPhase::cleared && !has_bytes_left(request))) {
    finish(request, Error::none);
  }
}

void Outbox::finish(SendRequest& request, Error error) {
  if (request.phase == SendPhase::awaiting_match || request.phase == SendPhase::cleared) {
    channel_.end_wait();
    channel_.withdraw(request.rendezvous.local_keys, error != Error::none);
  }
  if (request.phase == SendPhase::cleared) channel_.end_puts(bytes_to_put(request));
  requests_.complete(request, error);
}

void Outbox::on_peer_failed() {
  for (auto* queue : {&unannounced_, &streaming_}) {
    while (queue->pop_front() != nullptr) {}
  }
  requests_.sends().for_each([this](SendRequest& request) {
    if (request.state == Request::State::active && request.envelope.peer == channel_.peer()) {
      finish(request, Error::peer_failed);
    }
  });
}

} // namespace twinrail::core
