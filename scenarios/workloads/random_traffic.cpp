#include "scenarios/workloads/random_traffic.hpp"

#include <cmath>

namespace twinrail::scenarios {

using core::Rank;

RandomTraffic::RandomTraffic(const Pattern& pattern, std::uint64_t count, Rank ranks, double link_rate,
                             std::uint64_t seed)
    : pattern_(pattern), count_(count), seed_(seed),
      mean_gap_((pattern.sizes ? pattern.sizes->mean() : static_cast<double>(pattern.size)) /
                (pattern.load * link_rate)),
      incoming_(static_cast<std::size_t>(ranks)) {
  for (Rank sender = 0; sender < ranks; ++sender) {
    models::Random destinations = stream("destinations", sender);
    for (std::uint64_t sent = 0; sent < count; ++sent)
      ++incoming_[static_cast<std::size_t>(next_destination(destinations, sender))];
  }
}

Rank RandomTraffic::next_destination(models::Random& destinations, Rank sender) const {
  const auto other = static_cast<Rank>(destinations.below(incoming_.size() - 1));
  return other < sender ? other : other + 1;
}

Program RandomTraffic::program(Rank rank, Clock& clock) const {
  models::Random destinations = stream("destinations", rank);
  models::Random sizes = stream("sizes", rank);
  models::Random gaps = stream("gaps", rank);
  const auto after_gap = [&](core::Time from) {
    return std::min(from + core::from_seconds(-mean_gap_ * std::log1p(-gaps.fraction())), core::never / 2);
  };

  Receipts arrivals;
  const Operation receive{.verb = Verb::irecv,
                          .envelope = {core::any_source},
                          .size = pattern_.sizes ? pattern_.sizes->largest() : pattern_.size,
                          .receipts = &arrivals};
  std::uint64_t unposted = incoming_[static_cast<std::size_t>(rank)];
  std::uint64_t unsent = count_;
  std::uint32_t open = 0;
  for (core::Time next_send = after_gap(clock.now()); unsent + unposted + open > 0;) {
    for (; unposted > 0 && open < pattern_.window; --unposted, ++open) co_yield receive;
    co_yield wait_for_any(arrivals, unsent > 0 ? next_send : core::never);
    for (; !arrivals.statuses.empty(); --open) arrivals.take();

    for (const core::Time now = clock.now(); unsent > 0 && next_send <= now; --unsent) {
      const std::uint64_t size = pattern_.sizes ? pattern_.sizes->size_at(sizes.fraction()) : pattern_.size;
      co_yield {Verb::isend, {next_destination(destinations, rank)}, size};
      next_send = after_gap(next_send);
    }
  }
}

} // namespace twinrail::scenarios
