#include "reports/cluster_checkup.hpp"

#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/statistics.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"
#include "twinrail/version.hpp"

namespace twinrail::reports {
namespace {

using NodePair = ClusterCheckup::Pair;

std::vector<NodePair> pairs_where(const ClusterCheckup::Rail& rail, bool is_reached) {
  std::vector<NodePair> pairs = rail.pairs;
  std::erase_if(pairs, [&](const NodePair& pair) { return pair.is_reached != is_reached; });
  return pairs;
}

/// Of the pairs that were reached, from the least.
std::vector<double> sorted_figures(const ClusterCheckup::Rail& rail, double NodePair::*figure) {
  std::vector<double> values;
  for (const NodePair& pair : pairs_where(rail, true)) values.push_back(pair.*figure);
  std::ranges::sort(values);
  return values;
}

std::string describe_range(const std::vector<double>& values, std::string (*format)(double)) {
  return values.size() == 1 ? format(values.front())
                            : fmt::format("{} at the median, from {} to {}", format(median(values)),
                                          format(values.front()), format(values.back()));
}

/// A node that is in several of them, and in no other pair, is named in their place.
std::string rows_of_pairs(std::string_view label, std::vector<NodePair> pairs, const ClusterCheckup& checkup,
                          const ClusterCheckup::Rail& rail) {
  std::string text;
  const auto figures = [](const NodePair& pair) {
    return pair.is_reached ? fmt::format(" ({}, {})", format_time(pair.latency), format_rate(pair.bandwidth))
                           : "";
  };
  const std::vector<NodePair> all = pairs;
  for (std::size_t node = 0; node < checkup.nodes.size() && all.size() < rail.pairs.size(); ++node) {
    const auto has_node = [node](const NodePair& pair) { return pair.one == node || pair.other == node; };
    const auto count = std::ranges::count_if(all, has_node);
    if (count < 2 || count < std::ranges::count_if(rail.pairs, has_node)) continue;
    text += row_of(label, fmt::format("{}, in each of its {} pairs{}", checkup.nodes[node].host, count,
                                      figures(*std::ranges::find_if(all, has_node))));
    std::erase_if(pairs, has_node);
  }
  constexpr std::size_t most_named = 8;
  for (const NodePair& pair : std::span(pairs).first(std::min(pairs.size(), most_named)))
    text += row_of(label, fmt::format("{} and {}{}", checkup.nodes[pair.one].host,
                                      checkup.nodes[pair.other].host, figures(pair)));
  return pairs.size() > most_named ? text + row_of("", fmt::format("and {} more", pairs.size() - most_named))
                                   : text;
}

std::string summarize_rail(const ClusterCheckup& checkup, const ClusterCheckup::Rail& rail) {
  const std::string title = fmt::format("{} ({})", rail.name, rail.kind);
  if (!rail.problem.empty())
    return title + ": unavailable\n" + row_of("because", rail.problem) +
           rows_of_pairs("no answer", pairs_where(rail, false), checkup, rail);
  std::string text =
      fmt::format("{}: {} between {}, in {}\n", title, rail.works() ? "works" : "FAILS",
                  checkup.is_one_node ? "two ranks of one node" : count_of(checkup.nodes.size(), "node"),
                  count_of(rail.pairs.size(), "pair"));
  text += row_of("device", fmt::format("{} on {}", rail.devices.front(), checkup.nodes.front().host));
  if (const auto latencies = sorted_figures(rail, &NodePair::latency); !latencies.empty()) {
    text += row_of("latency", describe_range(latencies, format_time));
    text += row_of("bandwidth", describe_range(sorted_figures(rail, &NodePair::bandwidth), format_rate));
  }
  text += rows_of_pairs("no answer", pairs_where(rail, false), checkup, rail);
  text += rows_of_pairs("slow", rail.odd_pairs(), checkup, rail);
  const auto broken = std::ranges::find_if_not(rail.broken_clauses, &std::string::empty);
  text += row_of(
      "contract",
      broken == rail.broken_clauses.end()
          ? "holds on every node"
          : fmt::format("FAILED on {}: {}",
                        checkup.nodes[static_cast<std::size_t>(broken - rail.broken_clauses.begin())].host,
                        *broken));
  for (const std::string& warning : rail.warnings) text += row_of("warning", warning);
  return text;
}

Json rail_document(const ClusterCheckup& checkup, const ClusterCheckup::Rail& rail) {
  Json json{{"name", rail.name}, {"kind", rail.kind}, {"works", rail.works()}};
  if (!rail.problem.empty()) json["problem"] = rail.problem;
  json.update({{"devices", rail.devices},
               {"broken_clauses", rail.broken_clauses},
               {"warnings", rail.warnings},
               {"pairs", Json::array()}});
  const std::vector<NodePair> odd = rail.odd_pairs();
  for (const NodePair& pair : rail.pairs) {
    Json& entry = json["pairs"].emplace_back(
        Json{{"hosts", Json::array({checkup.nodes[pair.one].host, checkup.nodes[pair.other].host})},
             {"reached", pair.is_reached}});
    if (!pair.is_reached) continue;
    const auto is_it = [&](const NodePair& each) { return each.one == pair.one && each.other == pair.other; };
    entry.update({{"latency_ns", std::llround(1e9 * pair.latency)},
                  {"goodput_bps", std::llround(pair.bandwidth)},
                  {"slow", std::ranges::any_of(odd, is_it)}});
  }
  return json;
}

} // namespace

bool ClusterCheckup::Rail::works() const {
  return problem.empty() && std::ranges::all_of(pairs, &Pair::is_reached) &&
         std::ranges::all_of(broken_clauses, &std::string::empty);
}

std::vector<NodePair> ClusterCheckup::Rail::odd_pairs() const {
  const std::vector<double> latencies = sorted_figures(*this, &Pair::latency);
  const std::vector<double> bandwidths = sorted_figures(*this, &Pair::bandwidth);
  // More switches on the way can add half to the latency, and a link that has lost lanes has half the
  // bandwidth.
  std::vector<Pair> odd = pairs_where(*this, true);
  const std::size_t quarter = odd.size() / 4;
  std::erase_if(odd, [&](const Pair& pair) {
    return pair.latency <= 2 * latencies[quarter] &&
           1.5 * pair.bandwidth >= bandwidths[bandwidths.size() - 1 - quarter];
  });
  return odd;
}

bool ClusterCheckup::passed() const {
  return std::ranges::any_of(rails, &Rail::works) && std::ranges::all_of(rails, [](const Rail& rail) {
           return rail.works() || (!rail.is_required && !rail.problem.empty() && rail.pairs.empty());
         });
}

std::string summarize(const ClusterCheckup& checkup) {
  std::string text;
  for (const ClusterCheckup::Rail& rail : checkup.rails) text += summarize_rail(checkup, rail);
  return text;
}

std::string to_json(const ClusterCheckup& checkup, int indent) {
  Json json{{"doctor", "twinrail " TWINRAIL_VERSION}, {"passed", checkup.passed()}};
  for (const ClusterCheckup::Node& node : checkup.nodes)
    json["nodes"].push_back({{"rank", node.rank}, {"host", node.host}, {"system", node.system}});
  for (const ClusterCheckup::Rail& rail : checkup.rails)
    json["rails"].push_back(rail_document(checkup, rail));
  return text_of(json, indent);
}

} // namespace twinrail::reports
