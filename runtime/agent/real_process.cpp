#include "runtime/agent/real_process.hpp"

#include <fmt/core.h>

#include "backends/shm/exposure.hpp"
#include "runtime/agent/scenario_text.hpp"
#include "runtime/agent/shared_rank_file.hpp"
#include "runtime/drivers/real_rank.hpp"
#include "runtime/program/program_runner.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

[[noreturn]] void end_process(RankFile& file, Stage stage, std::string_view last_words = {}) {
  file.stage = stage;
  file.last_words.assign(last_words);
  (void)std::fflush(nullptr);
  _exit(0);
}

scenarios::Scenario scenario_in(const SharedRankFile& file) {
  scenarios::Scenario scenario = with_a_rail_for_each_device(
      from_agent_text(file.text(), scenarios::Backend(file->plan.backend.c_str())));
  if (scenario.rails.size() != file->plan.rails)
    throw Unavailable(R"(its node differs from twinrail's in devices, so give "all" a max_devices)");
  return scenario;
}

/// The driver of every real rank runs here too, inside the program's calls. So the program needs no thread
/// for it, and the protocol reads and writes the program's own buffers.
class RealProcess final : public CallServer, private Caller {
public:
  explicit RealProcess(const char* path)
      : file_(path), rank_(file_->hello.rank), scenario_(scenario_in(file_)),
        job_(scenario_, {scenario_.ranks, file_->plan.job_key, file_->plan.spans_nodes}, memory_),
        sleeper_(job_.board.seat(rank_).doorbell) {
    job_.board.seat(rank_).pid = getpid();
    backends::shm::allow_attach_by_descendants_of(file_->launcher_id);
    if (file_->plan.records) {
      // The recorder of faults looks for it, and only twinrail itself writes the file.
      scenario_.trace_file.emplace();
      trace_.emplace(spool_.emplace(file_->trace_spool.c_str()), rank_, memory_);
    }
    driver_.emplace(job_, rank_, job_.open_rails(rank_), sleeper_, file_->plan.shares_its_core,
                    trace_ ? &*trace_ : nullptr, [this](Session& session, const RealHost& /*host*/) {
                      return std::make_unique<ProgramRunner>(session, static_cast<Caller&>(*this));
                    });
    driver_->begin();
    proceed(false);
  }

  std::span<const Completion> serve(const Call& call) override {
    completions_.clear();
    call_ = &call;
    if (call.patience == Patience::until_news) is_blocked_.store(true, std::memory_order_relaxed);
    if (!file_->has_result) proceed(call.verb == Call::Verb::close);
    return completions_;
  }

  void on_blocked_call_returned() override {
    is_blocked_.store(false, std::memory_order_relaxed);
    set_in_application(true);
  }

private:
  /// The supervisor takes a rank that is in the program's own code for one that makes progress.
  void set_in_application(bool is_in) const {
    job_.board.seat(rank_).is_in_application.store(is_in, std::memory_order_relaxed);
  }

  void proceed(bool is_closing) {
    set_in_application(false);
    try {
      if (driver_->proceed()) return set_in_application(!is_blocked_.load(std::memory_order_relaxed));
      leave_result();
    } catch (const std::exception& error) {
      end_process(*file_, Stage::running, fmt::format("failed: {}", error.what()));
    }
    if (!is_closing || job_.board.stop_requested()) end_process(*file_, Stage::stopped);
  }

  [[gnu::cold]] void leave_result() {
    const RankResult result = driver_->end();
    if (result.died) job_.board.declare_dead(rank_);
    std::ranges::for_each(driver_->rails(), &backends::RealRail::before_exit);
    file_.set_text(pack(result));
    file_->has_result = true;
  }

  const Call* next_call(bool /*is_free*/) override { return std::exchange(call_, nullptr); }
  OwnBytes take_bytes(const Call& /*send*/) override { return nullptr; }

  void answer(core::Time /*since_start*/, std::span<const Messenger::Ended> ended) override {
    for (const Messenger::Ended& each : ended) {
      completions_.push_back(each.completion);
      if (each.completion.error != Completion::Error::no_message)
        is_blocked_.store(false, std::memory_order_relaxed);
    }
  }

  bool can_finalize() const override { return job_.board.deaths() == 0; }

  SharedRankFile file_;
  std::size_t memories_taken_ = 0;
  backends::MemorySource memory_ = [this](std::size_t size) {
    return backends::NodeMemory::map(file_->memories[memories_taken_++].c_str(), size);
  };
  core::Rank rank_;
  scenarios::Scenario scenario_;
  Job job_;
  backends::Sleeper sleeper_;
  std::optional<TraceFile> spool_;
  std::optional<TraceStream> trace_;
  std::optional<RealRank> driver_;

  const Call* call_ = nullptr;           ///< Until the runner has taken it.
  std::atomic<bool> is_blocked_ = false; ///< Between its polls, the MPI is only waiting too.
  std::vector<Completion> completions_;
};

} // namespace

CallServer& open_real_process(const char* rank_file) {
  try {
    // Peers may copy to and from its buffers until the process ends, so it is never freed.
    static auto* const process = new RealProcess(rank_file);
    return *process;
  } catch (const std::exception& error) {
    end_process(*SharedRankFile(rank_file), Stage::unavailable, error.what());
  }
}

} // namespace twinrail::runtime
