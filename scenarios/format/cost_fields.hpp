#pragma once

// The keys that a rail and a profile have in common.

#include "models/network/frame_costs.hpp"
#include "scenarios/format/codec.hpp"

namespace twinrail::scenarios {

Codec<models::SizedCosts> costs_codec();

template <class Owner> Table<Owner>& add_host_cost_keys(Table<Owner>& table) {
  using models::HostCosts;
  const auto time = optional(duration());
  const auto speed = optional(rate());
  return table.add("send_overhead", &HostCosts::send_overhead, duration(), "Processor time to send a frame")
      .add("receive_overhead", &HostCosts::receive_overhead, duration(), "Processor time to receive a frame")
      .add("gap", &HostCosts::gap, duration(), "Least time between two frames from one rank")
      .add("copy_bandwidth", &HostCosts::copy_bandwidth, speed,
           "Speed at which each end copies the bytes that travel in a frame; free by default")
      .add("ring_send_overhead", &HostCosts::ring_send_overhead, time,
           "In place of send_overhead, for a frame that is written to a ring")
      .add("ring_receive_overhead", &HostCosts::ring_receive_overhead, time,
           "In place of receive_overhead, for a frame that comes from a ring")
      .add("ack_overhead", &HostCosts::ack_overhead, time,
           "In place of either overhead, for a frame that has only acks or credits")
      .add("ring_poll", &HostCosts::ring_poll, time,
           "Processor time to look at one ring; a rank looks at all of its own whenever frames have arrived")
      .add("reliability_overhead", &HostCosts::reliability_overhead, time,
           "Processor time at each end for a frame that is acked")
      .add("checksum_bandwidth", &HostCosts::checksum_bandwidth, speed,
           "Speed at which each end computes checksums; free by default")
      .add("registration_overhead", &HostCosts::registration_overhead, time,
           "Processor time to register a buffer for gets or puts")
      .add("registration_bandwidth", &HostCosts::registration_bandwidth, speed,
           "Speed at which its bytes are registered; free by default")
      .add("registers_every_time", &HostCosts::registers_every_time, flag(),
           "Register each message's buffer, and not only one that is larger than all before")
      .add("connect_time", &HostCosts::connect_time, time,
           "Passes before the first frame between two ranks can leave")
      .add("costs", &HostCosts::costs, costs_codec(),
           "More host costs, piecewise by size, as a profile has them");
}

inline const Table<models::HostCosts>& host_cost_table() {
  static const Table<models::HostCosts> table = [] {
    Table<models::HostCosts> keys;
    return add_host_cost_keys(keys);
  }();
  return table;
}

} // namespace twinrail::scenarios
