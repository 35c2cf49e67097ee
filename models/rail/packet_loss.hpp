#pragma once

#include <deque>
#include <map>

#include "models/engine/random.hpp"
#include "models/rail/sim_fabric.hpp"

namespace twinrail::models {

/// One connection's lost packets, and the transport's own recovery from them. Nothing is lost for good: a
/// frame arrives late, and so does all that follows it on its lane.
class PacketLoss {
public:
  /// The path is the connection's own, whose latency changes with its route.
  PacketLoss(SimFabric& fabric, const NetworkPath& path, Random random)
      : fabric_(fabric), path_(path), random_(random) {}

  /// The frame's last byte is on the wire at `sent_at`.
  void carry(SimFrame& sim_frame, Time sent_at);

private:
  struct Transit {
    SimFrame* sim_frame = nullptr;
    Time arrives_at{};
    // While a loss has not been noticed:
    std::uint64_t packets_since = 0;
    Time once_noticed{}; ///< From the first resend until arrival.
  };

  void count_packets(std::uint64_t packets, Time sent_at);
  void expect(Transit& transit, Time arrival);
  void release_due();

  SimFabric& fabric_;
  const NetworkPath& path_;
  Random random_;
  std::map<core::Lane, std::deque<Transit>> lanes_;
  std::vector<Transit*> unnoticed_;
};

} // namespace twinrail::models
