#include "runtime/agent/real_job.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "runtime/agent/scenario_text.hpp"
#include "runtime/control/news_hub.hpp"
#include "runtime/drivers/supervisor.hpp"
#include "runtime/mpirun/program_job.hpp"

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using core::Rank;
using scenarios::Scenario;
using Type = ControlMessage::Type;

/// Keeps a board of its own from the agents' news, to supervise the job by.
class RealJob {
public:
  explicit RealJob(const Scenario& stated)
      : scenario_(with_a_rail_for_each_device(stated)), text_(to_agent_text(stated)),
        trace_(stated.trace_file ? std::make_unique<TraceFile>(scenario_, stated.ranks) : nullptr),
        program_(scenario_), infos_(program_.rank_infos()), places_(places_of(infos_)),
        job_(scenario_, {stated.ranks, infos_.front().job_key, places_.front().ranks_on_node < stated.ranks},
             backends::inherited_memory),
        results_(infos_.size()), hub_(job_.board, infos_, scenario_.protocol.peer_timeout,
                                      std::bind_front(&ProgramJob::send, &program_)) {
    require_memory_is_shared(scenario_, infos_);
    const ControlMessage text{Type::scenario, text_};
    for (Rank rank = 0; rank < stated.ranks; ++rank) {
      results_[index(rank)] = {.rank = rank, .died = true};
      program_.send(rank, text);
      program_.send(rank, ControlMessage::of(Type::plan, plan_for(rank)));
    }
  }

  Run run(const ProgressListener& on_progress) {
    const backends::Placement placement(false);
    Supervisor supervisor(job_, placement, nullptr);
    const ProgramJob::Listener listener = std::bind_front(&RealJob::hear, this);
    while (!program_.all_ended()) {
      // While the ranks are at work it takes their news in one go, so its work grows only with their number.
      const bool is_at_work =
          job_.board.passed(backends::Barrier::start) && !job_.board.passed(backends::Barrier::finalizing);
      const auto nap = hub_.times().nap(Supervisor::look_every);
      supervisor.attend(is_at_work ? nap : 0ms);
      program_.attend(is_at_work ? 0ms : nap, listener);
      for (const auto& [rank, ending] : hub_.find_lost()) program_.lose(rank, ending, listener);
      supervisor.watch(on_progress);
      hub_.publish();
      if (trace_ && job_.board.passed(backends::Barrier::published) &&
          !std::exchange(is_trace_published_, true))
        trace_->publish();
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

  RankPlan plan_for(Rank rank) const {
    const RankInfo& info = infos_[index(rank)];
    RankPlan plan{.ranks = scenario_.ranks,
                  .is_simulated = false,
                  .job_key = job_.board.key(),
                  .rails = scenario_.rails.size(),
                  .spans_nodes = job_.board.spans_nodes(),
                  .is_first_on_node = places_[index(rank)].first_on_node == rank,
                  .shares_its_core = places_[index(rank)].turn.ranks > info.cores.size(),
                  .records = trace_ != nullptr,
                  .is_far = hub_.is_far(rank)};
    plan.backend.assign(name_of(scenario_.backend));
    return plan;
  }

  void hear(Rank rank, const ControlMessage& message) {
    hub_.hear(rank, message);
    if (message.type == Type::trace_blocks) trace_->append(message.body);
    if (message.type == Type::result) results_[index(rank)] = unpack_result(message.body);
    if (message.type == Type::ending && message.as<Ending>().is_early()) hub_.give_up(rank);
    for (Rank other = rank + 1; message.type == Type::memory && other < scenario_.ranks; ++other) {
      if (places_[index(other)].first_on_node == rank) program_.send(other, message);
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
  std::vector<RankPlace> places_;
  Job job_;
  RankResults results_;
  NewsHub hub_;
  bool is_trace_published_ = false;
};

} // namespace

Run run_real_program(const Scenario& scenario, const ProgressListener& on_progress) {
  return RealJob(scenario).run(on_progress);
}

} // namespace twinrail::runtime
