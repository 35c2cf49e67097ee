#pragma once

#include "models/rail/sim_fabric.hpp"

namespace twinrail::models {

/// Charges a rank's clock for the work that one of its rails takes.
class Processor {
public:
  using Load = SimFrame::Load;

  Processor(const SimFabric& fabric, SimHost& host) : fabric_(fabric), host_(host) {}

  /// Returns when the frame may leave.
  Time send(const Load& load, core::Bytes header = {}) {
    return fabric_.has_host_costs ? spend_on_sending(load, header) : host_.clock;
  }
  void receive(const Load& load) {
    if (fabric_.has_host_costs) spend_on_receiving(load);
  }
  /// The adapter serves a get, with no turn of this rank's.
  void serve_get(const Load& load);
  void checksum(std::uint64_t bytes);
  void poll_rings(std::uint32_t rings) { host_.clock += fabric_.model.ring_poll.value_or(Time()) * rings; }
  void register_memory(std::uint64_t bytes);

  /// An upper bound on what both ends spend on one frame.
  Time longest_frame() const;

private:
  [[gnu::noinline]] Time spend_on_sending(const Load& load, core::Bytes header);
  [[gnu::noinline]] void spend_on_receiving(const Load& load);
  void spend_at_either_end(const Load& load);
  Time overhead_for(const Load& load, Time usual, std::optional<Time> of_ring) const;

  const SimFabric& fabric_;
  SimHost& host_;
  Time next_departure_{};
  Time sized_gap_ends_{}; ///< Ack frames do not wait for it.
  std::uint64_t largest_registered_ = 0;
};

} // namespace twinrail::models
