#include "runtime/joining/connection_result.hpp"

#include "runtime/checker/rank_result_json.hpp"
#include "runtime/checker/verdict.hpp"

namespace twinrail::runtime {

std::string result_line(const RankResult& connecting_end) {
  const nlohmann::json line{{"messages", connecting_end.messages},
                            {"retransmits", connecting_end.counters.retransmits},
                            {"faults", connecting_end.faults},
                            {"contents", connecting_end.contents},
                            {"violations", connecting_end.violations}};
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<RankResult> parse_result_line(std::string_view line, const scenarios::Scenario& scenario) {
  RankResult end{.rank = connecting_rank};
  try {
    const auto json = nlohmann::json::parse(line);
    json.at("messages").get_to(end.messages);
    json.at("retransmits").get_to(end.counters.retransmits);
    json.at("faults").get_to(end.faults);
    json.at("contents").get_to(end.contents);
    json.at("violations").get_to(end.violations);
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  const bool fits =
      std::ranges::all_of(end.faults,
                          [&](const FiredFault& fired) { return fired.fault < scenario.faults.size(); }) &&
      std::ranges::all_of(end.contents, [](const ContentSums& sums) {
        return sums.peer == accepting_rank || sums.peer == connecting_rank;
      });
  return fits ? std::optional(std::move(end)) : std::nullopt;
}

reports::Result judge_connection(const scenarios::Scenario& scenario, RankResult accepting_end,
                                 RankResult connecting_end, core::Time elapsed) {
  // On a connection, `peer_failed` is how one end learns that the other has left.
  accepting_end.errors = {};
  return judge(scenario,
               {.ranks = {std::move(accepting_end), std::move(connecting_end)}, .cut_short_at = elapsed});
}

} // namespace twinrail::runtime
