#include "core/policies/congestion_control.hpp"

#include "core/wire.hpp"

namespace twinrail::core {
namespace {

class NoControl final : public CongestionControl {
public:
  void on_loss(CongestionState& /*state*/, const LinkFacts& /*link*/) const override {}
  void on_acked(CongestionState& /*state*/, const LinkFacts& /*link*/,
                std::uint64_t /*bytes*/) const override {}
  std::uint32_t fragment_limit(const CongestionState& /*state*/, const LinkFacts& /*link*/) const override {
    return UINT32_MAX;
  }
  std::uint32_t least_fragment_limit(const LinkFacts& /*link*/) const override { return UINT32_MAX; }
};

/// Additive increase and multiplicative decrease, from the first loss on.
class Aimd final : public CongestionControl {
public:
  void on_loss(CongestionState& state, const LinkFacts& link) const override {
    double before = state.is_limited() ? state.window : static_cast<double>(link.bytes_in_flight);
    // What exceeds one round trip's worth only waits in the sender's own adapter, so halving it would not
    // relieve a switch.
    if (link.route.is_lossy && link.round_trip > Time())
      before = std::min(before, link.route.bandwidth * to_seconds(link.round_trip));
    state.window = std::max(before / 2, least_window);
  }

  void on_acked(CongestionState& state, const LinkFacts& link, std::uint64_t bytes) const override {
    state.window += gain_in_round_trip * static_cast<double>(bytes) / state.window;
    // From here on, credits are the tighter limit.
    if (state.window >= static_cast<double>(link.parameters.receive_credits) * link.parameters.fragment_size)
      state.window = CongestionState::unlimited;
  }

  /// One dropped packet loses its whole frame, so under congestion small fragments matter more than anything
  /// else.
  std::uint32_t fragment_limit(const CongestionState& state, const LinkFacts& link) const override {
    constexpr double fragments_in_window = 4;
    if (!state.is_limited()) return UINT32_MAX;
    const std::uint32_t packet = packet_size(link.route);
    const double share = std::min<double>(state.window / fragments_in_window, INT32_MAX);
    return std::max(1U, static_cast<std::uint32_t>(share) / packet) * packet - fragment_header_size;
  }

  std::uint32_t least_fragment_limit(const LinkFacts& link) const override {
    return packet_size(link.route) - fragment_header_size;
  }

private:
  static constexpr double least_window = 4096;
  static constexpr double gain_in_round_trip = 4096;

  /// Where packets are tiny, huge or unknown, a page stands in for one.
  static std::uint32_t packet_size(const Route& route) {
    return route.packet_size >= 512 ? std::min(route.packet_size, 4096U) : 4096;
  }
};

} // namespace

std::unique_ptr<CongestionControl> make_congestion_control(CongestionControlKind kind) {
  if (kind == CongestionControlKind::none) return std::make_unique<NoControl>();
  return std::make_unique<Aimd>();
}

} // namespace twinrail::core
