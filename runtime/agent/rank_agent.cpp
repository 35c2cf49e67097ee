#include "runtime/agent/rank_agent.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <deque>
#include <iostream>

#include "backends/posix/child_signals.hpp"
#include "runtime/agent/scenario_text.hpp"
#include "runtime/agent/shared_rank_file.hpp"
#include "runtime/control/control_port.hpp"
#include "runtime/control/news_reporter.hpp"
#include "runtime/host/job.hpp"
#include "runtime/host/rank_info.hpp"
#include "runtime/mpirun/agent.hpp"
#include "runtime/recording/trace_file.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using Type = ControlMessage::Type;

constexpr auto look_at_board_every = 10ms;
/// How long a rank that is told to stop has for its result. One that computes does not hear of the stop.
constexpr core::Time stop_grace = 3s;

core::Rank rank_from_launcher() {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::stoi(rank);
  }
  throw Unavailable("the launcher has not given this process a rank");
}

/// Through twinrail's socket file where that is in reach, which it is on twinrail's own node.
ControlSocket connect_to_twinrail(RankFile& file, core::Rank rank) {
  const char* ticket = std::getenv(job_variable);
  if (ticket == nullptr)
    throw Unavailable(
        fmt::format("{} is not set; only twinrail starts this program, and the launcher must pass "
                    "that variable on",
                    job_variable));
  std::istringstream words(ticket);
  std::string host;
  std::string port;
  std::string path;
  std::getline(words >> file.hello.key >> host >> port >> std::ws, path);
  file.socket.assign(path);
  file.hello.rank = rank;
  file.hello.version.assign(TWINRAIL_VERSION);
  Hello own = file.hello;
  own.is_agent = true;
  if (backends::Descriptor near = ControlPort::call_file(path, own); near.is_open())
    return ControlSocket(std::move(near));
  if (host == "none") {
    throw Unavailable(
        fmt::format("{} is not twinrail's node; a job across nodes needs a real network backend, "
                    R"(and a rail whose "device" leads from one to the other)",
                    backends::Placement::host_name()));
  }
  backends::Descriptor far = ControlPort::call(host + " " + port, own);
  if (!far.is_open())
    throw Unavailable(fmt::format(R"(cannot reach twinrail at {} port {} ({}); set the rail's "device")",
                                  host, port, std::strerror(errno)));
  return ControlSocket(std::move(far));
}

void prepend_to_variable(const char* name, const std::string& entry) {
  const char* old = std::getenv(name);
  setenv(name, (old != nullptr && *old != '\0' ? entry + ":" + old : entry).c_str(), 1);
}

class RankAgent {
public:
  RankAgent() : file_(file_memory_.path()), twinrail_(connect_to_twinrail(*file_ = {}, rank_)) {
    file_->library.assign(library_path().string());
    file_->launcher_id = getppid();
    tell({Type::rank_info, RankInfo::of_this_process(backends::Placement(false)).text()});
  }

  /// Until twinrail lets go of it. Its launcher would end the other ranks if it left earlier.
  void run() {
    try {
      while (!has_plan_) await_message();
      if (!file_->plan.is_simulated) open_board();
      start_program();
    } catch (const Unavailable& error) {
      Ending ending{Stage::unavailable};
      ending.last_words.assign(error.what());
      tell(ControlMessage::of(Type::ending, ending));
    }
    for (;;) {
      while (const auto message = twinrail_.receive()) hear(*message);
      if (twinrail_.is_closed()) throw Released();
      std::array<pollfd, 2> events{{twinrail_.events(), {signals_.descriptor(), POLLIN, 0}}};
      poll(events.data(), events.size(),
           job_ ? static_cast<int>(reporter_->times().nap(look_at_board_every).count()) : -1);
      signals_.clear();
      if (int status = 0; program_ > 0 && waitpid(program_, &status, WNOHANG) == program_)
        on_program_ended(status);
      if (job_) attend_to_board();
    }
  }

  struct Released {};

private:
  void tell(const ControlMessage& message) { twinrail_.send(message); }

  void await_message() {
    const auto message = twinrail_.await();
    if (!message) throw Released();
    hear(*message);
  }

  void hear(const ControlMessage& message) {
    const std::string& body = message.body;
    switch (message.type) {
    case Type::argument: return arguments_.push_back(body);
    case Type::setting:
      setenv(body.substr(0, body.find('=')).c_str(), body.substr(body.find('=') + 1).c_str(), 1);
      return;
    case Type::scenario: return file_.set_text(body);
    case Type::plan:
      file_->plan = message.as<RankPlan>();
      has_plan_ = true;
      return;
    case Type::memory: return offered_memories_.push_back(body);
    default:
      if (reporter_) reporter_->apply(message);
    }
  }

  void start_program() {
    setenv(RankFile::variable, file_memory_.path().c_str(), 1);
    prepend_to_variable("FI_PROVIDER_PATH", mpi_folder());
    // By name and not by path, since the loader would split a path at a space.
    prepend_to_variable("LD_LIBRARY_PATH", mpi_folder());
    prepend_to_variable("LD_PRELOAD", "libtwinrail-fi.so");
    std::vector<const char*> words;
    for (const std::string& argument : arguments_) words.push_back(argument.c_str());
    words.push_back(nullptr);

    program_ = fork();
    if (program_ < 0) throw Unavailable(fmt::format("cannot start a process: {}", std::strerror(errno)));
    if (program_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_.restore();
    if (job_) backends::Sleeper::block_signal();
    execvp(words.front(), const_cast<char* const*>(words.data()));
    file_->last_words.assign(
        fmt::format("cannot run {}: {}; check its path", words.front(), std::strerror(errno)));
    file_->stage = Stage::not_found;
    _exit(127);
  }

  void on_program_ended(int status) {
    program_ = 0;
    const Ending ending{has_killed_ ? Stage::stopped : file_->stage, status, true, file_->last_words};
    if (job_) {
      if (!file_->has_result) {
        // It may have died in the middle of a write and blocked a queue, so the others cannot go on.
        job_->board.request_stop();
        job_->board.declare_dead(rank_);
      }
      if (trace_) trace_->close();
      tell_news(true);
      if (file_->has_result) tell({Type::result, file_.text()});
    }
    tell(ControlMessage::of(Type::ending, ending));
  }

  // Only on real rails.

  void open_board() {
    const RankPlan& plan = file_->plan;
    scenario_ = from_agent_text(file_.text(), scenarios::Backend(plan.backend.c_str()));
    job_.emplace(scenario_, backends::JobBoard::Job{scenario_.ranks, plan.job_key, plan.spans_nodes},
                 [&](std::size_t size) {
                   return plan.is_first_on_node ? make_memory(size, true) : await_memory(size);
                 });
    reporter_.emplace(job_->board, rank_, scenario_.protocol.peer_timeout);
    if (!plan.records) return;
    file_->trace_spool.assign(spool_.emplace().spool_path());
    trace_.emplace(*spool_, rank_, [this](std::size_t size) { return make_memory(size, false); });
  }

  backends::SharedMemory make_memory(std::size_t size, bool is_for_node) {
    const std::string name = own_memories_.emplace_back(size).name();
    if (is_for_node) tell({Type::memory, name});
    return map_memory(name, size);
  }

  backends::SharedMemory await_memory(std::size_t size) {
    while (offered_memories_.size() <= memories_mapped_) await_message();
    return map_memory(offered_memories_[memories_mapped_], size);
  }

  backends::SharedMemory map_memory(const std::string& name, std::size_t size) {
    file_->memories[memories_mapped_++].assign(name);
    return backends::NodeMemory::map(name, size);
  }

  void attend_to_board() {
    const backends::JobBoard& board = job_->board;
    tell_news(false);
    if (program_ == 0) return;
    if (file_->plan.is_far && reporter_->has_lost_lead())
      throw Unavailable("this node no longer hears from the job");
    if (!board.stop_requested()) stop_seen_at_ = board.now();
    if (board.now() > stop_seen_at_ + stop_grace && !file_->has_result && !std::exchange(has_killed_, true))
      kill(program_, SIGKILL);
  }

  /// Until the last, a spool is taken only as fast as twinrail reads it.
  void tell_news(bool is_last) {
    if (const auto news = reporter_->next_news()) tell(*news);
    for (std::string blocks;
         spool_ && (is_last || !twinrail_.has_unsent()) && !(blocks = spool_->take_spooled()).empty();)
      tell({Type::trace_blocks, blocks});
  }

  backends::ChildSignals signals_;
  core::Rank rank_ = rank_from_launcher();
  backends::MemoryFile file_memory_{sizeof(RankFile)};
  SharedRankFile file_;
  ControlSocket twinrail_;
  std::vector<std::string> arguments_;
  bool has_plan_ = false;
  pid_t program_ = 0;
  bool has_killed_ = false;

  scenarios::Scenario scenario_;
  std::deque<backends::NodeMemory> own_memories_;
  std::vector<std::string> offered_memories_;
  std::size_t memories_mapped_ = 0;
  std::optional<Job> job_;
  std::optional<TraceFile> spool_;
  std::optional<TraceStream> trace_;
  std::optional<NewsReporter> reporter_;
  core::Time stop_seen_at_{};
};

} // namespace

int run_rank_agent() {
  try {
    RankAgent().run();
  } catch (const RankAgent::Released&) {
    // The program, if it still runs, is killed when this process ends.
  } catch (const std::exception& error) {
    std::cerr << fmt::format("twinrail: {}\n", error.what());
    return 3;
  }
  return 0;
}

} // namespace twinrail::runtime
