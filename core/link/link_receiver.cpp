#include "core/link/link.hpp"

namespace twinrail::core {
namespace {

// An offer is not acked. It is repeated this often until the first write shows that it arrived.
constexpr std::uint32_t frames_between_offers = 16;

std::uint32_t credit_batch(std::uint32_t capacity, const RailParameters& parameters) {
  return std::max(1U, std::min(capacity, parameters.credit_batch.value_or(capacity / 4)));
}

} // namespace

LinkReceiver::LinkReceiver(Environment& env, Port& port, Rank peer)
    : env_(&env), port_(&port),
      peer_(peer), batch_{credit_batch(port.parameters.receive_credits, port.parameters),
                          credit_batch(port.parameters.ring_slots, port.parameters)},
      frames_until_offer_(std::max(1U, port.parameters.ring_threshold)) {
  ledgers_.fill({env.parameters.first_sequence, env.parameters.first_sequence});
  if (env.parameters.credit_return == CreditReturn::piggyback_only) batch_.fill(UINT32_MAX);
}

void LinkReceiver::restart() {
  const bool ring_counted = ring_counted_;
  *this = LinkReceiver(*env_, *port_, peer_);
  ring_counted_ = ring_counted;
}

void LinkReceiver::offer_ring() {
  frames_until_offer_ = frames_between_offers;
  const RailParameters& parameters = port_->parameters;
  if (ring_ == 0) {
    if (parameters.ring_slots == 0 || (!ring_counted_ && port_->rings_made == parameters.ring_peers)) return;
    ring_ = port_->rail->make_ring(peer_);
    if (ring_ == 0) return;
    if (!std::exchange(ring_counted_, true)) ++port_->rings_made;
    ++env_->counters.rings;
  }
  reasons_ |= flag::credit;
}

void LinkReceiver::owe_ack(bool urgent) {
  if (++unreported_ >= port_->parameters.ack_batch || urgent) {
    reasons_ |= flag::ack;
  } else if (ack_deadline_ == never) {
    ack_deadline_ = env_->now + port_->parameters.ack_delay;
  }
}

void LinkReceiver::on_ack_deadline() {
  ack_deadline_ = never;
  reasons_ |= flag::ack;
}

void LinkReceiver::on_told(const Prefix& prefix, bool promptly) {
  const bool is_report = prefix.type == FrameType::report;
  const bool is_increment = env_->parameters.credit_encoding == CreditEncoding::increments;
  const bool grants = !is_report || env_->parameters.credit_return == CreditReturn::alone_if_needed;
  // Acks and totals must not wait behind data, so after a ride that may be slow they are still owed.
  if (grants && (promptly || is_increment)) {
    for (std::size_t path = 0; path < ledgers_.size(); ++path) {
      ledgers_[path].announced = prefix.freed[path] + (is_increment ? ledgers_[path].announced : 0);
    }
  }
  if (!promptly) return;
  // Only a report carries masks, so other frames settle the acks just when there is no gap.
  if (!is_report && !prefix.has(flag::gapless)) return;
  unreported_ = 0;
  ack_deadline_ = never;
  if (is_report || reasons_ == flag::ack) reasons_ = 0;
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
