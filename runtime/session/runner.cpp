#include "runtime/session/runner.hpp"

namespace twinrail::runtime {

void Runner::begin_poll() {
  const scenarios::Scenario& scenario = session_.scenario();
  if (scenario.backend != scenarios::Backend::sim) return begin_turn();

  const core::Time now = session_.clock().now();
  if (std::exchange(progress_at_last_poll_, session_.progress_count()) != session_.progress_count())
    vain_polls_ = 0;
  if (vain_polls_++ == 0) vain_since_ = now;
  core::Time cost = scenario.poll_cost.value_or(scenarios::usual_poll_cost);
  // At that cost, a deadlock of polling ranks would take hours to reach the stall timeout. News still ends a
  // longer poll on time.
  constexpr std::uint64_t most_exact_polls = 100'000;
  constexpr int polls_in_idle_time = 1000;
  if (vain_polls_ > most_exact_polls) {
    polled_coarsely_ = true;
    cost = std::max(cost, (now - vain_since_) / polls_in_idle_time);
  }
  begin_waiting_unexcused(now + cost);
}

} // namespace twinrail::runtime
