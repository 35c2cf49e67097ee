#include "runtime/host/rank_info.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>

#include "backends/launch/job_board.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankInfo, node, host, cores, job_key)

RankInfo RankInfo::of_this_process(const backends::Placement& placement) {
  return {backends::Placement::node_identity(), backends::Placement::host_name(), placement.cores(),
          backends::JobBoard::new_key()};
}

RankInfo RankInfo::from_text(const std::string& text) { return nlohmann::json::parse(text); }

std::string RankInfo::text() const { return nlohmann::json(*this).dump(); }

void require_memory_is_shared(const scenarios::Scenario& scenario, const RankInfos& ranks) {
  const std::vector<std::uint32_t> node_of_rank = scenario.node_of_each_rank();
  for (const scenarios::RailSpec& rail : scenario.rails) {
    std::map<std::uint32_t, std::size_t> first_on_node;
    for (std::size_t rank = 0; rank < ranks.size() && rail.kind == scenarios::RailKind::shm; ++rank) {
      const std::size_t first =
          first_on_node.try_emplace(rail.is_within_node() ? node_of_rank[rank] : 0, rank).first->second;
      if (ranks[first].node == ranks[rank].node) continue;
      throw Unavailable(fmt::format(
          "{}: rail {} (shm): rank {} on {} and rank {} on {} share no memory; {}", scenario.source,
          rail.name, first, ranks[first].host, rank, ranks[rank].host,
          rail.is_within_node() ? "make the launcher place ranks as ranks_per_node and mapping say"
                                : "start all ranks on one node, or use another backend"));
    }
  }
}

std::vector<RankPlace> places_of(const RankInfos& ranks) {
  std::map<std::string, std::vector<core::Rank>> on_node;
  std::map<std::pair<std::string, decltype(RankInfo::cores)>, std::size_t> on_cores;
  std::vector<RankPlace> places;
  for (const RankInfo& rank : ranks) {
    on_node[rank.node].push_back(static_cast<core::Rank>(places.size()));
    places.push_back({on_node[rank.node].front(), 0, {on_cores[{rank.node, rank.cores}]++}});
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    places[rank].ranks_on_node = static_cast<core::Rank>(on_node[ranks[rank].node].size());
    places[rank].turn.ranks = on_cores[{ranks[rank].node, ranks[rank].cores}];
  }
  return places;
}

} // namespace twinrail::runtime
