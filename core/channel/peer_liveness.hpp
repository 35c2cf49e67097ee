#pragma once

#include "core/fingerprint.hpp"
#include "core/parameters.hpp"

namespace twinrail::core {

/// Decides when a silent peer is dead. docs/protocol.md has the state diagram.
///
/// `peer_timeout` is counted in checks and not in time, so a rank that comes back from a long computation
/// does not blame its peers for the silence.
class PeerLiveness {
public:
  enum class Verdict : std::uint8_t {
    alive,  ///< It was heard, or nothing waits for it.
    busy,   ///< A rail can tell that it is alive and not polling.
    silent, ///< It should be asked.
    dead,
  };

  static constexpr std::uint32_t checks_per_timeout = 16;
  /// It is also the longest that any timer backs off to.
  static Time check_interval(const Parameters& parameters) {
    return std::max(parameters.peer_timeout / checks_per_timeout, Time(1));
  }

  bool is_dead() const { return is_dead_; }
  void declare_dead() { is_dead_ = true; }
  void on_heard() { was_heard_ = true; }

  bool is_watching() const { return check_at_ != never; }
  Time check_at() const { return check_at_; }
  void watch_until(Time time) {
    was_heard_ = false;
    check_at_ = time;
  }

  /// Ends the watch. `is_busy` is called only if the answer matters.
  Verdict check(bool is_needed, auto is_busy) {
    check_at_ = never;
    if (was_heard_ || !is_needed) {
      silent_checks_ = 0;
      return Verdict::alive;
    }
    if (is_busy()) return Verdict::busy;
    return ++silent_checks_ < checks_per_timeout ? Verdict::silent : Verdict::dead;
  }

  /// Without its checks, since a search ends long before the first.
  void add_to(Fingerprint& fingerprint) const { fingerprint.add(is_watching(), is_dead_); }

private:
  Time check_at_ = never;
  std::uint32_t silent_checks_ = 0;
  bool was_heard_ = false;
  bool is_dead_ = false;
};

} // namespace twinrail::core
