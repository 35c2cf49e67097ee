#include "runtime/launch/launched_job.hpp"

#include <fmt/core.h>

#include "runtime/control/news_hub.hpp"
#include "runtime/control/news_reporter.hpp"
#include "runtime/drivers/supervisor.hpp"
#include "runtime/host/memory_need.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using core::Rank;
using scenarios::Scenario;
using Type = ControlMessage::Type;

/// One rank's part in a run. Each supervises its own rank, and the lead also watches and judges the whole
/// job.
class LaunchedJob {
public:
  LaunchedJob(const Scenario& scenario, const Launch& launch)
      : scenario_(scenario), launch_(launch), sockets_(launch.sockets()), seating_(take_seat()),
        job_(scenario, {scenario.ranks, seating_.job_key, seating_.place.ranks_on_node < scenario.ranks},
             [this](std::size_t size) { return share_on_node(size); }),
        trace_(open_trace()), supervisor_(job_, *placement_, trace_.get()),
        reporter_(job_.board, launch.rank(), scenario.protocol.peer_timeout) {}

  Run run(const ProgressListener& on_progress) {
    supervisor_.start(launch_.rank(), seating_.place.turn, getppid());
    launch_.is_lead() ? lead(on_progress) : follow();
    Run run;
    launch_.together([&] {
      if (launch_.is_lead())
        run = naming_the_file(
            scenario_, [&] { return supervisor_.finish(std::move(results_), sockets_.lost().empty()); });
    });
    const std::string verdict = sockets_.scatter([&](std::size_t /*rank*/) {
      return run.crashed ? "crashed" : run.result.passed ? "passed" : "failed";
    });
    run.crashed = verdict == "crashed";
    run.result.passed = verdict == "passed";
    return run;
  }

private:
  struct Seating {
    std::uint64_t job_key = 0;
    RankPlace place;
  };

  // Before the run

  Seating take_seat() {
    launch_.together([&] { placement_.emplace(scenario_.uses_network()); });
    for (const std::string& text : sockets_.gather(RankInfo::of_this_process(*placement_).text()))
      infos_.push_back(RankInfo::from_text(text));
    places_ = places_of(infos_);
    const ControlMessage told{
        Type::step, sockets_.scatter([&](std::size_t rank) {
          return ControlMessage::of(Type::step, Seating{infos_.front().job_key, places_[rank]}).body;
        })};
    const auto seating = told.as<Seating>();
    launch_.together([&] {
      require_memory_is_shared(scenario_, infos_);
      require_enough_memory(scenario_, seating.place.ranks_on_node);
    });
    return seating;
  }

  /// The node's first rank makes it, and the others open it.
  backends::SharedMemory share_on_node(std::size_t size) {
    std::optional<backends::NodeMemory> made;
    launch_.together([&] {
      if (launch_.rank() == seating_.place.first_on_node) made.emplace(size);
    });
    const std::vector<std::string> names = sockets_.gather(made ? made->name() : "");
    const std::string name = sockets_.scatter(
        [&](std::size_t rank) { return names[static_cast<std::size_t>(places_[rank].first_on_node)]; });
    std::optional<backends::SharedMemory> memory;
    launch_.together([&] { memory = backends::NodeMemory::map(name, size); });
    return std::move(*memory);
  }

  /// The file on the lead, and elsewhere a spool.
  std::unique_ptr<TraceFile> open_trace() const {
    std::unique_ptr<TraceFile> trace;
    launch_.together([&] {
      if (scenario_.trace_file)
        trace = launch_.is_lead() ? std::make_unique<TraceFile>(scenario_, scenario_.ranks)
                                  : std::make_unique<TraceFile>();
    });
    return trace;
  }

  // The run

  /// Ranks wait for their supervisors before the start and after their work, and are disturbed by them in
  /// between.
  std::chrono::milliseconds nap() const {
    const bool is_at_work =
        job_.board.passed(backends::Barrier::start) && !job_.board.passed(backends::Barrier::end);
    return is_at_work && !job_.board.stop_requested() ? reporter_.times().nap(Supervisor::look_every) : 1ms;
  }

  /// It looks at all sockets in one go, so its work grows only with the ranks.
  void lead(const ProgressListener& on_progress) {
    NewsHub hub(job_.board, infos_, scenario_.protocol.peer_timeout,
                [this](Rank rank, const ControlMessage& bulletin) {
                  rank == 0 ? reporter_.apply(bulletin) : sockets_.to(rank).send(bulletin);
                });
    results_.resize(infos_.size());
    has_result_.resize(infos_.size());
    while (!supervisor_.all_ended() || std::count(has_result_.begin() + 1, has_result_.end(), false) > 0) {
      supervisor_.attend(nap());
      if (const auto news = reporter_.next_news()) hub.hear(0, *news);
      for (Rank rank = 1; rank < scenario_.ranks; ++rank) hear(rank, hub);
      for (const auto& [rank, ending] : hub.find_lost()) give_up(rank, ending, hub);
      supervisor_.watch(on_progress);
      hub.publish();
    }
    results_.front() = std::move(supervisor_.take_rank_results().front());
    for (Rank rank = 1; rank < scenario_.ranks; ++rank) sockets_.to(rank).send({Type::all_ended});
  }

  void hear(Rank rank, NewsHub& hub) {
    ControlSocket& socket = sockets_.to(rank);
    if (socket.is_closed()) return;
    while (const auto message = socket.receive()) {
      hub.hear(rank, *message);
      if (message->type == Type::trace_blocks) trace_->append(message->body);
      if (message->type != Type::result) continue;
      results_[static_cast<std::size_t>(rank)] = unpack_result(message->body);
      has_result_[static_cast<std::size_t>(rank)] = true;
    }
    if (socket.is_closed()) give_up(rank, "was ended by its launcher, or its node was lost", hub);
  }

  void give_up(Rank rank, const std::string& ending, NewsHub& hub) {
    const auto index = static_cast<std::size_t>(rank);
    sockets_.lose(rank);
    hub.give_up(rank);
    if (has_result_[index]) return;
    has_result_[index] = true;
    results_[index] = {.rank = rank, .died = true};
    results_[index].ending = ending;
    results_[index].host = infos_[index].host;
  }

  void follow() {
    ControlSocket& lead = sockets_.to(0);
    for (bool has_told_result = false;;) {
      if (const auto news = reporter_.next_news()) lead.send(*news);
      // A spool is taken only as fast as the lead reads it.
      bool has_blocks = trace_ != nullptr;
      while (has_blocks && !lead.has_unsent()) {
        const std::string blocks = trace_->take_spooled();
        has_blocks = !blocks.empty();
        if (has_blocks) lead.send({Type::trace_blocks, blocks});
      }
      if (supervisor_.all_ended() && !has_blocks && !std::exchange(has_told_result, true))
        lead.send({Type::result, pack(supervisor_.take_rank_results().front())});

      while (const auto message = lead.receive()) {
        if (message->type == Type::all_ended) return;
        reporter_.apply(*message);
      }
      if (lead.is_closed()) throw Unavailable("");
      if (seating_.place.first_on_node != 0 && reporter_.has_lost_lead()) {
        lead.close();
        throw Unavailable(fmt::format("rank {} on {} no longer hears from rank 0", launch_.rank(),
                                      backends::Placement::host_name()));
      }
      supervisor_.attend(nap(), lead.events());
    }
  }

  const Scenario& scenario_;
  const Launch& launch_;
  RankSockets& sockets_;
  std::optional<backends::Placement> placement_;
  // Only the lead has these four, by rank.
  RankInfos infos_;
  std::vector<RankPlace> places_;
  RankResults results_;
  std::vector<bool> has_result_;

  Seating seating_;
  Job job_;
  std::unique_ptr<TraceFile> trace_;
  Supervisor supervisor_;
  NewsReporter reporter_;
};

} // namespace

Run run_launched_job(const Scenario& scenario, const Launch& launch, const ProgressListener& on_progress) {
  return LaunchedJob(scenario, launch).run(on_progress);
}

} // namespace twinrail::runtime
