#include "models/faults/link_faults.hpp"

#include <utility>

namespace twinrail::models {

Time LinkFaults::schedule(const Fault& fault, Routes& routes, Time common_start, Time reroute_after) {
  const Time begins = common_start + *fault.at;
  Strike& strike = strikes_.emplace_back(Strike{*this, fault, routes, routes.select(fault.link_selector()),
                                                fault.lasts ? begins + *fault.lasts : core::never});
  if (strike.links.empty()) {
    strikes_.pop_back();
    return {};
  }
  events_.schedule<&Strike::begin>(begins, strike);
  if (fault.action == FaultAction::link_slow) return {};
  if (reroute_after >= strike.until - begins) return fault.lasts ? strike.until : begins;
  events_.schedule<&Strike::reroute>(begins + reroute_after, strike);
  if (!fault.lasts) return begins + reroute_after;
  events_.schedule<&Strike::restore>(strike.until, strike);
  return strike.until;
}

bool LinkFaults::has_fired(const Fault& fault) const {
  return std::ranges::any_of(
      strikes_, [&](const Strike& strike) { return &strike.fault == &fault && strike.has_begun; });
}

void LinkFaults::Strike::begin() {
  has_begun = routes.has_faults = true;
  if (fault.action == FaultAction::link_slow) return owner.slow(routes, links, until, fault.slowdown());
  for (NetworkLink* link : links) {
    link->down_until = std::max(link->down_until, until);
    routes.network().on_link_down(*link);
  }
}

void LinkFaults::Strike::reroute() {
  for (NetworkLink* link : links) ++link->known_outages;
  routes.on_outage_changed();
}

void LinkFaults::Strike::restore() {
  for (NetworkLink* link : links) --link->known_outages;
  routes.on_outage_changed();
}

void LinkFaults::slow(Routes& routes, Links links, Time until, double factor) {
  routes.has_faults = true;
  for (NetworkLink* link : links) {
    SlowLink& slowed =
        slow_links_.try_emplace(link, SlowLink{events_, routes.network(), *link}).first->second;
    link->slow_spells = &slowed.spells;
    slowed.spells.add(events_.now(), until, factor);
    slowed.update();
    if (until != core::never) events_.schedule<&SlowLink::update>(std::max(until, events_.now()), slowed);
  }
}

void LinkFaults::SlowLink::update() {
  const double factor = spells.factor(events.now());
  worst = std::max(worst, factor);
  if (std::exchange(link.slowdown, factor) != factor) network.on_speed_changed(link);
}

double LinkFaults::worst_slowdown(const NetworkLink& link) const {
  const auto slowed = slow_links_.find(&link);
  return slowed != slow_links_.end() ? slowed->second.worst : 1;
}

} // namespace twinrail::models
