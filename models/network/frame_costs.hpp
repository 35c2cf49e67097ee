#pragma once

#include <optional>
#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

/// A time by size in bytes, linear between its points. With none it is zero.
struct Curve {
  struct Point {
    std::uint64_t size = 0;
    core::Time time{};
  };

  std::vector<Point> points; ///< By rising size.

  /// Past either end the nearest segment goes on, but it neither falls nor rises faster than the size.
  core::Time at(std::uint64_t size) const;
};

struct FrameTimes {
  core::Time delay{};
  core::Time gap{};
  core::Time processor{};

  FrameTimes operator+(const FrameTimes& more) const {
    return {delay + more.delay, gap + more.gap, processor + more.processor};
  }
  core::Time total() const { return delay + gap + processor; }
};

/// What a frame costs beyond the links' latency and bandwidth.
struct FrameCosts {
  Curve delay; ///< Is added to its way.
  Curve gap;   ///< Passes before its rank's next frame may leave.
  /// Occupies each end. It overlaps the transfer, so it bounds the rate and adds nothing to a lone frame.
  Curve processor;

  bool empty() const { return delay.points.empty() && gap.points.empty() && processor.points.empty(); }
  FrameTimes at(std::uint64_t size) const { return {delay.at(size), gap.at(size), processor.at(size)}; }
};

/// How a frame's bytes reach the peer.
enum class Carriage : std::uint8_t { queue, ring, direct };

struct SizedCosts {
  FrameCosts copied; ///< By the bytes that travel in the frame.
  FrameCosts direct; ///< By the bytes of a get or put.
  FrameCosts ring;   ///< If it is not empty, it replaces `copied` for a frame that is written to a ring.
  // These two are added while checksums are on.
  FrameCosts copied_checksum;
  FrameCosts direct_checksum;

  bool empty() const {
    return copied.empty() && direct.empty() && ring.empty() && copied_checksum.empty() &&
           direct_checksum.empty();
  }
  FrameTimes at(Carriage carriage, std::uint64_t size, bool has_checksum) const;
};

/// The time that a rank's processor spends on frames.
struct HostCosts {
  core::Time send_overhead{};
  core::Time receive_overhead{};
  core::Time gap{}; ///< The least time between two frames from one rank.
  std::optional<double> copy_bandwidth;
  // These two replace the overheads for a frame that is written to a ring.
  std::optional<core::Time> ring_send_overhead;
  std::optional<core::Time> ring_receive_overhead;
  std::optional<core::Time> ack_overhead; ///< Replaces them for an ack frame.
  std::optional<core::Time> ring_poll;
  std::optional<core::Time> reliability_overhead;
  std::optional<double> checksum_bandwidth;
  std::optional<core::Time> registration_overhead;
  std::optional<double> registration_bandwidth;
  bool registers_every_time = false;
  std::optional<core::Time> connect_time;
  SizedCosts costs; ///< On top of those.

  bool frames_are_free() const {
    return send_overhead + receive_overhead + gap == core::Time() && !copy_bandwidth && !ring_send_overhead &&
           !ring_receive_overhead && !ack_overhead && !reliability_overhead && !checksum_bandwidth &&
           costs.empty();
  }
};

} // namespace twinrail::models
