#include "core/messages/outbox.hpp"

#include <stdexcept>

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

std::uint64_t bytes_left(const SendRequest& request) {
  return request.rendezvous.accepted - request.rendezvous.next_offset;
}

} // namespace

void Outbox::start(SendRequest& request) {
  if (channel_.failed()) {
    requests_.complete(request, Error::peer_failed);
    return;
  }
  Link* link = link_with_room_now();
  link != nullptr ? send_first_frame(*link, request) : unannounced_.push_back(request);
  channel_.service();
}

bool Outbox::try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal) {
  const bool is_allowed = bytes.size <= env_.least_eager_limit && is_copied(bytes.size) &&
                          bytes.size <= channel_.eager_allowance().available();
  Link* link = is_allowed && !channel_.failed() ? link_with_room_now() : nullptr;
  if (link == nullptr) return false;
  channel_.eager_allowance().spend(static_cast<std::uint32_t>(bytes.size));
  ordinal = channel_.sent_ordinals[env_.parameters.ordering_key(to)]++;
  OutgoingFrame& frame = new_eager_frame(to, ordinal);
  frame.state.payload = frame.copy.assign(bytes);
  channel_.send(*link, frame);
  channel_.follow_up(*link);
  return true;
}

/// Nothing is left waiting while it could be sent, so a message that finds room jumps no queue.
Link* Outbox::link_with_room_now() {
  return unannounced_.empty() && channel_.may_send() ? channel_.link_for_first_frame() : nullptr;
}

/// A resend needs a copy. Otherwise one is made only where it costs less than waiting for the rail.
bool Outbox::is_copied(std::uint64_t eager_size) const {
  constexpr std::uint64_t few_bytes = 128;
  return env_.parameters.reliability || eager_size <= few_bytes;
}

bool Outbox::produce() {
  while (!unannounced_.empty() && channel_.may_send()) {
    Link* link = channel_.link_for_first_frame();
    if (link == nullptr) break;
    send_first_frame(*link, *unannounced_.pop_front());
  }
  while (!streaming_.empty() && channel_.may_send() && send_next_fragment(*streaming_.front())) {}
  return !unannounced_.empty() || !streaming_.empty();
}

void Outbox::send_first_frame(Link& link, SendRequest& request) {
  const RailParameters& limits = link.parameters();
  const std::uint64_t length = request.buffer.size();
  const bool eager = length <= limits.eager_limit && request.mode != SendMode::synchronous;
  const auto first_bytes = static_cast<std::uint32_t>(
      eager ? length : std::min<std::uint64_t>({length, limits.first_fragment_size, limits.eager_limit}));
  request.open_frames = 0;

  if (first_bytes <= channel_.eager_allowance().available()) {
    channel_.eager_allowance().spend(first_bytes);
    eager ? send_eager(link, request) : send_rendezvous(link, request, first_bytes);
    return;
  }

  // The peer holds all that it may of this rank's bytes. A small send still need not wait for its match
  // while this end has room to hold it instead.
  ++env_.counters.header_only_sends;
  const bool hold_here =
      eager && !request.detached && requests_.buffered_bytes() + length <= env_.parameters.send_buffer_limit;
  if (hold_here) env_.reach(State::send_held_at_sender);
  SendRequest& carrier = hold_here ? requests_.take_over(request) : request;
  carrier.open_frames = 0;
  send_rendezvous(link, carrier, 0);
}

EagerBody Outbox::describe(const Envelope& to, std::uint64_t ordinal) const {
  return {.tag = to.tag,
          .order = env_.parameters.first_sequence + static_cast<Sequence>(ordinal),
          .context = to.context};
}

OutgoingFrame& Outbox::new_eager_frame(const Envelope& to, std::uint64_t ordinal) {
  ++env_.counters.eager_sends;
  OutgoingFrame& frame = channel_.new_data_frame(to);
  frame.header.set(FrameType::eager, describe(to, ordinal));
  return frame;
}

void Outbox::send_eager(Link& link, SendRequest& request) {
  request.phase = SendPhase::eager;
  OutgoingFrame& frame = new_eager_frame(request.envelope, request.status.ordinal);
  if (is_copied(request.buffer.size())) {
    frame.state.payload = frame.copy.assign(request.buffer, 0, request.buffer.size());
    requests_.complete(request, Error::none);
  } else {
    attach(frame, request, 0, request.buffer.size());
  }
  channel_.send(link, frame);
}

void Outbox::send_rendezvous(Link& link, SendRequest& request, std::uint32_t first_bytes) {
  ++env_.counters.rendezvous_sends;
  request.phase = SendPhase::awaiting_match;
  request.rendezvous = {.next_offset = first_bytes};
  channel_.begin_wait();
  OutgoingFrame& frame = channel_.new_data_frame(request.envelope);
  frame.header.set(FrameType::rendezvous, RendezvousBody{describe(request.envelope, request.status.ordinal),
                                                         request.index, request.buffer.size()});
  attach(frame, request, 0, first_bytes);
  channel_.send(link, frame);
}

bool Outbox::on_clear_to_send(const ClearToSendBody& clearance) {
  SendRequest* request = requests_.sends().find(clearance.send_handle);
  if (request == nullptr || request->state != Request::State::active ||
      request->phase != SendPhase::awaiting_match || request->envelope.peer != channel_.peer() ||
      clearance.accepted > request->buffer.size()) {
    return false;
  }
  request->phase = SendPhase::cleared;
  SendRequest::Rendezvous& rendezvous = request->rendezvous;
  rendezvous.accepted = clearance.accepted;
  rendezvous.next_offset = std::min(rendezvous.next_offset, clearance.accepted);
  rendezvous.receive_handle = clearance.receive_handle;
  rendezvous.remote_address = clearance.address;
  rendezvous.remote_keys = clearance.keys;
  if (bytes_left(*request) > 0) streaming_.push_back(*request);
  finish_if_done(*request);
  return true;
}

bool Outbox::send_next_fragment(SendRequest& request) {
  Link* link = choose_link(request);
  if (link == nullptr) return false;
  const RailIndex rail = link->port->index;
  SendRequest::Rendezvous& rendezvous = request.rendezvous;
  if (rendezvous.in_pipeline[rail] >= link->parameters().pipeline_depth) {
    streaming_.remove(request);
    return true;
  }
  if (!link->out.has_room(false)) {
    link->out.note_blocked(false);
    return false;
  }

  FragmentBody fragment{.receive_handle = rendezvous.receive_handle,
                        .length = fragment_size(*link, request),
                        .offset = rendezvous.next_offset,
                        .movement = choose_movement(*link, request)};
  OutgoingFrame& frame = channel_.new_data_frame(request.envelope);
  attach(frame, request, fragment.offset, fragment.length);
  frame.state.movement = fragment.movement;
  frame.state.pipeline = rail;
  frame.put_target = {rendezvous.remote_keys[rail], rendezvous.remote_address + fragment.offset};
  const bool is_get = fragment.movement == Movement::get;
  if (is_get) fragment.source = {rendezvous.local_keys[rail], request.buffer.address() + fragment.offset};
  frame.header.set(FrameType::fragment, fragment, is_get ? sizeof(fragment) : offsetof(FragmentBody, source));

  ++env_.counters.fragments;
  ++rendezvous.in_pipeline[rail];
  rendezvous.next_offset += fragment.length;
  link->assigned_bytes += fragment.length;
  ++link->assigned_fragments;
  if (bytes_left(request) == 0) streaming_.remove(request);
  // The send completes with the last ack on each rail, so the peer should not delay those.
  const std::uint64_t tail = (channel_.links().size() - 1) * std::uint64_t{link->parameters().fragment_size};
  if (bytes_left(request) <= tail) frame.header.prefix().flags = flag::ack_now;
  channel_.send(*link, frame);
  return true;
}

Link* Outbox::choose_link(const SendRequest& request) {
  std::array<Link*, max_rails> links;
  std::size_t count = 0;
  for (Link& link : channel_.links()) {
    if (link.carries_fragments) links[count++] = &link;
  }
  if (count <= 1) return count == 1 ? links[0] : nullptr;

  std::array<RailOption, max_rails> options;
  for (std::size_t i = 0; i < count; ++i) {
    const Link& link = *links[i];
    options[i] = {.rail = link.port->index,
                  .bandwidth = link.route.bandwidth,
                  .fragment_size = fragment_size(link, request),
                  .assigned_bytes = link.assigned_bytes,
                  .assigned_fragments = link.assigned_fragments,
                  .bytes_in_flight = link.out.bytes_in_flight(),
                  .measured_rate = link.out.measured_rate()};
  }
  const std::size_t choice = scheduler_.choose(channel_.peer(), std::span(options).first(count));
  if (choice >= count) throw std::out_of_range("the scheduler's answer is no index into its options");
  return links.at(choice);
}

/// A message too short to give every rail a full fragment is cut in proportion to their bandwidths, and in
/// two where both ends copy, but never into pieces below the least size.
std::uint32_t Outbox::fragment_size(const Link& link, const SendRequest& request) const {
  double total_bandwidth = 0;
  for (const Link& other : channel_.links()) {
    if (other.carries_fragments) total_bandwidth += other.route.bandwidth;
  }
  const RailParameters& limits = link.parameters();
  const std::uint64_t left = bytes_left(request);
  const bool both_ends_copy =
      limits.transfer == Transfer::alternate && request.rendezvous.remote_keys[link.port->index] != 0;
  const double fraction = link.route.bandwidth / total_bandwidth / (both_ends_copy ? 2 : 1);
  const double share =
      std::min<double>(static_cast<double>(request.rendezvous.accepted) * fraction + 1, limits.fragment_size);
  std::uint64_t size = std::max<std::uint64_t>(static_cast<std::uint64_t>(share), limits.min_fragment_size);
  if (left < size + limits.min_fragment_size) size = left;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(size, limits.fragment_size));
}

Movement Outbox::choose_movement(Link& link, SendRequest& request) {
  SendRequest::Rendezvous& rendezvous = request.rendezvous;
  const RailIndex rail = link.port->index;
  // A key is the receiver's consent to either direction.
  if (rendezvous.remote_keys[rail] == 0 || !request.buffer.contiguous()) return Movement::in_frame;

  const Transfer transfer = link.parameters().transfer;
  // Counted within the message, so that a buffer that is used again has each part written by the same core.
  const bool prefers_get = transfer == Transfer::get ||
                           (transfer == Transfer::alternate && rendezvous.last_was_get.flip(rail)[rail]);
  if (link.route.can_get && (prefers_get || !link.route.can_put)) {
    Key& key = rendezvous.local_keys[rail];
    if (key == 0)
      key = link.rail().expose(channel_.peer(), request.buffer.slice(0, rendezvous.accepted), Access::read);
    if (key != 0) return Movement::get;
  }
  return link.route.can_put ? Movement::put : Movement::in_frame;
}

void Outbox::on_left_pipeline(OutgoingFrame& frame) {
  SendRequest& request = *frame.state.request;
  --request.rendezvous.in_pipeline[*std::exchange(frame.state.pipeline, std::nullopt)];
  // It goes first, so that messages finish one after another and not all at the end.
  if (bytes_left(request) > 0 && !request.hook.linked) streaming_.push_front(request);
}

void Outbox::on_get_lost(const OutgoingFrame& frame) {
  frame.state.request->rendezvous.remote_keys[frame.state.rail] = 0;
}

void Outbox::on_retired(const OutgoingFrame& frame) {
  SendRequest& request = *frame.state.request;
  --request.open_frames;
  finish_if_done(request);
}

void Outbox::finish_if_done(SendRequest& request) {
  if (request.open_frames > 0) return;
  if (request.phase == SendPhase::eager ||
      (request.phase == SendPhase::cleared && bytes_left(request) == 0)) {
    finish(request, Error::none);
  }
}

void Outbox::finish(SendRequest& request, Error error) {
  if (request.phase == SendPhase::awaiting_match || request.phase == SendPhase::cleared) {
    channel_.end_wait();
    env_.withdraw(request.rendezvous.local_keys, error == Error::none);
  }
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
