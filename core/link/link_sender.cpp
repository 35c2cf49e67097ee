#include "core/link/link_sender.hpp"

namespace twinrail::core {

using Place = OutgoingFrame::Place;

// Keeps the timers moving on a route with no latency at all.
constexpr Time shortest_wait = std::chrono::microseconds(1);

LinkSender::LinkSender(Environment& env, LocalRail& rail, Rank peer, const Route& route)
    : env_(&env), rail_(&rail), peer_(peer),
      route_(route), balances_{CreditBalance(rail.parameters.receive_credits, env.parameters.first_sequence),
                               CreditBalance(0, env.parameters.first_sequence)} {}

void LinkSender::note_blocked(bool small) {
  starved_small_ = small;
  if (!rail_full_ && !std::exchange(starved_, true)) ++env_->counters.credit_stalls;
}

void LinkSender::take_grant(const Prefix& prefix) {
  for (const Path path : {Path::queue, Path::ring})
    core::take_grant(balance(path), prefix, path, env_->parameters);
  if (starved_ && (balance(Path::queue).available() > 0 || (starved_small_ && has_ring_credit())))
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

Posted LinkSender::post(OutgoingFrame& frame) {
  OutgoingFrame::State& state = frame.state;
  const bool suits_ring = ring_ != 0 && fits_ring(frame, rail_->parameters);
  const Path path = suits_ring && has_ring_credit() ? Path::ring : Path::queue;

  const Posted posted = offer(frame, path);
  if (posted == Posted::full) {
    rail_full_ = true;
    ++env_->counters.rail_full;
  }
  if (posted != Posted::done && posted != Posted::started) return posted;

  if (path == Path::ring) {
    if (++next_slot_ == rail_->parameters.ring_slots) next_slot_ = 0;
    ++env_->counters.ring_writes;
  } else if (suits_ring) {
    ++env_->counters.ring_fallbacks;
  }
  ++rail_->counters.frames;
  rail_->counters.payload_bytes += state.payload.size;
  state.path = path;
  state.freed_total = balance(path).spend();
  if (with_rail_ == 0) watchdog.reset();
  if (posted == Posted::done && !state.unacked) return posted;

  if (bytes_in_flight_ == 0) rate_.resume(env_->now);
  in_flight_[index_of(path)].push_back(frame);
  bytes_in_flight_ += state.payload.size;
  if (posted == Posted::started) {
    state.place = Place::with_rail;
    ++with_rail_;
  } else {
    put_on_wire(frame);
  }
  return posted;
}

Lane LinkSender::lane_for(const OutgoingFrame& frame) const {
  if (route_.lanes == 0 || frame.type() == FrameType::clear_to_send) return 0;
  return static_cast<Lane>(1 + frame.state.topic % route_.lanes);
}

Posted LinkSender::offer(const OutgoingFrame& frame, Path path) {
  Rail& rail = *rail_->device;
  const Movement movement = frame.state.movement;
  const Outbound outbound{peer_, frame.header.bytes(),
                          movement == Movement::get ? Bytes{} : frame.state.payload, frame.index,
                          lane_for(frame)};
  if (path == Path::ring) return rail.try_write(outbound, ring_, next_slot_);
  return movement == Movement::put ? rail.try_put(outbound, frame.put_target) : rail.try_send(outbound);
}

void LinkSender::put_on_wire(OutgoingFrame& frame) {
  frame.state.place = Place::on_wire;
  frame.left_at = env_->now;
  ++on_wire_;
}

void LinkSender::on_sent(OutgoingFrame& frame) {
  watchdog.reset();
  --with_rail_;
  put_on_wire(frame);
}

void LinkSender::on_acked(OutgoingFrame& frame, const Prefix& ack) {
  // Take one sample for each run of the timer. Skip resent frames, whose ack may be for either copy (Karn's
  // rule).
  if (ack_timer.running() && frame.state.place == Place::on_wire && !frame.state.resent) {
    sample_round_trip(frame.left_at, ack);
  }
  if (frame.type() == FrameType::fragment) rate_.add(frame.state.payload.size, env_->now);
  ack_timer.reset();
}

void LinkSender::sample_round_trip(Time left_at, const Prefix& ack) {
  // An ack that had to be asked for measures a loss or a busy peer, and not the route.
  if (ack.has(flag::ask | flag::answer)) return;
  const Time sample = env_->now - left_at;
  if (timed_out_at_ <= left_at) {
    round_trip_.add(sample);
  } else if (ack.type == FrameType::ack) {
    // The timer expired first, so the route may be longer than the rail declared. The sample is capped,
    // because otherwise each back-off would lengthen the next timeout.
    constexpr int most_underestimated = 32;
    round_trip_.add(std::min({sample, 2 * expected_round_trip(), most_underestimated * least_round_trip()}));
  }
}

void LinkSender::remove(OutgoingFrame& frame) {
  OutgoingFrame::State& state = frame.state;
  in_flight_[index_of(state.path)].remove(frame);
  bytes_in_flight_ -= state.payload.size;
  --(state.place == Place::with_rail ? with_rail_ : on_wire_);
  state.place = Place::nowhere;
}

OutgoingFrame* LinkSender::find_lost(const Prefix& prefix) const {
  if (env_->parameters.credit_encoding != CreditEncoding::totals) return nullptr;
  for (const auto& frames : in_flight_) {
    OutgoingFrame* oldest = frames.front();
    if (oldest == nullptr || oldest->state.place != Place::on_wire) continue;
    if (!precedes(prefix.freed[index_of(oldest->state.path)], oldest->state.freed_total)) return oldest;
  }
  return nullptr;
}

OutgoingFrame* LinkSender::any_in_flight() const {
  return in_flight_[0].empty() ? in_flight_[1].front() : in_flight_[0].front();
}

OutgoingFrame* LinkSender::any_on_wire() const {
  for (const auto& frames : in_flight_) {
    if (!frames.empty() && frames.front()->state.place == Place::on_wire) return frames.front();
  }
  return nullptr;
}

Time LinkSender::least_round_trip() const {
  return 2 * route_.latency + 2 * rail_->parameters.ack_delay + route_.jitter + shortest_wait;
}

Time LinkSender::expected_round_trip() const {
  return round_trip_.measured() ? std::max(least_round_trip(), round_trip_.upper_bound())
                                : 2 * least_round_trip();
}

double LinkSender::measured_rate() const {
  // A rail that was found slow gets no traffic, and so would never be found fast again.
  constexpr int trusted_round_trips = 32;
  const bool is_stale =
      bytes_in_flight_ == 0 && env_->now - rate_.updated_at() > trusted_round_trips * expected_round_trip();
  return rate_.measured() && !is_stale ? rate_.bytes_per_second() : route_.bandwidth;
}

Time LinkSender::ack_timeout() const {
  if (rail_->parameters.ack_timeout) return *rail_->parameters.ack_timeout;
  return expected_round_trip() + transfer_time(bytes_in_flight_, route_.bandwidth);
}

Time LinkSender::watchdog_timeout() const {
  if (rail_->parameters.watchdog_timeout) return *rail_->parameters.watchdog_timeout;
  // Other senders may share the route, so allow several times what these bytes need alone.
  constexpr int sharing = 4;
  return sharing * expected_round_trip() + transfer_time(sharing * bytes_in_flight_, route_.bandwidth);
}

void LinkSender::check_invariants(InvariantCheck& check) const {
  std::uint32_t with_rail = 0;
  std::uint32_t on_wire = 0;
  std::uint64_t bytes = 0;
  for (const Path path : {Path::queue, Path::ring}) {
    const CreditBalance& credits = balance(path);
    // Increments can forge credits by design, which the check across both ends reports.
    check.require(credits.available() <= credits.capacity() ||
                      env_->parameters.credit_encoding != CreditEncoding::totals,
                  "a link has spent more credits than it was granted");
    const OutgoingFrame* previous = nullptr;
    in_flight_[index_of(path)].for_each([&](const OutgoingFrame& frame) {
      const OutgoingFrame::State& state = frame.state;
      check.require(state.path == path && state.rail == rail_->index,
                    "a frame is in flight on a link that is not its own");
      check.require(previous == nullptr || precedes(previous->state.freed_total, state.freed_total),
                    "frames in flight are not in the order of their credits");
      check.require(state.place == Place::with_rail || state.unacked, "an acked frame is still on the wire");
      ++(state.place == Place::with_rail ? with_rail : on_wire);
      bytes += state.payload.size;
      previous = &frame;
    });
  }
  check.require(with_rail == with_rail_ && on_wire == on_wire_ && bytes == bytes_in_flight_,
                "a link's counts differ from its frames in flight");
  check.require(balance(Path::queue).capacity() <= rail_->parameters.receive_credits &&
                    balance(Path::ring).capacity() <= (ring_ != 0 ? rail_->parameters.ring_slots : 0),
                "a link has credits for buffers that do not exist");
  check.items_examined += 1 + with_rail + on_wire;
}

} // namespace twinrail::core
