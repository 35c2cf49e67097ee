#include "core/channel/channel.hpp"

namespace twinrail::core {
namespace {

std::uint32_t topic_of(WideTag tag, Context context) { return static_cast<std::uint32_t>(tag) + context; }

} // namespace

RailOption LinkView::as_option(std::uint32_t fragment_size) const {
  return {.rail = rail(),
          .bandwidth = route().bandwidth,
          .fragment_size = fragment_size,
          .assigned_bytes = link_->assigned_bytes,
          .assigned_fragments = link_->assigned_fragments,
          .bytes_in_flight = link_->out.bytes_in_flight(),
          .measured_rate = link_->out.measured_rate(),
          .latency = route().latency,
          .round_trip = link_->out.round_trip()};
}

Channel::Channel(Environment& env, ChannelClient& client)
    : env_(env), client_(client), entry_(*this), links_(env, entry_), frames_(env.pool, client),
      recovery_(env, entry_, links_, frames_, client), receiver_(env, entry_, links_, client),
      eager_share_(env) {}

// Changing peers

bool Channel::is_idle() const {
  return frames_.count() == 0 && waiting_requests_ == 0 && !has_backlog_ && !entry_.is_ready() && !failed() &&
         clear_to_sends_.empty() && recovery_.is_idle() && receiver_.is_idle() && links_.is_idle();
}

void Channel::save(Record& record) const {
  record.next_number = recovery_.next_number();
  record.next_expected = receiver_.to_ack().next_expected();
  record.eager_share = eager_share_;
  links_.save(record.links);
}

void Channel::connect(Rank peer) {
  turn_to(peer, env_.parameters.first_sequence, env_.parameters.first_sequence, EagerShare(env_));
  links_.connect();
  if (links_.size() == 0) liveness_.declare_dead();
  // A control may have set its timer as it started, and may let nothing through until then.
  for (const Link& link : links_) env_.agenda.wake_by(entry_, link.out.congestion_alarm());
}

void Channel::restore(Rank peer, const Record& record) {
  turn_to(peer, record.next_number, record.next_expected, record.eager_share);
  links_.restore(record.links);
}

void Channel::turn_to(Rank peer, Sequence next_number, Sequence next_expected,
                      const EagerShare& eager_share) {
  entry_.set_peer(peer);
  recovery_.restart(next_number);
  receiver_.restart(next_expected);
  eager_share_ = eager_share;
  liveness_ = {};
  window_stalled_ = false;
  needs_service_ = true;
}

// The message layer's calls

bool Channel::may_send() {
  if (recovery_.span() >= env_.parameters.ack_window) [[unlikely]] {
    if (!std::exchange(window_stalled_, true)) ++env_.counters.window_stalls;
    return false;
  }
  window_stalled_ = false;
  if (!frames_.may_take_another()) [[unlikely]] {
    if (env_.agenda.wait_for_pool(entry_, frames_.count())) ++env_.counters.pool_stalls;
    return false;
  }
  if (entry_.waits_for_pool()) [[unlikely]]
    env_.agenda.stop_waiting_for_pool(entry_);
  return true;
}

bool Channel::take_turn_at_pool() {
  if (!frames_.may_take_another()) return false;
  env_.agenda.stop_waiting_for_pool(entry_);
  service();
  return true;
}

std::span<const LinkView> Channel::links_for_fragments(std::array<LinkView, max_rails>& views) {
  std::size_t count = 0;
  for (Link& link : links_) {
    if (link.carries_traffic) views[count++] = LinkView(&link);
  }
  return std::span(views).first(count);
}

bool Channel::has_room_for_fragment(LinkView link) {
  LinkSender& out = link.link_->out;
  if (out.has_room(false)) return true;
  out.note_blocked(false);
  return false;
}

OutgoingFrame& Channel::new_data_frame(const Envelope& message) {
  OutgoingFrame& frame = frames_.take();
  frame.state = {.topic = topic_of(message.tag, message.context)};
  return frame;
}

/// It takes the steps of `send`, but the frame's record is written after the post, while the bytes travel,
/// and only if it is needed.
void Channel::send_eager(LinkView view, const WideEagerBody& body, Bytes bytes) {
  Link& link = *view.link_;
  OutgoingFrame& frame = frames_.take();
  const bool is_inline = sends_inline();
  OutgoingFrame::State state{.payload = is_inline ? bytes : frame.copy.assign(bytes),
                             .type = FrameType::eager,
                             .body_size = body.size(),
                             .topic = topic_of(body.plain.tag, body.plain.context)};
  number_and_sum(frame, state);
  Header<max_data_header> header;
  header.set(state.type, body, state.body_size);
  const Posted posted = post(link, frame, state, header);
  if (posted == Posted::done && !state.unacked) return frames_.give_back_unused(frame);

  if (is_inline) state.payload = frame.copy.assign(bytes);
  frame.set(state.type, header.body<WideEagerBody>(), state.body_size);
  frame.state = state;
  on_posted(link, frame, posted);
}

void Channel::send_fragment(LinkView link, OutgoingFrame& frame) {
  link.link_->assigned_bytes += frame.state.payload.size;
  ++link.link_->assigned_fragments;
  send(link, frame);
}

void Channel::pass_over(LinkView skipped, LinkView chosen) {
  const double in_step = static_cast<double>(chosen.link_->assigned_bytes) * skipped.route().bandwidth /
                         chosen.route().bandwidth;
  skipped.link_->assigned_bytes =
      std::max(skipped.link_->assigned_bytes, static_cast<std::uint64_t>(std::min(in_step, 0x1p62)));
}

void Channel::send_clear_to_send(const ClearToSendBody& clear_to_send) {
  OutgoingFrame& frame = env_.pool.acquire_reserved();
  frame.state = {};
  frame.set(FrameType::clear_to_send, clear_to_send,
            offsetof(ClearToSendBody, keys) + env_.rails.size() * sizeof(Key));
  clear_to_sends_.push_back(frame);
  mark_ready();
}

void Channel::follow_up(LinkView link) {
  if (recovery_.has_waiting()) return mark_ready();
  if (!env_.parameters.reliability) return;
  const LinkSender& out = link.link_->out;
  const bool are_timers_set = out.ack_timer.running() && liveness_.is_watching() && !out.awaits_rail() &&
                              !link.link_->in.is_getting() && out.congestion_alarm() == never;
  if (!are_timers_set) set_timers(*link.link_);
}

RailKeys Channel::expose_for_put(Bytes range) const {
  RailKeys keys{};
  for (const Link& link : links_) {
    if (link.carries_traffic && link.parameters().single_copy && (link.route.can_put || link.route.can_get))
      keys[link.index()] = link.device().expose(peer(), range, Access::write);
  }
  return keys;
}

void Channel::begin_puts(Bytes message) const {
  for (const Link& link : links_) link.device().begin_puts(message);
}

void Channel::end_puts(Bytes message) const {
  for (const Link& link : links_) link.device().end_puts(message);
}

void Channel::withdraw(const RailKeys& keys, bool may_be_under_way) const {
  for (const Link& link : links_) {
    if (const Key key = keys[link.index()]; key != 0)
      may_be_under_way ? link.device().revoke(key) : link.device().release(key);
  }
}

// Sending

void Channel::service() {
  if (failed()) return;
  for (Link& link : links_) link.in.schedule_acks();
  if (links_.needs_repair() && !links_.repair(recovery_))
    return fail(links_.last_to_work().health.last_worked_at());
  if (recovery_.has_waiting()) send_waiting_frames();
  if (!clear_to_sends_.empty()) send_clear_to_sends();
  has_backlog_ = client_.produce() || !clear_to_sends_.empty() || recovery_.has_waiting();
  needs_service_ = has_backlog_ || env_.parameters.reliability || recovery_.span() > 0;
  for (Link& link : links_) {
    if (link.in.pacer() != nullptr) link.in.pace_credits(entry_, !receiver_.is_gapless());
    if (const std::uint8_t reasons = link.in.ack_frame_due(); reasons != 0) send_ack_frame(link, reasons);
    if (link.out.probe_due != 0) send_probe(link);
    if (env_.parameters.reliability) set_timers(link);
  }
}

void Channel::send_waiting_frames() {
  while (const auto resend = recovery_.take_resend()) transmit(resend->link, resend->frame);
}

void Channel::send_clear_to_sends() {
  while (!clear_to_sends_.empty() && recovery_.span() < max_ack_window) {
    Link* link = links_.for_control();
    if (link == nullptr) {
      env_.reach(State::clear_to_send_awaits_credit);
      return;
    }
    send(*link, *clear_to_sends_.pop_front());
  }
}

void Channel::send(Link& link, OutgoingFrame& frame) {
  number_and_sum(frame, frame.state);
  transmit(link, frame);
}

void Channel::number_and_sum(OutgoingFrame& frame, OutgoingFrame::State& state) {
  if (env_.parameters.checksum) state.data_crc = checksum(state.payload);
  // Even without reliability, only an ack can tell that a get has finished with the buffer.
  const bool is_get = state.movement == Movement::get;
  if (!env_.parameters.reliability && !is_get) return;
  recovery_.track(frame, state);
  const bool is_next_blocked = recovery_.span() >= env_.parameters.ack_window || !frames_.may_take_another();
  if (is_get || is_next_blocked) state.flags |= flag::ack_now;
}

void Channel::transmit(Link& link, OutgoingFrame& frame) {
  Header<max_data_header> header;
  frame.write_body_to(header);
  on_posted(link, frame, post(link, frame, frame.state, header));
}

/// The header has its body already.
Posted Channel::post(Link& link, const OutgoingFrame& frame, OutgoingFrame::State& state,
                     Header<max_data_header>& header) {
  link.out.address(state);
  // The fields go straight to their place, since copying a struct that was just written stalls the processor.
  Prefix& prefix = header.prefix();
  prefix.flags = state.flags;
  prefix.number = state.number;
  prefix.position = state.position;
  prefix.data_crc = state.data_crc;
  if (env_.paces_credits && (recovery_.has_waiting() || client_.has_more())) prefix.flags |= flag::more;
  stamp(link, prefix);
  if (env_.parameters.checksum) header.seal();

  const Posted posted = link.out.post(frame, state, header.bytes());
  if (!is_taken(posted)) [[unlikely]]
    return posted;
  const bool may_be_slow =
      posted == Posted::started && (link.out.awaits_rail() || state.type == FrameType::fragment);
  link.in.on_acks_sent(prefix, !may_be_slow);
  if (state.path != Path::control) links_.note_sent(link, state.size());
  state.resent = std::exchange(state.sent, true);
  if (state.resent) ++env_.counters.retransmits;
  if (state.movement == Movement::put) ++env_.counters.puts;
  return posted;
}

void Channel::on_posted(Link& link, OutgoingFrame& frame, Posted posted) {
  if (!is_taken(posted)) [[unlikely]]
    return on_turned_away(link, frame, posted);
  if (posted == Posted::started) return link.out.add_in_flight(frame, posted);
  if (frame.state.movement != Movement::get) frames_.leave_pipeline(frame);
  frame.state.unacked ? link.out.add_in_flight(frame, posted) : frames_.retire(frame);
}

void Channel::on_turned_away(Link& link, OutgoingFrame& frame, Posted answer) {
  if (answer == Posted::refused) {
    links_.refuse_single_copy(link);
    frame.carry_bytes_in_frame();
    mark_ready();
  } else if (answer == Posted::failed) {
    links_.on_rail_error(link);
  } else if (frame.state.path == Path::control) {
    env_.reach(State::clear_to_send_awaits_credit);
  }
  recovery_.put_back(frame);
}

} // namespace twinrail::core
