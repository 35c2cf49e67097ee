#pragma once

#include <limits>
#include <memory>
#include <string_view>

#include "core/policies/link_facts.hpp"

namespace twinrail::core {

struct CongestionState {
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  double window = unlimited; ///< In bytes. The core always allows one frame in flight.
  Time alarm_at = never;     ///< When `on_alarm` is to be called.
  bool is_paused = false;    ///< No data frame may leave.
  // For a policy that heeds marks:
  bool is_starting = true;    ///< It has seen neither a mark nor a loss.
  float marked_share = 1;     ///< Of the recent bytes.
  double bytes_until_cut = 0; ///< Of those that were in flight at the last cut, and have not been acked.

  bool is_limited() const { return window != unlimited; }
  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(window, alarm_at, is_paused, is_starting, marked_share, bytes_until_cut);
  }
};

/// Chooses how many bytes a link may have in flight, how large its fragments are, and how fast a receiver
/// returns credits. This class itself is the control called `none`.
class CongestionControl {
public:
  virtual ~CongestionControl() = default;

  /// Called when a link is made, or starts a new epoch.
  virtual void on_start(CongestionState& /*state*/, const LinkFacts& /*link*/) {}
  /// Called for the first loss among the frames that were sent since the last call, and so at most once in a
  /// round trip.
  virtual void on_loss(CongestionState& /*state*/, const LinkFacts& /*link*/) {}
  virtual void on_alarm(CongestionState& /*state*/, const LinkFacts& /*link*/) {}

  // These four are called only while the window is limited.
  virtual void on_sent(CongestionState& /*state*/, const LinkFacts& /*link*/, std::uint64_t /*bytes*/) {}
  /// It is called only if the endpoint has a user's policy.
  virtual void on_round_trip(CongestionState& /*state*/, const LinkFacts& /*link*/, Time /*sample*/) {}
  virtual void on_acked(CongestionState& /*state*/, const LinkFacts& /*link*/, std::uint64_t /*bytes*/) {}
  /// The largest payload for a fragment now.
  virtual std::uint32_t fragment_limit(const CongestionState& /*state*/, const LinkFacts& /*link*/) {
    return UINT32_MAX;
  }
  /// The least that `fragment_limit` can be. A fragment of this size is never recut.
  virtual std::uint32_t least_fragment_limit(const Route& /*route*/) const { return UINT32_MAX; }

  /// If so, a receiver reports each ECN mark at once.
  virtual bool heeds_marks() const { return false; }
  /// The peer reports that this many more bytes have arrived with a mark.
  virtual void on_marked(CongestionState& /*state*/, const LinkFacts& /*link*/, std::uint64_t /*bytes*/) {}

  /// If so, a receiver returns credits to the senders that have more to send one at a time, and in turns.
  virtual bool paces_credits() const { return false; }
  /// How long the next credit on that rail must wait after one for a frame of this size.
  virtual Time credit_spacing(const Route& /*route*/, std::uint64_t /*frame_size*/) const { return {}; }
};

/// One dropped packet loses its whole frame, so under congestion small fragments matter more than anything
/// else.
inline constexpr double fragments_in_window = 4;

inline constexpr std::array<std::string_view, 4> built_in_controls{"aimd", "none", "dctcp",
                                                                   "receiver_driven"};
/// The name is one of those.
std::unique_ptr<CongestionControl> make_congestion_control(std::string_view name);

} // namespace twinrail::core
