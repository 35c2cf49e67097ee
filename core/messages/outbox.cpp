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
  const LinkView link = link_with_room_now();
  link ? send_first_frame(link, request) : unannounced_.push_back(request);
  channel_.service();
}

bool Outbox::try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal) {
  const bool is_allowed = bytes.size <= env_.least_eager_limit && is_copied(bytes.size) &&
                          bytes.size <= channel_.eager_allowance().available();
  const LinkView link = is_allowed && !channel_.failed() ? link_with_room_now() : LinkView();
  if (!link) return false;
  channel_.eager_allowance().spend(static_cast<std::uint32_t>(bytes.size));
  ordinal = take_ordinal(to);
  OutgoingFrame& frame = new_eager_frame(to, ordinal);
  frame.state.payload = frame.copy.assign(bytes);
  channel_.send(link, frame);
  channel_.follow_up(link);
  return true;
}

/// A message may go at once only if none is queued before it.
LinkView Outbox::link_with_room_now() {
  return unannounced_.empty() && channel_.may_send() ? channel_.link_for_first_frame() : LinkView();
}

/// With reliability every eager message is copied, for its resend. Without it, only tiny ones are, where a
/// copy costs less than waiting for the rail.
bool Outbox::is_copied(std::uint64_t eager_size) const {
  constexpr std::uint64_t few_bytes = 128;
  return env_.parameters.reliability || eager_size <= few_bytes;
}

bool Outbox::produce() {
  while (!unannounced_.empty() && channel_.may_send()) {
    const LinkView link = channel_.link_for_first_frame();
    if (!link) break;
    send_first_frame(link, *unannounced_.pop_front());
  }
  while (!streaming_.empty() && channel_.may_send() && send_next_fragment(*streaming_.front())) {}
  return !unannounced_.empty() || !streaming_.empty();
}

void Outbox::send_first_frame(LinkView link, SendRequest& request) {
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

  // This rank's share of the peer's unexpected_limit is used up, so only a header goes. If this end has room
  // to keep a copy, a small send still completes at once.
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

void Outbox::send_eager(LinkView link, SendRequest& request) {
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

void Outbox::send_rendezvous(LinkView link, SendRequest& request, std::uint32_t first_bytes) {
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
  if (bytes_left(*request) > 0) streaming_.push_back(*request);
  finish_if_done(*request);
  return true;
}

bool Outbox::send_next_fragment(SendRequest& request) {
  std::array<LinkView, max_rails> views;
  const auto links = channel_.links_for_fragments(views);
  if (links.empty()) return false;
  const LinkView link = choose_link(links, request);
  const RailIndex rail = link.rail();
  SendRequest::Rendezvous& rendezvous = request.rendezvous;
  if (rendezvous.in_pipeline[rail] >= link.parameters().pipeline_depth) {
    streaming_.remove(request);
    return true;
  }
  if (!Channel::has_room_for_fragment(link)) return false;

  FragmentBody fragment{.receive_handle = rendezvous.receive_handle,
                        .length = fragment_size(link, links, request),
                        .offset = rendezvous.next_offset,
                        .movement = choose_movement(link, request)};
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
  if (bytes_left(request) == 0) streaming_.remove(request);
  // The send completes with the last ack on each rail, so the peer should not delay those.
  const std::uint64_t tail = (channel_.link_count() - 1) * std::uint64_t{link.parameters().fragment_size};
  if (bytes_left(request) <= tail) frame.header.prefix().flags = flag::ack_now;
  channel_.send_fragment(link, frame);
  return true;
}

LinkView Outbox::choose_link(std::span<const LinkView> links, const SendRequest& request) {
  if (links.size() == 1) return links.front();
  std::array<RailOption, max_rails> options;
  for (std::size_t i = 0; i < links.size(); ++i)
    options[i] = links[i].as_option(fragment_size(links[i], links, request));
  const std::size_t choice = scheduler_.choose(channel_.peer(), std::span(options).first(links.size()));
  if (choice >= links.size()) throw std::out_of_range("the scheduler's answer is no index into its options");
  return links[choice];
}

/// A message too short to give every rail a full fragment is cut in proportion to their bandwidths, and in
/// two where both ends copy, but never into pieces below the least size.
std::uint32_t Outbox::fragment_size(LinkView link, std::span<const LinkView> links,
                                    const SendRequest& request) {
  double total_bandwidth = 0;
  for (const LinkView other : links) total_bandwidth += other.route().bandwidth;
  const RailParameters& limits = link.parameters();
  const std::uint64_t left = bytes_left(request);
  const bool both_ends_copy =
      limits.transfer == Transfer::alternate && request.rendezvous.remote_keys[link.rail()] != 0;
  const double fraction = link.route().bandwidth / total_bandwidth / (both_ends_copy ? 2 : 1);
  const double share =
      std::min<double>(static_cast<double>(request.rendezvous.accepted) * fraction + 1, limits.fragment_size);
  std::uint64_t size = std::max<std::uint64_t>(static_cast<std::uint64_t>(share), limits.min_fragment_size);
  if (left < size + limits.min_fragment_size) size = left;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(size, limits.fragment_size));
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
  if (link.route().can_get && (prefers_get || !link.route().can_put)) {
    Key& key = rendezvous.local_keys[rail];
    if (key == 0) key = channel_.expose_for_get(link, request.buffer.slice(0, rendezvous.accepted));
    if (key != 0) return Movement::get;
  }
  return link.route().can_put ? Movement::put : Movement::in_frame;
}

void Outbox::on_left_pipeline(OutgoingFrame& frame) {
  SendRequest& request = *frame.state.request;
  --request.rendezvous.in_pipeline[*std::exchange(frame.state.pipeline, std::nullopt)];
  // The request goes to the front, so that messages finish one after another and not all at the end.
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
    channel_.withdraw(request.rendezvous.local_keys, error != Error::none);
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
