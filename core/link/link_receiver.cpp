#include "core/link/link_receiver.hpp"

namespace twinrail::core {
namespace {

// An offer is not acked. It is repeated this often until the first write shows that it arrived.
constexpr std::uint32_t frames_between_offers = 16;

std::uint32_t credit_batch(std::uint32_t capacity, const RailParameters& parameters) {
  return std::max(1U, std::min(capacity, parameters.credit_batch.value_or(capacity / 4)));
}

} // namespace

LinkReceiver::LinkReceiver(Environment& env, LocalRail& rail, Rank peer)
    : env_(&env), rail_(&rail),
      peer_(peer), batch_{credit_batch(rail.parameters.receive_credits, rail.parameters),
                          credit_batch(rail.parameters.ring_slots, rail.parameters)},
      frames_until_offer_(std::max(1U, rail.parameters.ring_threshold)) {
  ledgers_.fill({env.parameters.first_sequence, env.parameters.first_sequence});
  if (env.parameters.credit_return == CreditReturn::piggyback_only) batch_.fill(UINT32_MAX);
}

void LinkReceiver::restart() {
  const bool ring_counted = ring_counted_;
  *this = LinkReceiver(*env_, *rail_, peer_);
  ring_counted_ = ring_counted;
}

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

void LinkReceiver::owe_ack(bool urgent) {
  if (++unacked_frames_ >= rail_->parameters.ack_batch || urgent) {
    reasons_ |= flag::ack;
  } else if (ack_deadline_ == never) {
    ack_deadline_ = env_->now + rail_->parameters.ack_delay;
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
    for (std::size_t path = 0; path < ledgers_.size(); ++path) {
      ledgers_[path].announced = prefix.freed[path] + (is_increment ? ledgers_[path].announced : 0);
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

} // namespace twinrail::core
