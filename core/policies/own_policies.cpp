#include "core/policies/own_policies.hpp"

#include <array>
#include <charconv>

namespace twinrail::core {
namespace {

using policies::Flow;

/// Such as "a window of -1".
std::string quote(std::string_view noun, double value, std::string_view unit = "") {
  std::array<char, 32> digits{};
  char* const end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  return std::string(noun).append(" of ").append(digits.data(), end).append(unit);
}

std::string unless_positive(Seconds wait) {
  return wait.count() > 0 ? "" : quote("a wait", wait.count(), " s");
}

/// No timer runs for less, so that time moves on between two expiries.
Time as_wait(Seconds wait) { return std::max<Time>(from_seconds(wait.count()), std::chrono::nanoseconds(1)); }

/// Keeps a public Link for each link of the endpoint, and a second one for the second policy. `Extra` is what
/// else the guard has to remember of a link.
template <class Policy, class Extra = bool> class LinkGuard : public PolicyGuard {
public:
  explicit LinkGuard(OwnPolicy<Policy> own) : own_(std::move(own)) {}

  void add_to(Fingerprint& fingerprint) const override {
    fingerprint.add(failure().empty());
    for (const auto& [key, known] : links_)
      fingerprint.add(key.first, key.second, known.links[0].memory, known.extra);
  }

protected:
  struct Known {
    std::array<policies::Link, 2> links;
    Extra extra{};
  };

  Known& known(const LinkFacts& facts) { return links_[{facts.peer, facts.rail}]; }

  auto ask(const LinkFacts& facts, const char* method, auto question, auto objection) {
    Known& its = known(facts);
    const auto ask_one = [&](const Policy& policy, bool is_second) {
      return question(policy, update(its.links[is_second ? 1 : 0], facts));
    };
    return consult(own_, method, ask_one, objection);
  }

private:
  static policies::Link& update(policies::Link& link, const LinkFacts& facts) {
    link.now = facts.now;
    link.peer = facts.peer;
    link.rail = facts.rail;
    link.bandwidth = facts.route.bandwidth;
    link.idle_round_trip = bare_round_trip(facts.route);
    link.packet_size = packet_size(facts.route);
    link.ack_delay = facts.parameters.ack_delay;
    link.bytes_in_flight = facts.bytes_in_flight;
    link.round_trip = facts.round_trip.smoothed();
    link.round_trip_variation = facts.round_trip.variation();
    return link;
  }

  OwnPolicy<Policy> own_;
  std::map<std::pair<Rank, RailIndex>, Known> links_;
};

class OwnScheduler final : public Scheduler, public PolicyGuard {
public:
  OwnScheduler(OwnPolicy<Scheduler> own, bool throws) : own_(std::move(own)), throws_(throws) {}

  std::size_t choose(Rank peer, std::span<const RailOption> options) override {
    const auto choice = consult(
        own_, "choose",
        [&](Scheduler& scheduler, bool /*is_second*/) { return scheduler.choose(peer, options); },
        [&](std::size_t index) {
          return index < options.size() ? ""
                                        : std::to_string(index) + ", which is no index into its options,";
        });
    if (!choice && throws_) throw std::runtime_error("the " + failure());
    const std::size_t chosen = choice ? *choice : WeightedScheduler().choose(peer, options);
    history_.add(peer, options.size(), chosen);
    return chosen;
  }

  /// A scheduler's members are its own secret, so its past choices stand for them.
  void add_to(Fingerprint& fingerprint) const override {
    fingerprint.add(failure().empty(), history_.value());
  }

private:
  OwnPolicy<Scheduler> own_;
  bool throws_;
  Fingerprint history_;
};

class OwnTimer final : public RetransmitTimer, public LinkGuard<policies::RetransmitTimer> {
public:
  using LinkGuard::LinkGuard;

  void on_round_trip(const LinkFacts& facts, Time sample) override {
    const auto tell = [&](auto& timer, auto& link) {
      timer.on_round_trip(link, sample);
      return true;
    };
    ask(facts, "on_round_trip", tell, [](bool /*nothing*/) { return ""; });
  }

  Time ack_timeout(const LinkFacts& facts) override {
    const auto wait = ask(
        facts, "timeout", [](auto& timer, auto& link) { return timer.timeout(link); }, unless_positive);
    return wait ? as_wait(*wait) : RetransmitTimer::ack_timeout(facts);
  }

  Time back_off(const LinkFacts& facts, Time first, std::uint32_t expiries, Time ceiling) override {
    const auto wait = ask(
        facts, "back_off", [&](auto& timer, auto& link) { return timer.back_off(link, first, expiries); },
        unless_positive);
    return wait ? std::min(as_wait(*wait), std::max(first, ceiling)) : backed_off(first, expiries, ceiling);
  }
};

class OwnAcks final : public AckPolicy, public LinkGuard<policies::AckPolicy> {
public:
  using LinkGuard::LinkGuard;

  Time ack_delay(const LinkFacts& facts, std::uint32_t unacked, bool is_urgent) override {
    const auto delay = ask(
        facts, "ack_delay", [&](auto& acks, auto& link) { return acks.ack_delay(link, unacked, is_urgent); },
        [](Seconds given) { return given.count() >= 0 ? "" : quote("a delay", given.count(), " s"); });
    return delay ? from_seconds(delay->count()) : AckPolicy::ack_delay(facts, unacked, is_urgent);
  }

  std::uint32_t credit_batch(const LinkFacts& facts, std::uint32_t capacity) override {
    const auto batch = ask(
        facts, "credit_batch", [&](auto& acks, auto& link) { return acks.credit_batch(link, capacity); },
        [&](std::uint32_t given) {
          return given >= 1 && given <= capacity ? "" : quote("a batch", given, quote(" out", capacity));
        });
    return batch ? *batch : AckPolicy::credit_batch(facts, capacity);
  }
};

/// A link's flow, and the two times that follow from it.
struct Pacing {
  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(flow.window, flow.rate, flow.fragment_size, timer_at, paced_since, paced_bytes);
  }

  Flow flow;
  Time timer_at = never;
  Time paced_since{};            ///< When the last frame's turn began.
  std::uint64_t paced_bytes = 0; ///< That frame's size.
};

class OwnControl final : public CongestionControl, public LinkGuard<policies::CongestionControl, Pacing> {
public:
  explicit OwnControl(OwnPolicy<policies::CongestionControl> own, bool heeds_marks)
      : LinkGuard(std::move(own)), heeds_marks_(heeds_marks) {}

  void on_start(CongestionState& state, const LinkFacts& facts) override {
    known(facts) = {};
    steer(state, facts, "on_start", &Control::on_start);
  }
  void on_round_trip(CongestionState& state, const LinkFacts& facts, Time sample) override {
    steer(state, facts, "on_round_trip", &Control::on_round_trip, Seconds(sample));
  }
  void on_acked(CongestionState& state, const LinkFacts& facts, std::uint64_t bytes) override {
    steer(state, facts, "on_acked", &Control::on_acked, bytes);
  }
  void on_loss(CongestionState& state, const LinkFacts& facts) override {
    steer(state, facts, "on_loss", &Control::on_loss);
  }
  bool heeds_marks() const override { return heeds_marks_; }
  void on_marked(CongestionState& state, const LinkFacts& facts, std::uint64_t bytes) override {
    steer(state, facts, "on_marked", &Control::on_marked, bytes);
  }

  void on_alarm(CongestionState& state, const LinkFacts& facts) override {
    Pacing& pacing = known(facts).extra;
    if (pacing.timer_at > facts.now) return apply(pacing, state, facts);
    pacing.timer_at = never;
    steer(state, facts, "on_timer", &Control::on_timer);
  }

  void on_sent(CongestionState& state, const LinkFacts& facts, std::uint64_t bytes) override {
    // A real host wakes late, and may catch up by a little. Otherwise it would always stay below the rate.
    constexpr Time most_catching_up = std::chrono::microseconds(50);
    Pacing& pacing = known(facts).extra;
    pacing.paced_since =
        std::max(next_frame_at(pacing), facts.now - std::min(facts.route.jitter, most_catching_up));
    pacing.paced_bytes = bytes;
    apply(pacing, state, facts);
  }

  std::uint32_t fragment_limit(const CongestionState& state, const LinkFacts& facts) override {
    const std::uint32_t chosen = known(facts).extra.flow.fragment_size;
    return payload_within(chosen > 0 ? chosen : state.window / fragments_in_window, facts.route);
  }
  std::uint32_t least_fragment_limit(const Route& route) const override { return payload_within(0, route); }

private:
  using Control = policies::CongestionControl;

  static std::string objection(const Flow& flow) {
    if (std::isnan(flow.window) || flow.window <= 0) return quote("a window", flow.window);
    if (std::isnan(flow.rate) || flow.rate <= 0) return quote("a rate", flow.rate);
    return flow.timer ? unless_positive(*flow.timer) : "";
  }

  /// It follows the present rate, so that a rise takes effect at once.
  static Time next_frame_at(const Pacing& pacing) {
    return pacing.paced_since + transfer_time(pacing.paced_bytes, pacing.flow.rate);
  }

  void steer(CongestionState& state, const LinkFacts& facts, const char* name, auto method, auto... news) {
    Pacing& pacing = known(facts).extra;
    const auto question = [&](const Control& control, policies::Link& link) {
      Flow flow = pacing.flow;
      (control.*method)(link, flow, news...);
      return flow;
    };
    // A failed control leaves a window that no usual queue overflows with.
    constexpr double modest_window = 16 * 4096;
    pacing.flow = ask(facts, name, question, objection).value_or(Flow{.window = modest_window});
    if (const auto timer = std::exchange(pacing.flow.timer, std::nullopt))
      pacing.timer_at = facts.now + as_wait(*timer);
    apply(pacing, state, facts);
  }

  static void apply(const Pacing& pacing, CongestionState& state, const LinkFacts& facts) {
    // The window is never quite unlimited, so that the core goes on reporting acks.
    state.window = std::min(pacing.flow.window, std::numeric_limits<double>::max());
    state.is_paused = next_frame_at(pacing) > facts.now;
    state.alarm_at = std::min(pacing.timer_at, state.is_paused ? next_frame_at(pacing) : never);
  }

  bool heeds_marks_;
};

template <class Guarded> std::unique_ptr<Guarded> listed(Policies& into, std::unique_ptr<Guarded> guarded) {
  into.guards.push_back(guarded.get());
  return guarded;
}

} // namespace

void install(Policies& into, OwnPolicy<Scheduler> own, bool throws) {
  into.scheduler = listed(into, std::make_unique<OwnScheduler>(std::move(own), throws));
}

void install(Policies& into, OwnPolicy<policies::RetransmitTimer> own) {
  into.retransmit_timer = listed(into, std::make_unique<OwnTimer>(std::move(own)));
}

void install(Policies& into, OwnPolicy<policies::AckPolicy> own) {
  into.ack_policy = listed(into, std::make_unique<OwnAcks>(std::move(own)));
}

void install(Policies& into, OwnPolicy<policies::CongestionControl> own) {
  const bool heeds_marks = own.first->heeds_marks();
  into.congestion_control = listed(into, std::make_unique<OwnControl>(std::move(own), heeds_marks));
}

} // namespace twinrail::core
