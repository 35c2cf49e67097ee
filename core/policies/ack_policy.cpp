#include "core/policies/ack_policy.hpp"

namespace twinrail::core {
namespace {

class DelayedAcks final : public AckPolicy {
public:
  Time ack_delay(const RailParameters& parameters, std::uint32_t unacked, bool is_urgent) const override {
    return is_urgent || unacked >= parameters.ack_batch ? Time() : parameters.ack_delay;
  }

  std::uint32_t credit_batch(const RailParameters& parameters, std::uint32_t capacity) const override {
    return parameters.credit_batch.value_or(capacity / 4);
  }
};

} // namespace

std::unique_ptr<AckPolicy> make_default_ack_policy() { return std::make_unique<DelayedAcks>(); }

} // namespace twinrail::core
