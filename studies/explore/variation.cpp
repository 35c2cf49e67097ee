#include "studies/explore/variation.hpp"

#include <fmt/format.h>

#include <cmath>

#include "models/engine/random.hpp"

namespace twinrail::studies {
namespace {

using core::RailParameters;
using core::Time;
using models::Fault;
using models::FaultAction;
using scenarios::RailSpec;
using scenarios::Scenario;

/// Each run turns on only some of what it could. Features that are always mixed hide each other's bugs.
class Variation {
public:
  Variation(Scenario& scenario, const reports::Result& baseline, std::uint64_t seed)
      : scenario_(scenario), random_(seed, "explore") {
    frames_per_rank_ = 1 + baseline.frames() / static_cast<std::uint64_t>(scenario.ranks);
    messages_ = std::max<std::uint64_t>(1, baseline.messages.sent);
    mean_size_ = baseline.messages.bytes / messages_;
    elapsed_ = std::chrono::nanoseconds(baseline.elapsed_ns);
    slowest_message_ = std::chrono::nanoseconds(baseline.latency_ns.value_or(reports::Latency()).max);
  }

  void shrink_limits() {
    const std::uint64_t largest = scenario_.demand().largest_buffer;
    // A script may count on its small sends being eager. No pattern does.
    if (std::holds_alternative<scenarios::Pattern>(scenario_.workload) &&
        largest <= scenario_.protocol.eager_limit) {
      set("eager_limit", &RailParameters::eager_limit, 0.3, pick({0UL, largest / 2}));
    }
    set("first_fragment_size", &RailParameters::first_fragment_size, 0.4, pick({0, 1, 100}));
    // Enough pieces to cross a group of 64, if the run can afford them.
    const std::uint64_t pieces = 1 + random_.below(std::clamp<std::uint64_t>(2000 / messages_, 1, 100));
    const std::uint64_t piece = std::max(1 + mean_size_ / pieces, largest / 200);
    set("fragment_size", &RailParameters::fragment_size, 0.6, std::min<std::uint64_t>(piece, 256U << 20U));
    set("min_fragment_size", &RailParameters::min_fragment_size, 0.3, 1);
    set("pipeline_depth", &RailParameters::pipeline_depth, 0.4, pick({1, 2, 16}));
    set("single_copy", &RailParameters::single_copy, 0.3, false);
    set("transfer", &RailParameters::transfer, 0.6, pick({core::Transfer::get, core::Transfer::alternate}));
    set("ring_slots", &RailParameters::ring_slots, 0.7, pick({0, 1, 2, 3, 4}));
    set("ring_threshold", &RailParameters::ring_threshold, 0.7, pick({1, 2, 4}));
    set("ring_peers", &RailParameters::ring_peers, 0.2, 1);
    set("receive_credits", &RailParameters::receive_credits, 0.7, pick({1, 2, 3, 4, 8}));
    set("credit_batch", &RailParameters::credit_batch, 0.3, pick({1U, 2U, 1000U}));
    set("ack_batch", &RailParameters::ack_batch, 0.3, pick({1, 2, 100}));
    set("ack_delay", &RailParameters::ack_delay, 0.2, Time());

    scenarios::Protocol& protocol = scenario_.protocol;
    if (is_free("ack_window", 0.4)) protocol.ack_window = pick({1, 2, 3, 8, 70});
    if (is_free("fragment_pool", 0.4)) protocol.fragment_pool = pick({1, 2, 4, 16});
    if (is_free("unexpected_limit", 0.3))
      protocol.unexpected_limit = pick({0UL, 2 * std::min<std::uint64_t>(largest, 1U << 20U)});
    if (is_free("max_retries", 0.3)) protocol.max_retries = pick({1, 2});
    if (is_free("first_sequence", 0.7))
      protocol.first_sequence =
          0U - static_cast<core::Sequence>(1 + random_.below(pick({4UL, frames_per_rank_})));
  }

  void shift_timing() {
    for (RailSpec& rail : scenario_.rails) {
      if (random_.chance(0.4)) rail.latency = scaled(rail.latency, 0.1, 10);
      if (random_.chance(0.2)) rail.send_overhead += scaled(typical_latency(), 0.01, 1);
      if (random_.chance(0.2)) rail.receive_overhead += scaled(typical_latency(), 0.01, 1);
    }
  }

  /// Gives each rail some of the limits of a real one.
  void limit_rails() {
    for (RailSpec& rail : scenario_.rails) {
      if (random_.chance(0.2) && !rail.inline_size) rail.inline_size = pick({0U, 64U, 1U << 20U});
      if (random_.chance(0.2) && !rail.send_queue) rail.send_queue = pick({1U, 2U, 8U});
      if (random_.chance(0.05)) rail.refuses_single_copy = true;
      if (random_.chance(0.15) && may_overflow(rail)) {
        rail.link_model = models::LinkModel::queue;
        rail.packet_size = std::max<std::uint32_t>(
            rail.datagram_header ? rail.packet_size : 512,
            static_cast<std::uint32_t>(std::min<std::uint64_t>(mean_size_ / 64, 1U << 20U)));
        rail.buffer = pick({2U, 4U, 16U}) * std::uint64_t{rail.packet_size};
        vary_switches(rail);
      }
    }
  }

  void change_congestion_control() {
    if (scenario_.protocol.reliability && is_free("congestion_control", 0.25))
      scenario_.protocol.congestion_control = pick<const char*>({"dctcp", "receiver_driven"});
  }

  /// The watch on a silent peer also restarts whatever a lost wake-up has left lying, seconds late. So some
  /// runs get at most one fault, and must recover without it. False if this is not one of them.
  bool demand_prompt_recovery() {
    const Time longest_stall = scenario_.protocol.peer_timeout / 32;
    const auto is_slow = [&](const RailSpec& rail) {
      const RailParameters& timers = rail.protocol;
      return std::max({slowest_message_, timers.ack_delay, timers.ack_timeout.value_or(Time())}) >
             longest_stall / 1000;
    };
    if (!random_.chance(0.2) || !scenario_.faults.empty() ||
        std::any_of(scenario_.rails.begin(), scenario_.rails.end(), is_slow))
      return false;
    scenario_.stall_timeout = longest_stall;
    Fault fault = frame_fault();
    if (!fault.nth) fault.limit = 1;
    fault.burst.reset();
    scenario_.faults.push_back(fault);
    return true;
  }

  void add_faults() {
    for (std::uint64_t left = random_.below(5); left > 0; --left) scenario_.faults.push_back(frame_fault());
    for (std::uint64_t left = pick({0, 0, 1, 1, 2}); left > 0; --left) scenario_.faults.push_back(outage());
    for (std::uint64_t left = pick({0, 0, 0, 0, 1, 2}); left > 0; --left) add_link_fault();
  }

private:
  template <class T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(choices.size())];
  }
  bool is_free(std::string_view key, double chance) {
    return random_.chance(chance) && !scenario_.stated_parameters.contains(key);
  }

  template <class Member, class Value>
  void set(std::string_view key, Member RailParameters::*member, double chance, Value value) {
    if (!is_free(key, chance)) return;
    scenario_.protocol.*member = static_cast<Member>(value);
    for (RailSpec& rail : scenario_.rails) rail.protocol.*member = static_cast<Member>(value);
  }

  /// A queue that drops is harmless only where the protocol recovers, and where the user has set no buffer.
  bool may_overflow(const RailSpec& rail) const {
    return !rail.buffer && !rail.is_within_node() && !rail.has_platform() && scenario_.protocol.reliability &&
           (scenario_.protocol.congestion_control == "aimd" ||
            scenario_.protocol.is_own(scenarios::PolicyKind::congestion_control));
  }

  void vary_switches(RailSpec& rail) {
    using models::OnFull;
    // Where routes have cycles, pauses can deadlock by no fault of the protocol.
    const bool is_tree = std::holds_alternative<models::Switch>(rail.topology) ||
                         std::holds_alternative<models::FatTree>(rail.topology);
    rail.on_full = pick({OnFull::drop, OnFull::drop, OnFull::trim, is_tree ? OnFull::pause : OnFull::trim});
    if (!rail.ecn && random_.chance(0.5)) rail.ecn = models::MarkingRamp{0, pick({0UL, *rail.buffer / 2})};
    if (rail.routing == models::Routing::fixed && random_.chance(0.5))
      rail.routing = pick({models::Routing::ecmp, models::Routing::spray, models::Routing::adaptive});
  }

  Time typical_latency() const {
    return std::max<Time>(scenario_.rails.front().latency, std::chrono::nanoseconds(100));
  }

  /// By a factor between the two, with every order of magnitude as likely.
  Time scaled(Time time, double least, double most) {
    const auto doublings =
        static_cast<int>(random_.below(1 + static_cast<std::uint64_t>(std::ilogb(most / least))));
    const double seconds = core::to_seconds(time) * std::ldexp(least, doublings) * (1 + random_.fraction());
    return std::chrono::ceil<std::chrono::nanoseconds>(core::from_seconds(std::min(seconds, 3600.0)));
  }

  /// Short enough that no peer may rightly be taken for dead.
  Time fault_duration(double least, double most) {
    return std::min(scaled(typical_latency(), least, most), scenario_.protocol.peer_timeout / 16);
  }

  core::Rank any_rank() {
    return static_cast<core::Rank>(random_.below(static_cast<std::uint64_t>(scenario_.ranks)));
  }
  core::RailIndex any_rail() { return static_cast<core::RailIndex>(random_.below(scenario_.rails.size())); }

  Fault frame_fault() {
    using enum FaultAction;
    Fault fault{.action = pick({lose, lose, lose, drop, duplicate, corrupt, delay}), .optional = true};
    if (fault.action == delay) fault.by = fault_duration(0.5, 500);
    if (fault.action == corrupt && random_.chance(0.4)) fault.part = models::FramePart::header;
    if (random_.chance(0.5)) fault.frame = static_cast<models::FrameKind>(random_.below(6));
    if (random_.chance(0.3)) fault.to = any_rank();
    if (scenario_.rails.size() > 1 && random_.chance(0.4)) fault.rail = any_rail();
    if (random_.chance(0.3)) fault.burst = pick({2, 3, 8});
    if (random_.chance(0.3)) {
      fault.nth = 1 + random_.below(pick({3UL, frames_per_rank_}));
    } else {
      fault.probability = pick({0.01, 0.05, 0.2, 0.5});
      fault.limit = pick({2, 5, 12}) * (fault.action == duplicate || fault.action == delay ? 10 : 1);
    }
    return fault;
  }

  Fault outage() {
    using enum FaultAction;
    Fault fault{.action = pick({rail_down, rail_down, lose, rail_stall, rail_slow, pause}),
                .optional = true}; // With `lose`, a rail fails in one direction.
    if (fault.action == rail_down && random_.chance(0.4)) fault.reported = true;
    fault.to = any_rank();
    fault.after_frames = random_.below(frames_per_rank_);
    // Now and then for seconds, which is when silence starts to count against a peer.
    fault.lasts = random_.chance(0.05) ? scenario_.protocol.peer_timeout / 6 : fault_duration(2, 20'000);
    if (fault.action != pause) fault.rail = any_rail();
    return fault;
  }

  /// Strikes a link or switch on some route between two ranks. It always ends, as it may cut a node off.
  void add_link_fault() {
    const core::RailIndex rail = any_rail();
    const auto graph = scenario_.rails[rail].graph(scenario_.nodes());
    if (!graph || !scenario_.protocol.reliability) return;
    const auto any_adapter = [&] {
      const auto node = static_cast<models::Node>(random_.below(scenario_.nodes()));
      return graph->adapter_of(node, static_cast<std::uint32_t>(random_.below(graph->nics())));
    };
    std::vector<models::LinkEnds> route;
    for (models::Vertex at = any_adapter(), end = any_adapter(); at != end; at = route.back().to) {
      std::vector<models::LinkId> hops;
      graph->next_hops(at, end, hops);
      route.push_back(graph->ends_of(hops[random_.below(hops.size())]));
    }
    if (route.empty()) return;

    const models::LinkEnds link = route[random_.below(route.size())];
    Fault fault{.action = pick({FaultAction::link_down, FaultAction::link_down, FaultAction::link_slow}),
                .rail = rail,
                .optional = true};
    fault.at = std::chrono::floor<std::chrono::nanoseconds>(elapsed_ * random_.fraction());
    fault.lasts = fault_duration(2, 20'000);
    if (link.to >= graph->adapters() && random_.chance(0.25)) {
      fault.switch_name = graph->name_of(link.to);
    } else {
      fault.link = {graph->name_of(link.from), graph->name_of(link.to)};
    }
    scenario_.faults.push_back(fault);
  }

  Scenario& scenario_;
  models::Random random_;
  std::uint64_t frames_per_rank_ = 0;
  std::uint64_t messages_ = 0;
  std::uint64_t mean_size_ = 0;
  Time elapsed_{};
  Time slowest_message_{};
};

void forget_expectations(scenarios::Workload& workload) {
  auto* script = std::get_if<scenarios::Script>(&workload);
  if (script == nullptr) return;
  for (auto& [rank, steps] : *script) {
    for (scenarios::Step& step : steps) step.expect.reset();
  }
}

} // namespace

Scenario explorable(Scenario scenario) {
  // Bytes are checked only where that is not most of a run's time.
  constexpr double most_checked_bytes = 1 << 20;
  const scenarios::Demand demand = scenario.demand();
  if (demand.messages * static_cast<double>(demand.largest_buffer) > most_checked_bytes)
    scenario.payload = scenarios::PayloadMode::none;
  const reports::Outcome outcome = scenario.expect.outcome;
  scenario.expect = {outcome};
  scenario.expect_source = outcome == reports::Outcome::completed
                               ? ""
                               : R"({"outcome": ")" + std::string(name_of(outcome)) + R"("})";
  scenario.check_invariants = true;
  scenario.time_limit.reset();
  scenario.stall_timeout.reset();
  for (Fault& fault : scenario.faults) fault.optional = true;
  forget_expectations(scenario.workload);
  if (auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload)) {
    for (scenarios::Job& job : *jobs) forget_expectations(job.workload);
  }
  return scenario;
}

void hold_to_answers(Scenario& scenario, const reports::Result& baseline) {
  using reports::Outcome;
  if (baseline.answers.empty() || depends_on_timing(scenario.workload) ||
      baseline.outcome != Outcome::completed || scenario.expect.outcome != Outcome::completed)
    return;
  std::vector<std::string> written;
  for (const Value& answer : baseline.answers) {
    if (answer.has_value()) scenario.expect.answers[static_cast<core::Rank>(written.size())] = answer;
    written.push_back(reports::to_json(answer));
  }
  scenario.expect_source = fmt::format(R"({{"answers": [{}]}})", fmt::join(written, ", "));
}

Scenario vary(Scenario scenario, const reports::Result& baseline, std::uint64_t seed) {
  scenario.seed = seed;

  Variation variation(scenario, baseline, seed);
  variation.shrink_limits();
  variation.shift_timing();
  variation.limit_rails();
  variation.change_congestion_control();
  if (!variation.demand_prompt_recovery()) variation.add_faults();
  return scenario;
}

} // namespace twinrail::studies
