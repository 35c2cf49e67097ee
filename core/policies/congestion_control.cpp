#include "core/policies/congestion_control.hpp"

namespace twinrail::core {
namespace {

double bandwidth_delay_product(const Route& route) {
  return route.bandwidth * to_seconds(2 * route.latency + route.jitter);
}

/// Additive increase and multiplicative decrease, from the first loss on.
class Aimd : public CongestionControl {
public:
  void on_loss(CongestionState& state, const LinkFacts& link) override {
    double before = state.is_limited() ? state.window : static_cast<double>(link.bytes_in_flight);
    // What exceeds one round trip's worth only waits in the sender's own adapter, so halving it would not
    // relieve a switch.
    if (link.route.is_lossy && link.round_trip.measured())
      before = std::min(before, link.route.bandwidth * to_seconds(link.round_trip.upper_bound()));
    state.window = std::max(before / 2, least_window);
  }

  void on_acked(CongestionState& state, const LinkFacts& link, std::uint64_t bytes) override {
    state.window += gain_in_round_trip * static_cast<double>(bytes) / state.window;
    lift_needless_limit(state, link);
  }

  std::uint32_t fragment_limit(const CongestionState& state, const LinkFacts& link) override {
    return state.is_limited() ? payload_within(state.window / fragments_in_window, link.route) : UINT32_MAX;
  }

  std::uint32_t least_fragment_limit(const Route& route) const override { return payload_within(0, route); }

protected:
  static constexpr double least_window = 4096;
  static constexpr double gain_in_round_trip = 4096;

  /// From some size on, credits are the tighter limit.
  static void lift_needless_limit(CongestionState& state, const LinkFacts& link) {
    if (state.window >= static_cast<double>(link.parameters.receive_credits) * link.parameters.fragment_size)
      state.window = CongestionState::unlimited;
  }
};

/// As RFC 8257: once in a round trip, a mark shrinks the window by half the share of bytes that have been
/// marked lately. That share is updated with each ack, and not at the end of a window.
class Dctcp final : public Aimd {
public:
  bool heeds_marks() const override { return true; }

  /// It starts at the full rate, as adapters do.
  void on_start(CongestionState& state, const LinkFacts& link) override {
    constexpr double least_initial_window = 10 * 4096;
    state.window = std::max(least_initial_window, bandwidth_delay_product(link.route));
    lift_needless_limit(state, link);
  }

  void on_acked(CongestionState& state, const LinkFacts& link, std::uint64_t bytes) override {
    const auto acked = static_cast<double>(bytes);
    state.marked_share -= state.marked_share * weight_of(acked, state);
    state.bytes_until_cut -= acked;
    // A window that is not being used has not been shown to be safe.
    if (state.bytes_until_cut > 0 || 2 * static_cast<double>(link.bytes_in_flight) < state.window) return;
    state.window += state.is_starting ? acked : gain_in_round_trip * std::min(acked / state.window, 1.0);
    lift_needless_limit(state, link);
  }

  void on_marked(CongestionState& state, const LinkFacts& link, std::uint64_t bytes) override {
    const auto in_flight = static_cast<double>(link.bytes_in_flight);
    if (state.is_starting || !state.is_limited())
      state = {.window = std::min(state.window, std::max(in_flight, least_window)), .is_starting = false};
    state.marked_share = std::min(1.0F, state.marked_share + weight_of(static_cast<double>(bytes), state));
    if (state.bytes_until_cut > 0) return;
    state.window = std::max(state.window * (1 - state.marked_share / 2), least_window);
    state.bytes_until_cut = in_flight;
  }

  void on_loss(CongestionState& state, const LinkFacts& link) override {
    state.is_starting = false;
    state.bytes_until_cut = static_cast<double>(link.bytes_in_flight);
    Aimd::on_loss(state, link);
  }

private:
  /// A whole window has the RFC's gain.
  static float weight_of(double bytes, const CongestionState& state) {
    constexpr double gain = 1.0 / 16;
    return static_cast<float>(gain * std::min(bytes / state.window, 1.0));
  }
};

/// As NDP, with credits for its pulls. A sender starts at the full rate and never slows down by itself. Its
/// receiver returns credits, and so the news of a loss too, only as fast as its own link can take frames.
class ReceiverDriven final : public CongestionControl {
public:
  bool paces_credits() const override { return true; }
  Time credit_spacing(const Route& route, std::uint64_t frame_size) const override {
    return transfer_time(frame_size, route.bandwidth);
  }

  /// The window has some room for queueing on the way.
  void on_start(CongestionState& state, const LinkFacts& link) override {
    constexpr double least_window = 16 * 4096;
    state.window = std::max(least_window, 1.5 * bandwidth_delay_product(link.route));
  }

  /// As few packets as will let the credits fill the window. A frame keeps its size, so none is recut.
  std::uint32_t fragment_limit(const CongestionState& state, const LinkFacts& link) override {
    return payload_within(state.window / link.parameters.receive_credits + packet_size(link.route) - 1,
                          link.route);
  }
};

} // namespace

std::unique_ptr<CongestionControl> make_congestion_control(std::string_view name) {
  if (name == "none") return std::make_unique<CongestionControl>();
  if (name == "dctcp") return std::make_unique<Dctcp>();
  if (name == "receiver_driven") return std::make_unique<ReceiverDriven>();
  return std::make_unique<Aimd>();
}

} // namespace twinrail::core
