// The two state machines of docs/protocol.md.

#include <doctest/doctest.h>

#include "core/channel/peer_liveness.hpp"
#include "core/link/link_health.hpp"

namespace twinrail::core {

TEST_CASE("a link's health follows its state diagram") {
  using enum LinkHealth::State;
  LinkHealth health;
  health.condemn();
  CHECK(health.state() == condemned);
  CHECK(health.take_down() == 0);
  CHECK(health.state() == down);
  health.condemn();
  CHECK(health.state() == down);
  health.on_rail_error();
  CHECK(health.state() == down_errored);
  health.forget_error();
  CHECK(health.state() == down);
  health.bring_up();
  health.on_rail_error();
  health.condemn();
  CHECK(health.state() == errored);
  CHECK(health.take_down() == 1);
  CHECK(health.state() == down_errored);
}

TEST_CASE("a timeout counts against a link only if the peer was heard elsewhere since the last probe") {
  LinkHealth health;
  health.on_peer_heard_elsewhere();
  CHECK_FALSE(health.on_timeout());
  CHECK_FALSE(health.on_timeout());
  health.on_peer_heard_elsewhere();
  CHECK(health.on_timeout());
  CHECK(health.missed_probes() == 1);
  health.on_worked({});
  CHECK(health.missed_probes() == 0);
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
