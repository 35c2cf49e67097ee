#include "runtime/launch/launched_job.hpp"

#include "runtime/host/memory_need.hpp"
#include "runtime/host/rank_info.hpp"
#include "runtime/launch/relay.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using core::Rank;
using scenarios::Scenario;

RankInfos exchange_rank_infos(const Launch& launch, const backends::Placement& placement) {
  RankInfos ranks;
  for (const std::string& text : launch.exchange(RankInfo::of_this_process(placement).text()))
    ranks.push_back(RankInfo::from_text(text));
  return ranks;
}

/// The node's first rank makes it, and the others open it.
backends::SharedMemory share_on_node(std::size_t size, const Launch& launch, std::size_t first_on_node) {
  std::optional<backends::NodeMemory> made;
  launch.together([&] {
    if (static_cast<std::size_t>(launch.rank()) == first_on_node) made.emplace(size);
  });
  const std::string path = launch.exchange(made ? made->path() : "")[first_on_node];
  std::optional<backends::SharedMemory> memory;
  launch.together([&] { memory = backends::NodeMemory::map(path, size); });
  return std::move(*memory);
}

Run finish_on_lead(Supervisor& supervisor, const Launch& launch, const Scenario& scenario) {
  RankResults rank_results;
  for (const std::string& packed : launch.gather(pack(supervisor.take_rank_results().front())))
    rank_results.push_back(unpack_result(packed));
  Run run;
  launch.together([&] {
    if (launch.is_lead())
      run = naming_the_file(scenario, [&] { return supervisor.finish(std::move(rank_results)); });
  });
  const std::string verdict =
      launch.exchange(run.crashed         ? "crashed"
                      : run.result.passed ? "passed"
                                          : "failed")
          .front();
  run.crashed = verdict == "crashed";
  run.result.passed = verdict == "passed";
  return run;
}

} // namespace

Run run_launched_job(const Scenario& scenario, const Launch& launch, const ProgressListener& on_progress) {
  std::optional<backends::Placement> placement;
  launch.together([&] { placement.emplace(scenario.uses_network()); });
  const RankInfos ranks = exchange_rank_infos(launch, *placement);
  const auto self = static_cast<std::size_t>(launch.rank());
  std::vector<bool> is_local;
  for (const RankInfo& other : ranks) is_local.push_back(other.node == ranks[self].node);
  const auto local_ranks = static_cast<Rank>(std::ranges::count(is_local, true));
  launch.together([&] {
    require_memory_is_shared(scenario, ranks);
    require_enough_memory(scenario, local_ranks);
  });

  const auto first_on_node =
      static_cast<std::size_t>(std::find(is_local.begin(), is_local.end(), true) - is_local.begin());
  const Job job(scenario, {scenario.ranks, ranks.front().job_key, local_ranks < scenario.ranks},
                [&](std::size_t size) { return share_on_node(size, launch, first_on_node); });
  std::unique_ptr<TraceFile> trace;
  launch.together([&] {
    if (scenario.trace_file)
      trace = launch.is_lead() ? std::make_unique<TraceFile>(scenario, scenario.ranks)
                               : std::make_unique<TraceFile>();
  });
  Supervisor supervisor(job, *placement, trace.get());
  supervisor.start(launch.rank(), turn_of(ranks, self), getppid());
  for (Relay relay(job.board, launch, is_local, trace.get()); relay.next_round(supervisor);) {
    if (launch.is_lead()) supervisor.watch(on_progress);
  }
  return finish_on_lead(supervisor, launch, scenario);
}

} // namespace twinrail::runtime
