#include "core/link/link_receiver.hpp"

namespace twinrail::core {
namespace {

// An offer is not acked. It is repeated this often until the first write shows that it arrived.
constexpr std::uint32_t frames_between_offers = 16;

} // namespace

LinkReceiver::LinkReceiver(Environment& env, LocalRail& rail, Rank peer, const Route& route)
    : env_(&env), rail_(&rail), route_(&route), peer_(peer),
      frames_until_offer_(std::max(1U, rail.parameters.ring_threshold)) {
  for (PositionSet& positions : positions_) positions = PositionSet(env.parameters.first_sequence);
  announced_.fill(env.parameters.first_sequence);
  if (env.paces_credits) pacer_ = std::make_unique<CreditPacer>(env, rail.credit_turns);
  choose_batches();
}

void LinkReceiver::choose_batches() {
  const auto batch_of = [this](std::uint32_t capacity) {
    const bool is_returned = env_->parameters.credit_return != CreditReturn::piggyback_only && capacity > 0;
    return is_returned ? env_->policies.ack_policy->credit_batch(facts(), capacity) : UINT32_MAX;
  };
  batch_ = {batch_of(rail_->parameters.receive_credits), batch_of(rail_->parameters.ring_slots)};
}

void LinkReceiver::restart() {
  const bool ring_counted = ring_counted_;
  if (pacer_) pacer_->leave_turns();
  *this = LinkReceiver(*env_, *rail_, peer_, *route_);
  ring_counted_ = ring_counted;
}

bool LinkReceiver::is_idle() const {
  return reasons_ == 0 && unacked_frames_ == 0 && ack_deadline_ == never && !is_to_spread_ &&
         !ring_counted_ && !is_getting() && !pacer_ &&
         std::ranges::none_of(positions_, &PositionSet::has_holes);
}

LinkReceiver::Record LinkReceiver::record() const {
  return {{freed(Path::queue), freed(Path::ring), freed(Path::control)},
          announced_,
          frames_until_offer_,
          marked_bytes_};
}

void LinkReceiver::restore(const Record& record) {
  for (std::size_t path = 0; path < path_count; ++path) positions_[path] = PositionSet(record.freed[path]);
  announced_ = record.announced;
  frames_until_offer_ = record.frames_until_offer;
  marked_bytes_ = record.marked_bytes;
}

// Positions

/// Without checksums a header may hold anything, and a wild position would close those of frames that are
/// still to come.
bool LinkReceiver::is_possible_end(Path path, Sequence end) const {
  const bool is_bounded = path != Path::control && env_->parameters.credit_encoding == CreditEncoding::totals;
  const std::uint32_t capacity =
      path == Path::ring ? rail_->parameters.ring_slots : rail_->parameters.receive_credits;
  return end - freed(path) <= (is_bounded ? capacity : 1U << 24U);
}

void LinkReceiver::on_arrival_out_of_order(Path path, Sequence position) {
  if (!is_possible_end(path, position + 1)) return;
  ring_in_use_ = ring_in_use_ || path == Path::ring;
  // Where frames overtake each other, only a probe shows that one is missing. Lanes do, but control has one.
  if (!route_->reorders && (route_->lanes == 0 || path == Path::control)) write_off(path, position);
  positions_[index_of(path)].close(position);
}

void LinkReceiver::on_probe(const std::array<Sequence, path_count>& spent) {
  for (const Path path : {Path::queue, Path::ring, Path::control}) {
    const Sequence end = spent[index_of(path)];
    if (is_possible_end(path, end) && write_off(path, end)) env_->reach(State::written_off_by_probe);
  }
}

bool LinkReceiver::write_off(Path path, Sequence end) {
  const std::uint32_t holes = positions_[index_of(path)].close_before(end);
  if (holes == 0) return false;
  env_->counters.written_off += holes;
  // Only an ack frame has the control path's total. Marking it as one for credits keeps a data frame from
  // standing in for it.
  if (env_->parameters.reliability) reasons_ |= path == Path::control ? flag::ack | flag::credit : flag::ack;
  return true;
}

// Acks, credits and the ring

void LinkReceiver::offer_ring() {
  frames_until_offer_ = frames_between_offers;
  const RailParameters& parameters = rail_->parameters;
  if (ring_ == 0) {
    if (parameters.ring_slots == 0 || (!ring_counted_ && rail_->rings_made == parameters.ring_peers)) return;
    ring_ = rail_->device->make_ring(peer_);
    if (ring_ == 0) return;
    if (!std::exchange(ring_counted_, true)) ++rail_->rings_made;
    ++env_->counters.rings;
  }
  reasons_ |= flag::credit;
}

void LinkReceiver::on_marked(std::uint64_t bytes) {
  ++env_->counters.marked_frames;
  if (!env_->policies.congestion_control->heeds_marks()) return;
  marked_bytes_ += static_cast<Sequence>(bytes);
  // Only an ack frame has this total, so a data frame must not stand in for it.
  reasons_ |= flag::ack | flag::credit;
}

void LinkReceiver::pace_credits(Agenda::Entry& channel, bool misses_frames) {
  const CreditPacer::Totals totals{returnable(Path::queue), returnable(Path::ring)};
  if (!misses_frames && !pacer_->peer_has_more()) {
    if (pacer_->return_all(totals)) reasons_ |= flag::credit;
  } else if (pacer_->pace(totals, *route_, channel)) {
    // The credits of the next few turns share this ack frame.
    ack_deadline_ = std::min(ack_deadline_, env_->now + pacer_->burst_time(*route_));
  }
}

void LinkReceiver::schedule_new_acks() {
  const bool is_urgent = std::exchange(new_acks_, NewAcks::none) == NewAcks::urgent;
  const Time delay = env_->policies.ack_policy->ack_delay(facts(), unacked_frames_, is_urgent);
  if (pacer_ && pacer_->peer_has_more()) {
    // It leaves with the next credits, so that only their pace sets the sender's.
    ack_deadline_ = std::min(ack_deadline_, env_->now + rail_->parameters.ack_delay);
  } else if (delay <= Time()) {
    reasons_ |= flag::ack;
  } else {
    ack_deadline_ = std::min(ack_deadline_, env_->now + delay);
  }
}

void LinkReceiver::on_ack_deadline() {
  ack_deadline_ = never;
  reasons_ |= flag::ack;
}

void LinkReceiver::on_acks_sent(const Prefix& prefix, bool promptly) {
  const bool is_ack = prefix.type == FrameType::ack;
  const bool is_increment = env_->parameters.credit_encoding == CreditEncoding::increments;
  const bool grants = !is_ack || env_->parameters.credit_return == CreditReturn::alone_if_needed;
  // Acks and credits must not wait behind data. If they were piggybacked on a frame that may be slow, they
  // are still owed.
  if (grants && (promptly || is_increment)) {
    for (std::size_t path = 0; path < announced_.size(); ++path) {
      announced_[path] = prefix.freed[path] + (is_increment ? announced_[path] : 0);
    }
  }
  if (!promptly) return;
  // Only an ack frame carries selective acks, so a data frame is enough only when there is no gap.
  if (!is_ack && !prefix.has(flag::gapless)) return;
  unacked_frames_ = 0;
  ack_deadline_ = never;
  if (is_ack || reasons_ == flag::ack) reasons_ = 0;
}

void LinkReceiver::begin_get(const Frame& frame) {
  gets_.push_back({frame.prefix, frame.body<FragmentBody>(), freed(Path::queue), frame.damaged});
}

std::optional<LinkReceiver::Get> LinkReceiver::end_get(Sequence number) {
  const auto found =
      std::find_if(gets_.begin(), gets_.end(), [&](const Get& get) { return get.prefix.number == number; });
  if (found == gets_.end()) return std::nullopt;
  const Get get = *found;
  gets_.erase(found);
  return get;
}

bool LinkReceiver::is_getting(Sequence number) const {
  return std::any_of(gets_.begin(), gets_.end(), [&](const Get& get) { return get.prefix.number == number; });
}

void LinkReceiver::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(positions_, announced_, batch_, unacked_frames_, ring_in_use_ ? 0 : frames_until_offer_,
                  marked_bytes_, reasons_, new_acks_, is_to_spread_, ring_in_use_, ring_counted_,
                  ack_deadline_, ring_, pacer_, gets_.size());
  for (const Get& get : gets_)
    fingerprint.add(get.prefix.number, get.prefix.flags, get.prefix.data_crc, get.fragment.receive_handle,
                    get.fragment.offset, get.fragment.length, get.freed_before, get.damaged);
}

} // namespace twinrail::core
