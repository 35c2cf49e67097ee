#include "core/link/link_sender.hpp"

namespace twinrail::core {

using Place = OutgoingFrame::Place;

LinkSender::LinkSender(Environment& env, LocalRail& rail, Rank peer, const Route& route)
    : env_(&env), rail_(&rail), route_(&route),
      peer_(peer), balances_{CreditBalance(rail.parameters.receive_credits, env.parameters.first_sequence),
                             CreditBalance(0, env.parameters.first_sequence)},
      control_sent_(env.parameters.first_sequence) {}

void LinkSender::start() {
  control().on_start(congestion_, facts());
  apply_window();
}

LinkSender::Record LinkSender::record() const {
  return {balances_,   control_sent_, next_slot_, ring_, marked_bytes_, is_acked_since_timeout_,
          congestion_, round_trip_,   rate_};
}

void LinkSender::restore(const Record& record) {
  balances_ = record.balances;
  control_sent_ = record.control_sent;
  next_slot_ = record.next_slot;
  ring_ = record.ring;
  marked_bytes_ = record.marked_bytes;
  is_acked_since_timeout_ = record.is_acked_since_timeout;
  congestion_ = record.congestion;
  round_trip_ = record.round_trip;
  rate_ = record.rate;
  apply_window();
}

// Credits and the window

void LinkSender::note_blocked(bool small) {
  if (rail_full_) return;
  if (has_credit(small)) {
    if (!std::exchange(is_window_full_, true)) ++env_->counters.congestion_stalls;
    return;
  }
  starved_small_ = small;
  if (!std::exchange(starved_, true)) ++env_->counters.credit_stalls;
}

void LinkSender::take_grant(const Prefix& prefix) {
  core::take_grant(balances_[0], prefix.type, prefix.freed[0], env_->parameters);
  core::take_grant(balances_[1], prefix.type, prefix.freed[1], env_->parameters);
  if (starved_ && has_credit(starved_small_)) [[unlikely]]
    end_starvation();
}

void LinkSender::end_starvation() {
  starved_ = false;
  if (!awaits_ack()) ack_timer.reset();
}

void LinkSender::attach_ring(Key ring) {
  if (ring_ != 0) return;
  ring_ = ring;
  balance(Path::ring) = CreditBalance(rail_->parameters.ring_slots, env_->parameters.first_sequence);
}

void LinkSender::apply_window() {
  constexpr double no_limit = 0x1p62;
  const double window = std::clamp(congestion_.window, 1.0, route_->window > 0 ? route_->window : no_limit);
  window_ = congestion_.is_paused ? 0 : static_cast<std::uint64_t>(window);
}

void LinkSender::note_paced(std::uint64_t bytes) {
  control().on_sent(congestion_, facts(), bytes);
  apply_window();
}

void LinkSender::on_congestion_alarm() {
  control().on_alarm(congestion_, facts());
  apply_window();
}

std::uint32_t LinkSender::fragment_limit() const {
  std::uint32_t limit =
      congestion_.is_limited() ? control().fragment_limit(congestion_, facts()) : UINT32_MAX;
  if (route_->prefers_single_packets && route_->packet_size > fragment_header_size)
    limit = std::min(limit, route_->packet_size - fragment_header_size);
  return std::max(limit, 1U);
}

void LinkSender::on_lost(const OutgoingFrame& frame) {
  // A get that the peer could not start looks like a loss too. Frames sent before the last cut have been
  // accounted for.
  if (frame.state.path == Path::control || frame.state.movement == Movement::get ||
      frame.cuts_before != cuts_)
    return;
  ++cuts_;
  const double before = congestion_.window;
  control().on_loss(congestion_, facts());
  if (congestion_.window < before) ++env_->counters.window_cuts;
  apply_window();
}

void LinkSender::on_marked(std::uint32_t bytes) {
  marked_bytes_ += bytes;
  const double before = congestion_.window;
  control().on_marked(congestion_, facts(), bytes);
  if (congestion_.window < before) ++env_->counters.window_cuts;
  apply_window();
}

// Sending

void LinkSender::address(OutgoingFrame::State& state) const {
  if (state.rail != rail_->index) state.losses = 0;
  state.rail = rail_->index;
  state.path = state.type == FrameType::clear_to_send                     ? Path::control
               : has_ring_credit() && fits_ring(state, rail_->parameters) ? Path::ring
                                                                          : Path::queue;
  state.position = next_position(state.path);
  state.flags =
      (state.flags & ~(flag::in_ring | flag::recuttable)) | (state.path == Path::ring ? flag::in_ring : 0);
  if (!state.unacked) return;

  // A small window opens only with acks, so they must not be delayed.
  if (congestion_.is_limited() || size_in_flight_ + state.size() >= window_ / 2) state.flags |= flag::ack_now;
  const bool is_recuttable = state.type == FrameType::fragment && route_->is_lossy &&
                             !state.must_stay_whole &&
                             state.payload.size > control().least_fragment_limit(*route_);
  if (is_recuttable) state.flags |= flag::recuttable;
}

Posted LinkSender::post(const OutgoingFrame& frame, const OutgoingFrame::State& state, Bytes header) {
  const Posted posted = offer(frame, state, header);
  if (!is_taken(posted)) [[unlikely]] {
    if (posted != Posted::full) return posted;
    (state.path == Path::control ? control_full_ : rail_full_) = true;
    ++env_->counters.rail_full;
    return posted;
  }
  spend_position(state);
  ++rail_->counters.frames;
  rail_->counters.payload_bytes += state.payload.size;
  if (with_rail_ == 0 && !rail_full_) watchdog.reset();
  return posted;
}

Posted LinkSender::offer(const OutgoingFrame& frame, const OutgoingFrame::State& state, Bytes header) {
  Rail& rail = *rail_->device;
  if (state.path == Path::control) return rail.try_control(peer_, header);
  const auto lane = static_cast<Lane>(route_->lanes == 0 ? 0 : 1 + state.topic % route_->lanes);
  const Outbound outbound{peer_, header, state.movement == Movement::get ? Bytes{} : state.payload,
                          frame.index, lane};
  if (state.path == Path::ring) return rail.try_write(outbound, ring_, next_slot_);
  return state.movement == Movement::put ? rail.try_put(outbound, frame.fragment().source)
                                         : rail.try_send(outbound);
}

void LinkSender::spend_position(const OutgoingFrame::State& state) {
  if (state.path == Path::ring) {
    balance(Path::ring).spend();
    if (++next_slot_ == rail_->parameters.ring_slots) next_slot_ = 0;
    ++env_->counters.ring_writes;
  } else if (state.path == Path::queue) {
    balance(Path::queue).spend();
    if (ring_ != 0 && fits_ring(state, rail_->parameters)) ++env_->counters.ring_fallbacks;
  } else {
    ++control_sent_;
  }
}

void LinkSender::add_in_flight(OutgoingFrame& frame, Posted posted) {
  OutgoingFrame::State& state = frame.state;
  if (bytes_in_flight_ == 0) rate_.resume(env_->now);
  bytes_in_flight_ += state.payload.size;
  size_in_flight_ += state.size();
  in_flight_[index_of(state.path)].push_back(frame);
  frame.cuts_before = cuts_;
  state.must_stay_whole = (state.flags & flag::recuttable) == 0;
  is_window_full_ = false;
  if (congestion_.is_limited() && state.path != Path::control) [[unlikely]]
    note_paced(state.size());
  if (posted == Posted::started) {
    state.place = Place::with_rail;
    ++with_rail_;
    bytes_with_rail_ += state.payload.size;
  } else {
    put_on_wire(frame);
  }
}

void LinkSender::put_on_wire(OutgoingFrame& frame) {
  frame.state.place = Place::on_wire;
  frame.left_at = env_->now;
  ++on_wire_;
}

void LinkSender::on_sent(OutgoingFrame& frame) {
  watchdog.reset();
  --with_rail_;
  bytes_with_rail_ -= frame.state.payload.size;
  put_on_wire(frame);
}

// Acks

void LinkSender::on_ack(const OutgoingFrame& oldest, const Prefix& ack) {
  // Take one sample for each run of the timer. Skip resent frames, whose ack may be for either copy (Karn's
  // rule), and acks that had to be asked for, which measure a loss or a busy peer and not the route.
  // If the timer is overdue, this rank was away, and the ack may have come long ago.
  if (ack_timer.running() && ack_timer.deadline() >= env_->now && oldest.state.place == Place::on_wire &&
      !oldest.state.resent && !ack.is_ack_frame_with(flag::ask | flag::answer)) {
    const bool timed_out = timed_out_at_ > oldest.left_at;
    if (!timed_out || ack.type == FrameType::ack) take_sample(env_->now - oldest.left_at, timed_out);
  }
  ack_timer.reset();
  is_acked_since_timeout_ = true;
}

void LinkSender::take_sample(Time sample, bool timed_out) {
  round_trip_.add(timed_out ? std::min(sample, longest_sample_after_timeout(facts())) : sample);
  // The built-in policies need only the estimate.
  if (env_->policies.guards.empty()) return;
  // A clock may be too coarse for a round trip, and a policy may divide by it.
  sample = std::max<Time>(sample, std::chrono::nanoseconds(1));
  env_->policies.retransmit_timer->on_round_trip(facts(), sample);
  if (!congestion_.is_limited()) return;
  const double before = congestion_.window;
  control().on_round_trip(congestion_, facts(), sample);
  if (congestion_.window < before) ++env_->counters.window_cuts;
  apply_window();
}

void LinkSender::widen_window(std::uint64_t bytes_acked) {
  control().on_acked(congestion_, facts(), bytes_acked);
  if (!congestion_.is_limited()) env_->reach(State::congestion_ended);
  apply_window();
}

void LinkSender::remove(OutgoingFrame& frame) {
  OutgoingFrame::State& state = frame.state;
  in_flight_[index_of(state.path)].remove(frame);
  bytes_in_flight_ -= state.payload.size;
  size_in_flight_ -= frame.size();
  if (state.place == Place::with_rail) bytes_with_rail_ -= state.payload.size;
  --(state.place == Place::with_rail ? with_rail_ : on_wire_);
  state.place = Place::nowhere;
}

OutgoingFrame* LinkSender::find_lost(const Prefix& prefix) const {
  if (env_->parameters.credit_encoding != CreditEncoding::totals) return nullptr;
  for (const auto& frames : in_flight_) {
    OutgoingFrame* oldest = frames.front();
    if (oldest == nullptr || oldest->state.place != Place::on_wire) continue;
    const Path path = oldest->state.path;
    if (path == Path::control && prefix.type != FrameType::ack) continue;
    const Sequence first_open = path == Path::control ? prefix.control_freed() : prefix.freed[index_of(path)];
    if (precedes(oldest->state.position, first_open)) return oldest;
  }
  return nullptr;
}

OutgoingFrame* LinkSender::any_in_flight() const {
  for (const auto& frames : in_flight_) {
    if (!frames.empty()) return frames.front();
  }
  return nullptr;
}

OutgoingFrame* LinkSender::any_on_wire() const {
  for (const auto& frames : in_flight_) {
    if (!frames.empty() && frames.front()->state.place == Place::on_wire) return frames.front();
  }
  return nullptr;
}

// Estimates

double LinkSender::measured_rate() const {
  // A rail that was found slow gets no traffic, and so would never be found fast again.
  constexpr int trusted_round_trips = 32;
  const bool is_stale = bytes_in_flight_ == 0 &&
                        env_->now - rate_.updated_at() > trusted_round_trips * expected_round_trip(facts());
  return rate_.measured() && !is_stale ? rate_.bytes_per_second() : route_->bandwidth;
}

Time LinkSender::ack_timeout() const {
  const std::optional<Time>& fixed = rail_->parameters.ack_timeout;
  const Time timeout = fixed ? *fixed : env_->policies.retransmit_timer->ack_timeout(facts());
  return congestion_.is_limited() ? timeout + from_seconds(to_seconds(timeout) * env_->random_fraction() / 2)
                                  : timeout;
}

void LinkSender::start_ack_timer(Time ceiling) {
  Time wait = ack_timeout();
  if (ack_timer.expiries() > 0) [[unlikely]]
    wait = env_->policies.retransmit_timer->back_off(facts(), wait, ack_timer.expiries(), ceiling);
  ack_timer.start(env_->now + wait);
}

void LinkSender::start_watchdog(Time ceiling) {
  watchdog.start(env_->now + backed_off(watchdog_timeout(facts()), watchdog.expiries(), ceiling));
}

Time LinkSender::failover_timeout() const {
  // The other rails must be tried well before the peer is given up.
  return std::min(core::failover_timeout(facts()), env_->parameters.peer_timeout / 4);
}

void LinkSender::check_invariants(InvariantCheck& check) const {
  std::uint32_t with_rail = 0;
  std::uint32_t on_wire = 0;
  std::uint64_t size = 0;
  for (const Path path : {Path::queue, Path::ring, Path::control}) {
    // Increments can forge credits by design, which the check across both ends reports.
    if (path != Path::control && env_->parameters.credit_encoding == CreditEncoding::totals)
      check.require(balance(path).available() <= balance(path).capacity(),
                    "a link has spent more credits than it was granted");
    const OutgoingFrame* previous = nullptr;
    in_flight_[index_of(path)].for_each([&](const OutgoingFrame& frame) {
      const OutgoingFrame::State& state = frame.state;
      check.require(state.path == path && state.rail == rail_->index,
                    "a frame is in flight on a link that is not its own");
      check.require(previous == nullptr || precedes(previous->state.position, state.position),
                    "frames in flight are not in the order of their positions");
      check.require(state.place == Place::with_rail || state.unacked, "an acked frame is still on the wire");
      ++(state.place == Place::with_rail ? with_rail : on_wire);
      size += frame.size();
      previous = &frame;
    });
  }
  check.require(with_rail == with_rail_ && on_wire == on_wire_ && size == size_in_flight_,
                "a link's counts differ from its frames in flight");
  check.require(balance(Path::queue).capacity() <= rail_->parameters.receive_credits &&
                    balance(Path::ring).capacity() <= (ring_ != 0 ? rail_->parameters.ring_slots : 0),
                "a link has credits for buffers that do not exist");
  check.items_examined += 1 + with_rail + on_wire;
}

void LinkSender::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(ack_timer, watchdog, probe_due, balances_, control_sent_, ring_, next_slot_, rail_full_,
                  control_full_, starved_, starved_ && starved_small_, congestion_, marked_bytes_,
                  round_trip_, is_acked_since_timeout_);
  // Only a scheduler other than the default is told the rate.
  if (env_->rails.size() > 1 && !env_->plans_stripes) fingerprint.add(rate_);
  for_each_in_flight([&](const OutgoingFrame& frame) {
    fingerprint.add(frame, frame.cuts_before == cuts_);
    if (frame.state.place == Place::on_wire && !frame.state.resent)
      fingerprint.add(frame.left_at, timed_out_at_ > frame.left_at);
  });
}

} // namespace twinrail::core
