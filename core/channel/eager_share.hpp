#pragma once

#include "core/resources/environment.hpp"

namespace twinrail::core {

/// Keeps one peer within its share of `unexpected_limit`, in both directions.
///
/// With few peers, the limit is divided equally. With many, an equal share would be too small for a stream.
/// Then only half of the limit is divided, and a peer that sends is given more from the other half.
class EagerShare {
public:
  /// Enough for a window of the largest eager messages.
  static constexpr std::uint32_t ample = 4U << 20U;

  static std::uint32_t initial_share(const Environment& env) {
    // A larger share would make the 32-bit running totals ambiguous.
    constexpr std::uint64_t largest = std::uint64_t{1} << 30U;
    const std::uint64_t equal = env.parameters.unexpected_limit / peers(env);
    return static_cast<std::uint32_t>(equal >= ample || peers(env) == 1 ? std::min(equal, largest)
                                                                        : equal / 2);
  }
  static std::uint64_t initial_reserve(const Environment& env) {
    const std::uint32_t share = initial_share(env);
    return share < ample ? env.parameters.unexpected_limit - share * peers(env) : 0;
  }

  explicit EagerShare(const Environment& env)
      : initial_(initial_share(env)), spent_(env.parameters.first_sequence), received_grant_(spent_),
        share_(initial_), granted_(spent_), announced_(spent_) {
    on_announced(env);
  }

  // As the sender.

  std::uint32_t available() const { return initial_ + received_grant_ - spent_; }
  void spend(std::uint32_t bytes) { spent_ += bytes; }
  void take_grant(Sequence total) {
    if (precedes(received_grant_, total)) received_grant_ = total;
  }

  // As the receiver.

  /// The peer has sent this many bytes in a first frame, or wanted to. Its share grows by as much, as in
  /// TCP's slow start.
  void on_demand(Environment& env, std::uint64_t bytes) {
    if (env.eager_reserve == 0 || share_ >= ample) return;
    const auto more =
        static_cast<std::uint32_t>(std::min({bytes, env.eager_reserve, std::uint64_t{ample - share_}}));
    env.eager_reserve -= more;
    share_ += more;
    granted_ += more;
  }
  void release(std::uint64_t bytes) { granted_ += static_cast<Sequence>(bytes); }

  bool has_share() const { return share_ > 0; }
  /// The running total of the bytes that the peer may send beyond its initial share.
  Sequence granted() const { return granted_; }
  bool is_grant_due() const { return granted_ - announced_ >= batch_; }
  void on_announced(const Environment& env) {
    announced_ = granted_;
    // If the share holds the largest eager message, the peer is told before it could lack room for one.
    const std::uint32_t largest = env.least_eager_limit;
    batch_ = std::max(1U, std::min(share_ / 2, share_ > largest ? share_ - largest : share_));
  }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(spent_, received_grant_, share_, granted_, announced_, batch_);
  }

private:
  static std::uint64_t peers(const Environment& env) {
    return static_cast<std::uint64_t>(std::max(1, env.ranks - 1));
  }

  std::uint32_t initial_;
  Sequence spent_;
  Sequence received_grant_;

  std::uint32_t share_;
  Sequence granted_;
  Sequence announced_;
  std::uint32_t batch_ = 0;
};

} // namespace twinrail::core
