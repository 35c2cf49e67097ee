#pragma once

#include "core/link/credits.hpp"
#include "core/resources/environment.hpp"

namespace twinrail::core {

/// The receiving half: the credits and acks that the peer is owed, and the ring that it is offered.
class LinkReceiver {
public:
  /// A fragment whose bytes this end is still fetching.
  struct Get {
    Prefix prefix;
    FragmentBody fragment;
    Sequence freed_before = 0;
    bool damaged = false;
  };

  LinkReceiver(Environment& env, LocalRail& rail, Rank peer);

  void on_freed(Path path) {
    ++ledgers_[static_cast<std::size_t>(path)].freed;
    ring_in_use_ = ring_in_use_ || path == Path::ring;
  }
  void on_small_frame() {
    if (!ring_in_use_ && --frames_until_offer_ == 0) offer_ring();
  }

  void owe_ack(bool urgent);
  void owe_ack_frame(std::uint8_t reasons) { reasons_ |= reasons; }
  Time ack_deadline() const { return ack_deadline_; }
  void on_ack_deadline();

  /// The flags of the ack frame that is due, or zero.
  std::uint8_t ack_frame_due() const {
    const bool credit_due = owed(Path::queue) >= batch_[0] || owed(Path::ring) >= batch_[1];
    const std::uint8_t reasons = reasons_ | (credit_due ? flag::credit : 0);
    return reasons != 0 && unacked_frames_ > 0 ? reasons | flag::ack : reasons;
  }
  Key ring_on_offer() const { return ring_in_use_ ? 0 : ring_; }

  /// The total to tell the peer. It stops at a get that is still under way, because the peer takes any frame
  /// that is freed but not acked for lost.
  Sequence total(Path path) const {
    if (path == Path::queue && !gets_.empty()) return gets_.front().freed_before;
    return freed(path);
  }
  Sequence freed(Path path) const { return ledgers_[static_cast<std::size_t>(path)].freed; }
  /// The credit field of a frame that leaves now.
  Sequence grant(Path path) const {
    return env_->parameters.credit_encoding == CreditEncoding::totals ? total(path) : owed(path);
  }
  /// A frame with this prefix has been sent. Unless it goes `promptly`, it may wait behind data.
  void on_acks_sent(const Prefix& prefix, bool promptly);

  void begin_get(const Frame& frame);
  std::optional<Get> end_get(Sequence number);
  bool is_getting(Sequence number) const;
  bool is_getting() const { return !gets_.empty(); }

  /// Starts a new epoch. The rail keeps the ring's memory for this peer, so the ring still counts against
  /// `ring_peers`.
  void restart();

private:
  std::uint32_t owed(Path path) const {
    return total(path) - ledgers_[static_cast<std::size_t>(path)].announced;
  }
  [[gnu::cold]] void offer_ring();

  Environment* env_;
  LocalRail* rail_;
  Rank peer_;
  std::array<CreditLedger, 2> ledgers_;
  std::array<std::uint32_t, 2> batch_;
  std::uint32_t unacked_frames_ = 0;
  std::uint32_t frames_until_offer_;
  std::uint8_t reasons_ = 0;
  bool ring_in_use_ = false;
  bool ring_counted_ = false;
  Time ack_deadline_ = never;
  Key ring_ = 0;
  std::vector<Get> gets_;
};

} // namespace twinrail::core
