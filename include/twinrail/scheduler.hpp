#pragma once

#include <functional>
#include <memory>
#include <span>

#include "twinrail/types.hpp"

namespace twinrail {

/// One rail that could carry the next fragment to a peer.
struct RailOption {
  std::uint8_t rail = 0;           ///< Its position in the scenario.
  double bandwidth = 0;            ///< As declared, in bytes per second.
  std::uint32_t fragment_size = 0; ///< How large the fragment would be on this rail.
  /// Given to this rail since the set of usable rails last changed.
  std::uint64_t assigned_bytes = 0;
  std::uint64_t assigned_fragments = 0;
  std::uint64_t bytes_in_flight = 0;
  double measured_rate = 0; ///< From recent acks; the declared bandwidth until there are some.
  Seconds latency{};        ///< As declared, one way.
  Seconds round_trip{};     ///< Smoothed. It is zero before the first sample.

  // These are the same in all options.
  Seconds now{}; ///< Only differences mean anything.
  std::uint64_t message_size = 0;
  std::uint64_t bytes_left = 0; ///< Of the message, with this fragment.
};

/// Chooses the rail for each fragment of a large message. Each rank has its own. If it reads no clock and
/// draws on no outside randomness, simulations repeat and traces replay.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Returns an index into `options`, which has at least two. If that rail has no room the fragment
  /// waits and the question is asked again, so choosing is not sending.
  virtual std::size_t choose(Rank peer, std::span<const RailOption> options) = 0;
};

using SchedulerFactory = std::function<std::unique_ptr<Scheduler>()>;

} // namespace twinrail
