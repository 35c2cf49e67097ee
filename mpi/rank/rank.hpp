#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "mpi/rank/simulator_link.hpp"
#include "runtime/mpirun/rank_file.hpp"

namespace twinrail::mpi {

using runtime::Call;
using runtime::Completion;
using runtime::MpiFunction;
using runtime::Stage;

/// This process as a rank of twinrail's job. The shim tells it where MPI calls begin and end, and the
/// provider gives it their sends, receives and polls.
class Rank {
public:
  /// Null unless twinrail has started this process.
  static Rank* find();
  /// Null until the first `find`. It is safe to call from anywhere.
  static Rank* known() { return instance.load(std::memory_order_acquire); }

  core::Rank number() const { return file_.hello.rank; }
  core::Rank ranks() const { return file_.plan.ranks; }
  Stage stage() const { return file_.stage; }
  bool is_simulated() const { return file_.plan.is_simulated; }
  /// Ends the process, and with it the run. twinrail shows "Rank N" and then these words.
  [[noreturn]] void end(std::string_view last_words);

  // For the shim.

  void enter(MpiFunction function);
  void leave();
  void before_init();
  /// False if the MPI has not opened the provider. It `allows_threads` if several may be inside it at once.
  bool after_init(bool allows_threads);
  /// An MPI that `waits_for_launcher` next is not blocked on what the program has left open.
  void before_finalize(bool waits_for_launcher);
  void after_finalize();
  /// Runs a wait for something other than the network. Its polls take no time, and do not end the rank's
  /// turn.
  static void wait_off_network(auto wait) {
    thread.waits_off_network = true;
    wait();
    thread.waits_off_network = false;
  }

  /// Whether this thread sees simulated time now. Inside MPI it does not, since MPI's own timers serve its
  /// launcher, which runs in real time.
  bool is_in_simulated_time() const { return is_simulated() && thread.depth == 0 && owner_ == &thread; }
  /// Since the first call, and so also before MPI_Init and after MPI_Finalize.
  core::Time read_clock();
  /// Whether the program has read the clock again and again, with no poll in between.
  bool is_watching_clock() const;
  /// False if the sleep has to take real time too, because the simulation is not running.
  bool sleep(core::Time duration);

  // For the provider.

  /// Whether the MPI is choosing its provider now, as opposed to a rail choosing its own.
  bool is_mpi_starting() const { return stage() == Stage::in_init && server_ != nullptr; }
  void on_endpoint_opened() { has_endpoint_ = true; }
  /// It fills in the rest of the call.
  void post(Call& call);
  void post(Call&& call) { post(call); }
  /// Polls if no completion is waiting. Then hands them to `take` for as long as that returns true, and says
  /// whether any is left.
  bool poll(auto take) {
    const auto lock = lock_if_needed();
    if (completions_.empty()) on_empty_poll();
    for (; taken_ < completions_.size() && take(completions_[taken_]); ++taken_) {
      if (completions_[taken_].error != Completion::Error::no_message) note_activity();
    }
    if (2 * taken_ >= completions_.size())
      completions_.erase(completions_.begin(), completions_.begin() + std::exchange(taken_, 0));
    return !completions_.empty();
  }

private:
  struct Thread {
    int depth = 0; ///< MPI functions call each other.
    MpiFunction function{};
    bool is_known = false;
    // In the present MPI call.
    bool is_fresh = false;
    bool has_peeked = false;
    bool has_blocked = false;
    bool waits_off_network = false;
    int empty_polls = 0;
  };

  explicit Rank(runtime::RankFile& file);

  /// Taking it would wait for the last frame to reach the peer's cache.
  std::unique_lock<std::mutex> lock_if_needed() {
    return needs_lock_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }
  void note_activity() {
    thread.is_fresh = false;
    thread.empty_polls = 0;
  }
  void on_empty_poll();
  void make(Call& call);
  void make(Call&& call) { make(call); }
  void charge_processor_time();

  static inline std::atomic<Rank*> instance;
  static thread_local Thread thread;

  runtime::RankFile& file_;
  std::mutex mutex_;
  runtime::CallServer* server_ = nullptr;
  std::optional<SimulatorLink> simulator_;
  std::vector<Completion> completions_;
  std::size_t taken_ = 0;           ///< Of those.
  std::size_t open_calls_ = 0;      ///< That are yet to complete.
  bool waits_for_launcher_ = false; ///< Until the next post.
  bool has_endpoint_ = false;
  bool needs_lock_ = true;
  std::atomic<int> threads_seen_ = 0;

  // Only in a simulation.
  std::atomic<const Thread*> owner_ = &thread; ///< The thread that last called MPI.
  std::atomic<int> threads_inside_ = 0;
  core::Time outside_run_{}; ///< What has passed before MPI_Init and after MPI_Finalize.
  core::Time elapsed_{};     ///< Of which the simulator has not been told.
  core::Time processor_mark_{};
  core::Time cost_of_mark_{};
  int clock_reads_ = 0;
};

} // namespace twinrail::mpi
