#pragma once

#include <limits>
#include <memory>

#include "core/policies/link_facts.hpp"

namespace twinrail::core {

struct CongestionState {
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  double window = unlimited; ///< In bytes. The core always allows one frame in flight.

  bool is_limited() const { return window != unlimited; }
};

/// Chooses how many bytes a link may have in flight, and how large its fragments are.
class CongestionControl {
public:
  virtual ~CongestionControl() = default;

  /// Called for the first loss among the frames that were sent since the last call, and so at most once in a
  /// round trip.
  virtual void on_loss(CongestionState& state, const LinkFacts& link) const = 0;
  /// Called only while the window is limited.
  virtual void on_acked(CongestionState& state, const LinkFacts& link, std::uint64_t bytes) const = 0;
  /// The largest payload for a fragment now.
  virtual std::uint32_t fragment_limit(const CongestionState& state, const LinkFacts& link) const = 0;
  /// The least that `fragment_limit` can be. A fragment of this size is never recut.
  virtual std::uint32_t least_fragment_limit(const LinkFacts& link) const = 0;
};

std::unique_ptr<CongestionControl> make_congestion_control(CongestionControlKind kind);

} // namespace twinrail::core
