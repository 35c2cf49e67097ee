#include "runtime/agent/real_job.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "runtime/agent/scenario_text.hpp"
#include "runtime/drivers/supervisor.hpp"
#include "runtime/host/seat_news.hpp"
#include "runtime/mpirun/program_job.hpp"

namespace twinrail::runtime {
namespace {

using core::Rank;
using scenarios::Scenario;
using Type = AgentMessage::Type;

/// Keeps a board of its own from the agents' news, to supervise the job by. It passes the news on to the
/// boards of the other nodes, through the first agent on each.
class RealJob {
public:
  explicit RealJob(const Scenario& stated)
      : scenario_(with_a_rail_for_each_device(stated)), text_(to_agent_text(stated)),
        trace_(stated.trace_file ? std::make_unique<TraceFile>(scenario_, stated.ranks) : nullptr),
        program_(scenario_), infos_(program_.rank_infos()), first_on_node_(find_first_on_each_node()),
        job_(scenario_, {stated.ranks, infos_.front().job_key, first_on_node_.size() > 1},
             backends::inherited_memory),
        results_(infos_.size()), reached_(infos_.size()) {
    require_memory_is_shared(scenario_, infos_);
    const AgentMessage text{Type::scenario, text_};
    for (Rank rank = 0; rank < stated.ranks; ++rank) {
      results_[index(rank)] = {.rank = rank, .died = true};
      program_.send(rank, text);
      program_.send(rank, AgentMessage::of(Type::plan, plan_for(rank)));
    }
  }

  Run run(const ProgressListener& on_progress) {
    const backends::Placement placement(false);
    Supervisor supervisor(job_, placement, nullptr);
    for (bool has_told_stop = false; !program_.all_ended();) {
      program_.attend(Supervisor::look_every, std::bind_front(&RealJob::hear, this));
      pass_barriers();
      supervisor.attend({});
      supervisor.watch(on_progress);
      if (job_.board.stop_requested() && !std::exchange(has_told_stop, true)) tell_nodes({Type::stop});
    }

    std::vector<std::string> crashes;
    bool is_trace_whole = true;
    for (RankResult& result : results_) {
      add_ending(result, crashes);
      is_trace_whole = is_trace_whole && program_.member(result.rank).ending->is_known;
    }
    Run run = supervisor.finish(std::move(results_));
    if (trace_ && is_trace_whole) trace_->finish(run.result, crashes);
    run.result.details.reset();
    return run;
  }

private:
  static std::size_t index(Rank rank) { return static_cast<std::size_t>(rank); }

  std::map<std::string, Rank> find_first_on_each_node() const {
    std::map<std::string, Rank> first;
    for (Rank rank = 0; rank < scenario_.ranks; ++rank) first.try_emplace(infos_[index(rank)].node, rank);
    return first;
  }

  RankPlan plan_for(Rank rank) const {
    const RankInfo& info = infos_[index(rank)];
    RankPlan plan{.is_simulated = false,
                  .job_key = job_.board.key(),
                  .rails = scenario_.rails.size(),
                  .spans_nodes = job_.board.spans_nodes(),
                  .is_first_on_node = first_on_node_.at(info.node) == rank,
                  .shares_its_core = turn_of(infos_, index(rank)).ranks > info.cores.size(),
                  .records = trace_ != nullptr};
    plan.backend.assign(name_of(scenario_.backend));
    return plan;
  }

  void tell_nodes(const AgentMessage& message, std::string_view but_not = {}) {
    for (const auto& [node, first] : first_on_node_) {
      if (node != but_not) program_.send(first, message);
    }
  }

  void hear(Rank rank, const AgentMessage& message) {
    const std::string& node = infos_[index(rank)].node;
    if (message.type == Type::trace_blocks) trace_->append(message.body);
    if (message.type == Type::result) results_[index(rank)] = unpack_result(message.body);
    if (message.type == Type::ending && message.as<Ending>().is_early()) job_.board.request_stop();
    for (Rank other = rank + 1; message.type == Type::memory && other < scenario_.ranks; ++other) {
      if (infos_[index(other)].node == node) program_.send(other, message);
    }
    if (message.type != Type::news) return;
    const auto news = message.as<SeatNews>();
    news.copy_to(job_.board, {});
    reached_[index(rank)] = news.dead ? UINT32_MAX : news.barriers_reached;
    if (news.stop) job_.board.request_stop();
    tell_nodes(message, node);
  }

  void pass_barriers() {
    for (const std::uint32_t reached = std::ranges::min(reached_);
         reached != UINT32_MAX && passed_ < reached;) {
      const auto barrier = static_cast<backends::Barrier>(++passed_);
      job_.board.pass(barrier);
      if (job_.board.spans_nodes()) tell_nodes(AgentMessage::of(Type::pass, barrier));
      if (trace_ && barrier == backends::Barrier::published) trace_->publish();
    }
  }

  void add_ending(RankResult& result, std::vector<std::string>& crashes) {
    const RankInfo& info = infos_[index(result.rank)];
    result.host = info.host;
    for (const auto& core : info.cores) result.cores.insert(result.cores.end(), core.begin(), core.end());

    const Ending& ending = *program_.member(result.rank).ending;
    // Once one rank has failed, a launcher may end the others.
    if (ending.complaint().empty() || (ending.is_early() && program_.first_to_fail() != result.rank)) return;
    const std::string sentence = fmt::format("Rank {} {}.", result.rank, ending.complaint());
    result.errors.add(sentence);
    // Only a signal can end a rank in the middle of a turn.
    if (ending.is_early() && WIFSIGNALED(ending.wait_status)) crashes.push_back(sentence);
  }

  Scenario scenario_;
  std::string text_;
  std::unique_ptr<TraceFile> trace_;
  ProgramJob program_;
  RankInfos infos_;
  std::map<std::string, Rank> first_on_node_;
  Job job_;
  RankResults results_;
  std::vector<std::uint32_t> reached_; ///< The barriers of each rank. A dead one is past them all.
  std::uint32_t passed_ = 0;
};

} // namespace

Run run_real_program(const Scenario& scenario, const ProgressListener& on_progress) {
  return RealJob(scenario).run(on_progress);
}

} // namespace twinrail::runtime
