#pragma once

#include <deque>
#include <unordered_map>

#include "models/faults/fault.hpp"
#include "models/network/routes.hpp"

namespace twinrail::models {

/// Takes a simulation's links down or slows them, and tells the routes when the switches would know.
class LinkFaults {
public:
  explicit LinkFaults(EventQueue& events) : events_(events) {}

  /// Arranges for a `link_down` or `link_slow` on one rail. Returns when it will last have changed anything.
  Time schedule(const Fault& fault, Routes& routes, Time common_start, Time reroute_after);
  /// From now on. Where several faults slow a link, the worst one counts.
  void slow(Routes& routes, Links links, Time until, double factor);

  bool has_fired(const Fault& fault) const;
  /// The most that the link has been slowed.
  double worst_slowdown(const NetworkLink& link) const;

private:
  struct Strike {
    LinkFaults& owner;
    const Fault& fault;
    Routes& routes;
    std::vector<NetworkLink*> links;
    Time until;
    bool has_begun = false;

    void begin();
    void reroute();
    void restore();
  };

  struct SlowLink {
    const EventQueue& events;
    Network& network;
    NetworkLink& link;
    SlowSpells spells;
    double worst = 1;

    void update();
  };

  EventQueue& events_;
  std::deque<Strike> strikes_;
  std::unordered_map<const NetworkLink*, SlowLink> slow_links_;
};

} // namespace twinrail::models
