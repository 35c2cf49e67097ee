// A plug-in with a congestion control and a timer rule. Load it with `--plugin libpolicies.so`.

#include <twinrail/plugin.hpp>

#include <algorithm>

namespace {

using twinrail::Arguments;
using twinrail::Seconds;
using namespace twinrail::policies;

/// Holds the round trip near a target, in the style of Swift (Kumar and others, SIGCOMM 2020). Below the
/// target the window grows by a step in each round trip. Above it, the window shrinks in proportion to the
/// excess. A window of less than one packet is kept by pacing, so that any number of senders can share a
/// link.
class Swift final : public CongestionControl {
public:
  explicit Swift(const Arguments& arguments)
      : queueing_(arguments.at("queueing").as<double>()), step_(arguments.at("step").as<double>()),
        gain_(arguments.at("gain").as<double>()) {
    if (queueing_ <= Seconds() || step_ <= 0 || gain_ <= 0)
      throw std::invalid_argument("queueing, step and gain must be more than zero");
  }

  void on_start(Link& link, Flow& flow) const override { set(link, flow, most(link)); }

  void on_round_trip(Link& link, Flow& flow, Seconds sample) const override {
    const Seconds excess = sample - target(link);
    link.state<State>().is_below_target = excess <= Seconds();
    if (excess > Seconds()) cut(link, flow, std::min(gain_ * (excess / sample), deepest_cut));
  }

  void on_acked(Link& link, Flow& flow, std::uint64_t bytes) const override {
    if (link.state<State>().is_below_target)
      set(link, flow, flow.window + step_ * std::min(static_cast<double>(bytes) / flow.window, 1.0));
  }

  void on_loss(Link& link, Flow& flow) const override { cut(link, flow, deepest_cut); }

private:
  struct State {
    Seconds may_cut_at{};
    bool is_below_target = true;
  };

  static constexpr double deepest_cut = 0.5;

  Seconds target(const Link& link) const { return link.idle_round_trip + queueing_; }
  double most(const Link& link) const { return link.bandwidth * target(link).count(); }

  /// A cut shows only a round trip later, so there is at most one in that time.
  void cut(Link& link, Flow& flow, double share) const {
    State& state = link.state<State>();
    if (link.now < state.may_cut_at) return;
    state.may_cut_at = link.now + link.round_trip;
    set(link, flow, flow.window * (1 - share));
  }

  void set(const Link& link, Flow& flow, double window) const {
    flow.window = std::max(std::min(window, most(link)), link.packet_size / 100.0);
    const Seconds round_trip = std::max(link.round_trip, link.idle_round_trip);
    flow.rate = flow.window < link.packet_size ? flow.window / round_trip.count() : Flow::unlimited;
  }

  Seconds queueing_;
  double step_;
  double gain_;
};

/// Waits for a multiple of the longest recent round trip, and backs off linearly. That suits a fabric whose
/// delays come in bursts, which a smoothed estimate forgets too soon.
class PeakTimer final : public RetransmitTimer {
public:
  explicit PeakTimer(const Arguments& arguments) : margin_(arguments.at("margin").as<double>()) {}

  void on_round_trip(Link& link, Seconds sample) const override {
    constexpr double decay = 0.98;
    Seconds& peak = link.state<Seconds>();
    peak = std::max(sample, decay * peak);
  }

  Seconds timeout(Link& link) const override {
    const Seconds sending(static_cast<double>(link.bytes_in_flight) / link.bandwidth);
    return margin_ * std::max(link.state<Seconds>(), link.idle_round_trip + link.ack_delay) + sending;
  }

  Seconds back_off(Link& /*link*/, Seconds first, std::uint32_t expiries) const override {
    return first * (1 + expiries);
  }

private:
  double margin_;
};

} // namespace

// A default with a decimal point can be set as a time, such as 10us, and a whole one as a size.
void twinrail_register(twinrail::Registry& registry) {
  registry.policies["swift"] = {[](const Arguments& given) { return std::make_unique<Swift>(given); },
                                {{"queueing", 10e-6}, {"step", 1024}, {"gain", 0.8}}};
  registry.policies["peak"] = {[](const Arguments& given) { return std::make_unique<PeakTimer>(given); },
                               {{"margin", 1.5}}};
}
