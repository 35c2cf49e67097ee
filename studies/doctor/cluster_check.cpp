#include "studies/doctor/cluster_check.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/utsname.h>

#include <set>

#include "backends/posix/limits.hpp"
#include "reports/units.hpp"
#include "runtime/host/job.hpp"
#include "scenarios/format/device_choice.hpp"
#include "studies/doctor/doctor.hpp"

namespace twinrail::studies {
namespace {

using nlohmann::json;
using reports::ClusterCheckup;
using scenarios::RailSpec;
using scenarios::Scenario;
using Pairs = std::vector<ClusterCheckup::Pair>;

std::string describe_system() {
  utsname names{};
  uname(&names);
  const auto limit = backends::locked_memory_limit();
  return fmt::format("Linux {} on {}, may lock {}", names.release, names.machine,
                     limit ? reports::format_size(*limit) : "any amount");
}

/// The first rank of each node stands for it.
ClusterCheckup find_nodes(const runtime::Launch& launch) {
  const json own{backends::Placement::node_identity(), backends::Placement::host_name(), describe_system()};
  std::vector<ClusterCheckup::Node> nodes;
  std::set<std::string> seen;
  for (int rank = 0; const std::string& text : launch.sockets().gather(own.dump())) {
    const json its = json::parse(text);
    if (seen.insert(its[0]).second) nodes.push_back({rank, its[1], its[2]});
    ++rank;
  }
  const bool is_one_node = nodes.size() == 1;
  if (is_one_node) nodes.push_back({1, nodes.front().host, nodes.front().system});
  return {nodes, is_one_node};
}

/// A round-robin tournament, in each round of which a node is in one pair at most. Beyond eight nodes it
/// stops early, so that its time does not grow with the cluster.
std::vector<Pairs> rounds_among(std::size_t nodes) {
  constexpr std::size_t most_rounds = 7;
  const std::size_t circle = nodes % 2 == 0 ? nodes - 1 : nodes;
  std::vector<Pairs> rounds(std::min(circle, most_rounds));
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    for (std::size_t node = 0; node < circle; ++node) {
      const std::size_t opposite = (round + circle - node) % circle;
      const std::size_t partner = opposite == node ? circle : opposite;
      if (node < partner && partner < nodes) rounds[round].push_back({node, partner});
    }
  }
  return rounds;
}

/// A scenario for each rail that leaves a node, with the device that the rail would have had among the
/// others.
std::vector<Scenario> one_for_each_rail(const Scenario& stated, core::Rank ranks) {
  Scenario whole = runtime::with_a_rail_for_each_device(stated);
  whole.ranks = ranks;
  whole.ranks_per_node = 1;
  whole.faults.clear();
  whole.stragglers.clear();
  whole.expect = {};
  whole.expect_source.clear();
  whole.time_limit.reset();
  // A pair that cannot meet should not cost long.
  whole.protocol.peer_timeout = std::chrono::seconds(3);
  whole.stall_timeout = std::chrono::seconds(10);

  std::vector<Scenario> scenarios;
  for (std::size_t index = 0; index < whole.rails.size(); ++index) {
    RailSpec rail = whole.rails[index];
    if (rail.kind == scenarios::RailKind::shm) continue;
    const auto earlier = std::ranges::count(std::span(whole.rails).first(index), rail.kind, &RailSpec::kind);
    if (!rail.nth_device && earlier > 0) rail.nth_device = earlier;
    if (scenarios::wants_all_devices(rail.device)) rail.device = RailSpec().device;
    scenarios.emplace_back(whole).rails = {rail};
  }
  return scenarios;
}

/// The lead chooses each run, and the other ranks take part in whatever it sends them.
class RailCheck {
public:
  RailCheck(const runtime::Launch& launch, const Scenario& scenario, const ClusterCheckup& cluster)
      : launch_(launch), scenario_(scenario), nodes_(cluster.nodes),
        is_one_node_(cluster.is_one_node), found_{scenario.rails.front().name,
                                                  std::string(name_of(scenario.rails.front().kind))} {}

  ClusterCheckup::Rail run() {
    try {
      if (launch_.is_lead()) {
        for (Pairs& round : rounds_among(nodes_.size())) try_pairs(std::move(round));
      }
      while (run_workload("")) {}
      check_contract_on_each_node();
    } catch (const Unavailable& error) {
      found_.problem = without_source(error.what());
    }
    return found_;
  }

private:
  std::string without_source(const std::string& message) const {
    return message.starts_with(scenario_.source + ": ") ? message.substr(scenario_.source.size() + 2)
                                                        : message;
  }

  /// Nothing once the lead has no more.
  std::optional<reports::Result> run_workload(const std::string& own_text) {
    const std::string text = launch_.sockets().scatter([&](std::size_t /*rank*/) { return own_text; });
    if (text.empty()) return std::nullopt;
    const Scenario work = scenarios::parse_scenario(text);
    Scenario scenario = scenario_;
    scenario.workload = work.workload;
    scenario.payload = work.payload;
    return launch_.run(scenario).result;
  }

  /// All pairs at once, each with its own count. Returns the seconds for each count, and zero where one
  /// failed.
  std::vector<double> time_each(const Pairs& pairs, json pattern, const std::vector<double>& counts,
                                const char* payload) {
    json jobs;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      pattern.update({{"name", std::to_string(i)},
                      {"ranks", {nodes_[pairs[i].one].rank, nodes_[pairs[i].other].rank}},
                      {"count", std::llround(counts[i])}});
      jobs.push_back(pattern);
    }
    const reports::Result result =
        run_workload(
            json{{"ranks", scenario_.ranks}, {"payload", payload}, {"workload", {{"jobs", jobs}}}}.dump())
            .value();
    take_notes(result);
    was_violated_ = result.outcome == reports::Outcome::violated;
    std::vector<double> seconds;
    for (const reports::JobUse& job : result.jobs) {
      const double count = std::round(counts[seconds.size()]);
      const double messages = pattern["pattern"] == "pingpong" ? 2 * count : count;
      const bool is_whole = static_cast<double>(job.messages.delivered) == messages && !was_violated_;
      seconds.push_back(is_whole ? 1e-9 * static_cast<double>(job.elapsed_ns) / count : 0);
    }
    return seconds;
  }

  /// A short run first shows how many make a quarter of a second, beside which the nodes' uneven start is
  /// small.
  std::vector<double> time_well(const Pairs& pairs, const json& pattern, double first_count) {
    std::vector counts(pairs.size(), first_count);
    const std::vector<double> rough = time_each(pairs, pattern, counts, "unchecked");
    for (std::size_t i = 0; i < pairs.size(); ++i)
      counts[i] = std::max(first_count, rough[i] > 0 ? 0.25 / rough[i] : 0);
    return time_each(pairs, pattern, counts, "unchecked");
  }

  void try_pairs(Pairs pairs) {
    // Large enough for gets and puts, and with its bytes checked.
    const std::vector<double> reached = time_each(pairs, {{"pattern", "pingpong"}, {"size", "100KiB"}},
                                                  std::vector(pairs.size(), 4.0), "checked");
    // Wrong bytes fail the whole run, so only runs of their own can tell which pair had them.
    if (was_violated_ && pairs.size() > 1) {
      for (const ClusterCheckup::Pair& pair : pairs) try_pairs({pair});
      return;
    }
    Pairs timed;
    for (std::size_t i = 0; i < pairs.size(); ++i)
      (reached[i] > 0 ? timed : found_.pairs).push_back(pairs[i]);
    if (timed.empty()) return;

    constexpr double large = 1 << 20;
    const auto round_trips = time_well(timed, {{"pattern", "pingpong"}, {"size", 8}, {"warmup", 50}}, 100);
    const auto messages =
        time_well(timed, {{"pattern", "stream"}, {"size", "1MiB"}, {"window", 4}, {"warmup", 1}}, 4);
    for (std::size_t i = 0; i < timed.size(); ++i) {
      if (round_trips[i] > 0 && messages[i] > 0)
        timed[i] = {timed[i].one, timed[i].other, true, round_trips[i] / 2, 8 * large / messages[i]};
      found_.pairs.push_back(timed[i]);
    }
  }

  void take_notes(const reports::Result& result) {
    found_.devices.clear();
    for (const ClusterCheckup::Node& node : nodes_)
      found_.devices.push_back(fmt::format(
          "{}", fmt::join(result.placement.at(static_cast<std::size_t>(node.rank)).devices, ", ")));
    std::vector<std::string> sentences = result.notes;
    if (!result.diagnosis.empty() && !std::exchange(has_diagnosis_, true))
      sentences.push_back(result.diagnosis.front());
    for (const std::string& sentence : sentences) {
      if (std::ranges::count(found_.warnings, sentence) == 0) found_.warnings.push_back(sentence);
    }
  }

  void check_contract_on_each_node() {
    std::set<std::size_t> chosen;
    for (const ClusterCheckup::Node& node : nodes_) chosen.insert(static_cast<std::size_t>(node.rank));
    const std::string order = launch_.sockets().scatter([&](std::size_t rank) {
      return !chosen.contains(rank) ? "" : is_one_node_ ? "here" : "on the network";
    });
    std::string broken;
    launch_.together([&] {
      if (!order.empty()) broken = first_broken_clause(scenario_, launch_.rank(), order == "here");
    });
    const std::vector<std::string> by_rank = launch_.sockets().gather(broken);
    for (const std::size_t rank : chosen) found_.broken_clauses.push_back(by_rank[rank]);
  }

  const runtime::Launch& launch_;
  const Scenario& scenario_;
  const std::vector<ClusterCheckup::Node>& nodes_; ///< Only the lead has them.
  bool is_one_node_;
  ClusterCheckup::Rail found_;
  bool was_violated_ = false; ///< The last run.
  bool has_diagnosis_ = false;
};

} // namespace

ClusterCheckup check_cluster(const runtime::Launch& launch, const std::string& file,
                             scenarios::LoadOptions options, const std::optional<scenarios::Backend>& backend,
                             const std::function<void(std::string_view kind)>& on_rail) {
  std::vector backends{backend.value_or(scenarios::Backend::real)};
  if (file.empty() && backends.front() == scenarios::Backend::real) {
    backends.clear();
    for (const std::string_view kind : options.catalog.rail_kinds()) backends.emplace_back(kind);
  }
  std::vector<Scenario> rails;
  launch.together([&] {
    for (const scenarios::Backend& each : backends) {
      options.backend = each;
      const Scenario stated =
          file.empty() ? parse_scenario(R"({"workload": {"pattern": "pingpong"}})", options, "doctor")
                       : load_scenario(file, options);
      std::ranges::move(one_for_each_rail(stated, launch.ranks()), std::back_inserter(rails));
    }
    if (rails.empty()) throw InputError("doctor: no rail here leaves a node; give a --backend that does");
  });
  launch.require_same(reports::count_of(rails.size(), "rail"),
                      "give every rank the same file, and \"all\" a max_devices");

  ClusterCheckup checkup = find_nodes(launch);
  for (const Scenario& rail : rails) {
    on_rail(name_of(rail.rails.front().kind));
    checkup.rails.push_back(RailCheck(launch, rail, checkup).run());
    checkup.rails.back().is_required = backends.size() == 1 || !launch.sockets().lost().empty();
  }
  return checkup;
}

} // namespace twinrail::studies
