#pragma once

#include <deque>
#include <map>

#include "models/engine/random.hpp"
#include "models/rail/sim_fabric.hpp"
#include "models/rail/transport_window.hpp"

namespace twinrail::models {

/// One connection's lost packets, and the transport's own recovery from them. Nothing is lost for good: a
/// frame arrives late, and so does all that follows it on its lane.
class PacketLoss {
public:
  /// The path is the connection's own, whose latency changes with its route.
  PacketLoss(SimFabric& fabric, const NetworkPath& path, Random random);

  /// The frame's last byte is on the wire at `sent_at`, unless the transport's window holds it back.
  void carry(SimFrame& sim_frame, Time sent_at);
  Time last_sent_at() const { return window_ ? window_->last_sent_at() : Time(); }

private:
  struct Transit {
    SimFrame* sim_frame = nullptr;
    Time arrives_at{};
    std::uint32_t unnoticed_losses = 0;
  };
  /// A lost packet that the sender does not know of yet.
  struct Loss {
    Transit* transit = nullptr;
    std::uint32_t packets_to_notice = 0;
    Time sent_at{};
    Time timeout_at{};
    Time resending_takes{}; ///< From the first resend until arrival.
  };

  void lose(Transit& transit, std::uint32_t times, Time sent_at);
  void on_later_packet(Time sent_at);
  void resend(const Loss& loss, Time at);
  void release_at(Time time);
  void release_due();

  SimFabric& fabric_;
  const NetworkPath& path_;
  Random random_;
  std::optional<TransportWindow> window_;
  std::map<core::Lane, std::deque<Transit>> lanes_;
  std::deque<Loss> unnoticed_;
};

} // namespace twinrail::models
