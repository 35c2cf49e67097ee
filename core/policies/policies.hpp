#pragma once

#include "core/policies/ack_policy.hpp"
#include "core/policies/congestion_control.hpp"
#include "core/policies/policy_guard.hpp"
#include "core/policies/retransmit_timer.hpp"
#include "core/policies/scheduler.hpp"

namespace twinrail::core {

/// All the choices that an endpoint leaves to policies.
struct Policies {
  std::unique_ptr<Scheduler> scheduler = std::make_unique<WeightedScheduler>();
  std::unique_ptr<RetransmitTimer> retransmit_timer = std::make_unique<RetransmitTimer>();
  std::unique_ptr<AckPolicy> ack_policy = std::make_unique<AckPolicy>();
  std::unique_ptr<CongestionControl> congestion_control = make_congestion_control("aimd");
  /// Of those above that are a user's.
  std::vector<const PolicyGuard*> guards;
};

} // namespace twinrail::core
