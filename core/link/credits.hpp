#pragma once

// Credits are running totals of buffers used and freed, so a lost, repeated or late grant does no harm.

#include "core/fingerprint.hpp"
#include "core/parameters.hpp"
#include "core/wire.hpp"

namespace twinrail::core {

/// The sender's side: how much of the peer's space it may still fill.
class CreditBalance {
public:
  CreditBalance() = default;
  CreditBalance(std::uint32_t capacity, Sequence first)
      : capacity_(capacity), spent_(first), returned_(first) {}

  std::uint32_t capacity() const { return capacity_; }
  std::uint32_t available() const { return capacity_ - (spent_ - returned_); }
  Sequence spent() const { return spent_; }
  Sequence returned() const { return returned_; }

  void spend(std::uint32_t amount = 1) { spent_ += amount; }

  /// Whether the total was news. One that is old, or more than was spent, is ignored.
  bool take_total(Sequence total) {
    if (total == returned_ || total - returned_ > spent_ - returned_) return false;
    returned_ = total;
    return true;
  }

  void take_increment(std::uint32_t amount) { returned_ += amount; }

  void add_to(Fingerprint& fingerprint) const { fingerprint.add(capacity_, spent_, returned_); }

private:
  std::uint32_t capacity_ = 0;
  Sequence spent_ = 0;
  Sequence returned_ = 0;
};

inline void take_grant(CreditBalance& balance, FrameType carrier, Sequence grant,
                       const Parameters& parameters) {
  if (carrier == FrameType::ack && parameters.credit_return == CreditReturn::piggyback_only) return;
  if (parameters.credit_encoding == CreditEncoding::totals) [[likely]] {
    balance.take_total(grant);
  } else {
    balance.take_increment(grant);
  }
}

} // namespace twinrail::core
