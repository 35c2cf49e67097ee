#pragma once

#include "core/link/credit_pacer.hpp"
#include "core/link/credits.hpp"
#include "core/position_set.hpp"

namespace twinrail::core {

/// The receiving half: the positions that are closed, the credits and acks that the peer is owed, and the
/// ring that it is offered.
class LinkReceiver {
public:
  /// A fragment whose bytes this end is still fetching.
  struct Get {
    Prefix prefix;
    FragmentBody fragment;
    Sequence freed_before = 0;
    bool damaged = false;
  };

  /// All that it knows while it `is_idle`.
  struct Record {
    std::array<Sequence, path_count> freed{};
    std::array<Sequence, 2> announced{};
    std::uint32_t frames_until_offer = 0;
    Sequence marked_bytes = 0;
  };

  /// The route must outlive it.
  LinkReceiver(Environment& env, LocalRail& rail, Rank peer, const Route& route);

  /// One with a ring never is, since rings are for the few peers that send most.
  bool is_idle() const;
  Record record() const;
  void restore(const Record& record);

  /// Whether a frame with this position has come before, or has been written off.
  bool is_closed(Path path, Sequence position) const { return positions(path).contains(position); }
  /// Frees the frame's buffer. On a path that keeps order, any earlier frame that is missing is written off.
  void on_arrival(Path path, Sequence position) {
    position == freed(path) ? on_next_arrival(path) : on_arrival_out_of_order(path, position);
  }
  void on_next_arrival(Path path) {
    positions_[index_of(path)].close(freed(path));
    if (path == Path::ring) ring_in_use_ = true;
  }
  /// Writes off every frame that was sent before the probe and has not come.
  void on_probe(const std::array<Sequence, path_count>& spent);

  void on_small_frame() {
    if (!ring_in_use_ && --frames_until_offer_ == 0) offer_ring();
  }

  [[gnu::noinline]] void on_marked(std::uint64_t bytes);
  /// A running total.
  Sequence marked_bytes() const { return marked_bytes_; }

  /// Null unless credits are paced.
  CreditPacer* pacer() const { return pacer_.get(); }
  /// Unless the peer has frames to resend or has said that it has more, it gets all its credits at once.
  [[gnu::noinline]] void pace_credits(Agenda::Entry& channel, bool misses_frames);

  void owe_ack(bool is_urgent) {
    ++unacked_frames_;
    new_acks_ |= is_urgent ? NewAcks::urgent : NewAcks::some;
  }
  /// Decides when the acks must leave that have become owed since the last call. A burst takes one decision.
  void schedule_acks() {
    if (new_acks_ != NewAcks::none) schedule_new_acks();
  }
  void owe_ack_frame(std::uint8_t reasons) { reasons_ |= reasons; }
  /// The next ack frame also goes on the other links, because this one may work in one direction only.
  void spread_next_ack() { is_to_spread_ = true; }
  bool take_spread() { return std::exchange(is_to_spread_, false); }
  std::uint32_t unacked_frames() const { return unacked_frames_; }
  Time ack_deadline() const { return ack_deadline_; }
  void on_ack_deadline();

  /// The flags of the ack frame that is due, or zero.
  std::uint8_t ack_frame_due() const {
    const bool credit_due = owed(Path::queue) >= batch_[0] || owed(Path::ring) >= batch_[1];
    const std::uint8_t reasons = reasons_ | (credit_due ? flag::credit : 0);
    return reasons != 0 && unacked_frames_ > 0 ? reasons | flag::ack : reasons;
  }
  /// A cheaper test, after an arrival on that path while credits are not paced.
  bool may_owe_ack_frame(Path path) const {
    return reasons_ != 0 || freed(path) - announced_[index_of(path)] >= batch_[index_of(path)];
  }
  Key ring_on_offer() const { return ring_in_use_ ? 0 : ring_; }

  /// The total to tell the peer.
  Sequence total(Path path) const { return pacer_ ? pacer_->returned(path) : returnable(path); }
  Sequence freed(Path path) const { return positions(path).first_open(); }
  /// It also counts the buffers beyond a hole, whose credits wait for the hole to be written off.
  Sequence buffers_freed(Path path) const { return positions(path).closed_total(); }
  /// The credit field of a frame that leaves now.
  Sequence grant(Path path) const {
    return env_->parameters.credit_encoding == CreditEncoding::totals ? total(path) : owed(path);
  }
  /// A frame with this prefix has been sent. Unless it goes `promptly`, it may wait behind data.
  void on_acks_sent(const Prefix& prefix, bool promptly);
  /// Asks the policy how many credits may be owed.
  void choose_batches();

  void begin_get(const Frame& frame);
  std::optional<Get> end_get(Sequence number);
  bool is_getting(Sequence number) const;
  bool is_getting() const { return !gets_.empty(); }

  /// Starts a new epoch. The rail keeps the ring's memory for this peer, so the ring still counts against
  /// `ring_peers`.
  void restart();

  void add_to(Fingerprint& fingerprint) const;

private:
  /// They are combined by OR, so `urgent` includes `some`.
  enum NewAcks : std::uint8_t { none = 0, some = 1, urgent = 3 };

  static constexpr std::size_t index_of(Path path) { return static_cast<std::size_t>(path); }
  LinkFacts facts() const { return {rail_->parameters, *route_, env_->now, peer_, rail_->index}; }
  const PositionSet& positions(Path path) const { return positions_[index_of(path)]; }
  /// It stops at a get that is still under way, because the peer takes any frame that is freed but not acked
  /// for lost.
  Sequence returnable(Path path) const {
    return path == Path::queue && !gets_.empty() ? gets_.front().freed_before : freed(path);
  }
  std::uint32_t owed(Path path) const { return total(path) - announced_[index_of(path)]; }
  bool is_possible_end(Path path, Sequence end) const;
  [[gnu::noinline]] void on_arrival_out_of_order(Path path, Sequence position);
  bool write_off(Path path, Sequence end);
  [[gnu::cold]] [[gnu::noinline]] void offer_ring();
  void schedule_new_acks();

  Environment* env_;
  LocalRail* rail_;
  const Route* route_;
  Rank peer_;
  std::array<PositionSet, path_count> positions_;
  std::array<Sequence, 2> announced_; ///< The totals that the peer has been told.
  std::array<std::uint32_t, 2> batch_{};
  std::uint32_t unacked_frames_ = 0;
  std::uint32_t frames_until_offer_;
  Sequence marked_bytes_ = 0;
  std::uint8_t reasons_ = 0;
  std::uint8_t new_acks_ = NewAcks::none;
  bool is_to_spread_ = false;
  bool ring_in_use_ = false;
  bool ring_counted_ = false;
  Time ack_deadline_ = never;
  Key ring_ = 0;
  std::vector<Get> gets_;
  std::unique_ptr<CreditPacer> pacer_;
};

} // namespace twinrail::core
