// The two state machines of docs/protocol.md.

#include <doctest/doctest.h>

#include "core/channel/peer_liveness.hpp"
#include "core/link/link_health.hpp"

namespace twinrail::core {

TEST_CASE("a link's health follows its state diagram") {
  LinkHealth health;
  health.fail();
  CHECK(health.is_failing());
  CHECK(health.take_down() == 0);
  health.fail();
  CHECK(health.is_down());
  health.bring_up();
  CHECK(health.is_up());
  // It has delivered nothing since, so this outage counts as a repeat.
  CHECK(health.take_down() == 1);
  health.on_frame_acked({});
  CHECK(health.take_down() == 0);
}

TEST_CASE("a timeout counts against a link only if the peer was heard elsewhere since the last probe") {
  LinkHealth health;
  health.on_peer_heard_elsewhere();
  CHECK_FALSE(health.on_timeout(Time(1)));
  CHECK_FALSE(health.on_timeout(Time(2)));
  health.on_peer_heard_elsewhere();
  CHECK(health.on_timeout(Time(3)));
  CHECK(health.missed_asks() == 1);
  CHECK(health.silent_since() == Time(1));
  health.on_worked({});
  CHECK(health.missed_asks() == 0);
}

TEST_CASE("a peer is dead after 16 silent checks, of which those while it is busy do not count") {
  using enum PeerLiveness::Verdict;
  PeerLiveness liveness;
  const auto check = [&](bool is_heard, bool is_busy) {
    liveness.watch_until({});
    if (is_heard) liveness.on_heard();
    return liveness.check(true, [&] { return is_busy; });
  };
  for (int i = 0; i < 15; ++i) CHECK(check(false, false) == silent);
  CHECK(check(true, false) == alive);
  for (int i = 0; i < 15; ++i) CHECK(check(false, false) == silent);
  CHECK(check(false, true) == busy);
  CHECK(check(false, false) == dead);
}

} // namespace twinrail::core
