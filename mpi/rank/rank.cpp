#include "mpi/rank/rank.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <cstdio>

namespace twinrail::mpi {
namespace {

using namespace std::chrono_literals;
using runtime::Patience;

/// An MPI that is not blocked may still poll in vain this often in one call, as it drains its queues and
/// steps its nonblocking collectives.
constexpr int free_polls = 16;

// A loop that only watches the clock must end, so reads with no poll in between cost what a real one does.
constexpr int free_clock_reads = 4;
constexpr core::Time clock_read_cost = 20ns;
/// So that `time_limit` can stop such a loop.
constexpr core::Time longest_untold = 10ms;

core::Time processor_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

runtime::RankFile* map_rank_file() {
  const char* path = std::getenv(runtime::RankFile::variable);
  const backends::Descriptor file(path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1);
  void* memory =
      mmap(nullptr, sizeof(runtime::RankFile), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  return memory != MAP_FAILED ? static_cast<runtime::RankFile*>(memory) : nullptr;
}

} // namespace

thread_local Rank::Thread Rank::thread;

Rank::Rank(runtime::RankFile& file) : file_(file) {
  // A child that read a simulated clock would send this process's waiting calls a second time.
  pthread_atfork(nullptr, nullptr, [] { known()->owner_ = nullptr; });
}

Rank* Rank::find() {
  // It is never destroyed, since a program may call MPI from its exit handlers.
  static Rank* const found = [] {
    runtime::RankFile* file = map_rank_file();
    return instance = file != nullptr ? new Rank(*file) : nullptr;
  }();
  return found;
}

void Rank::end(std::string_view last_words) {
  file_.last_words.assign(last_words);
  file_.stage = std::min(file_.stage, Stage::running);
  (void)std::fflush(nullptr);
  _exit(1);
}

// The life of the process

void Rank::before_init() {
  if (stage() != Stage::before_init) end("called MPI_Init a second time; run one MPI program at a time");
  file_.stage = Stage::in_init;
  if (is_simulated()) {
    auto stream = backends::ByteStream::connect_to(file_.socket.c_str());
    if (!stream) end("cannot reach the simulation; its ranks must be on twinrail's node");
    server_ = &simulator_.emplace(std::move(*stream), file_.hello);
    return;
  }
  void* library = dlopen(file_.library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) end(std::string("cannot load twinrail: ") + dlerror());
  const auto open_rails =
      reinterpret_cast<decltype(&twinrail_open_rails)>(dlsym(library, "twinrail_open_rails"));
  server_ = open_rails(std::getenv(runtime::RankFile::variable));
}

bool Rank::after_init(bool allows_threads) {
  if (!has_endpoint_) return false;
  post({.verb = Call::Verb::start});
  file_.stage = Stage::running;
  if (!allows_threads && !is_simulated()) needs_lock_ = false;
  cost_of_mark_ = core::never;
  for (int tries = 0; tries < 32; ++tries) {
    const core::Time before = processor_time();
    cost_of_mark_ = std::min(cost_of_mark_, processor_time() - before);
  }
  return true;
}

void Rank::before_finalize(bool waits_for_launcher) {
  if (stage() != Stage::running) return;
  // The clock stays where it is now.
  if (is_simulated()) post({.verb = Call::Verb::tell_time});
  if (is_simulated()) outside_run_ += simulator_->now();
  file_.stage = Stage::in_finalize;
  post({.verb = Call::Verb::finalize});
  // Its polls would take simulated time, and how many it makes depends on the wall clock.
  waits_for_launcher_ = waits_for_launcher && is_simulated();
}

void Rank::after_finalize() {
  if (stage() != Stage::in_finalize) return;
  post({.verb = Call::Verb::close});
  file_.stage = Stage::finalized;
}

void Rank::enter(MpiFunction function) {
  thread.is_fresh = true;
  thread.has_peeked = false;
  thread.empty_polls = 0;
  if (thread.depth++ > 0) return;
  thread.function = function;
  if (!std::exchange(thread.is_known, true)) ++threads_seen_;
  if (!is_simulated()) return;
  if (threads_inside_++ > 0)
    end("called MPI from two threads at once, which a simulation does not allow; it provides "
        "MPI_THREAD_SERIALIZED");
  if (owner_.exchange(&thread) == &thread) charge_processor_time();
}

void Rank::leave() {
  if (--thread.depth > 0) return;
  thread.function = MpiFunction::unknown;
  if (std::exchange(thread.has_blocked, false)) server_->on_blocked_call_returned();
  if (!is_simulated()) return;
  if (file_.plan.cpu_factor > 0) processor_mark_ = processor_time();
  --threads_inside_;
}

// Calls

void Rank::post(Call& call) {
  const auto lock = lock_if_needed();
  call.function = thread.function;
  waits_for_launcher_ = false;
  const bool is_peek = call.verb == Call::Verb::peek || call.verb == Call::Verb::claim;
  if (call.verb <= Call::Verb::fetch && call.wants_completion) ++open_calls_;
  make(call);
  if (!is_peek) {
    note_activity();
  } else if (completions_.back().error == Completion::Error::no_message) {
    // MPI_Probe waits by peeking again and again.
    thread.has_peeked = true;
    on_empty_poll();
  }
}

void Rank::make(Call& call) {
  call.elapsed = std::exchange(elapsed_, {});
  if (call.verb == Call::Verb::poll) clock_reads_ = 0;
  for (const Completion& completion : server_->serve(call)) {
    completions_.push_back(completion);
    if (completion.is_last) --open_calls_;
  }
  // Outside the run the others do not wait for this rank's turn to end, so nothing may be held back.
  if (simulator_ && stage() != Stage::running) simulator_->flush();
}

/// MPIs wait by polling, so only the bounds of their calls tell a blocked rank from one that tests. A call
/// that begins with an empty poll may be a test, and pays for one poll. One that goes on polling in vain is
/// blocked.
void Rank::on_empty_poll() {
  if (thread.waits_off_network || waits_for_launcher_) return;
  const bool is_fresh = std::exchange(thread.is_fresh, false);
  // With nothing open, it waits for something other than the network, such as its launcher or a file.
  const bool awaits_network = open_calls_ > 0 || thread.has_peeked;
  const bool is_blocked = !is_fresh && ++thread.empty_polls > free_polls && awaits_network;
  if (is_blocked) thread.empty_polls = 0;
  thread.has_blocked = thread.has_blocked || is_blocked;

  if (is_simulated()) {
    if (is_blocked || (is_fresh && stage() == Stage::running))
      make({.verb = Call::Verb::poll, .patience = is_blocked ? Patience::until_news : Patience::one_poll});
    return;
  }
  // A thread that waited here would keep the others out.
  const bool is_alone = threads_seen_ <= 1 && thread.depth > 0;
  make({.verb = Call::Verb::poll,
        .patience = is_blocked && is_alone ? Patience::until_news : Patience::one_poll});
  if (is_blocked && !is_alone) sched_yield();
}

// Simulated time

void Rank::charge_processor_time() {
  if (file_.plan.cpu_factor == 0 || stage() != Stage::running) return;
  const core::Time before = std::exchange(processor_mark_, processor_time());
  const core::Time used = std::max(processor_mark_ - before - cost_of_mark_, core::Time());
  elapsed_ += core::from_seconds(core::to_seconds(used) * file_.plan.cpu_factor);
}

bool Rank::is_watching_clock() const { return clock_reads_ == free_clock_reads; }

core::Time Rank::read_clock() {
  const bool is_programs_own = is_in_simulated_time();
  const core::Time cost = is_programs_own && is_watching_clock() ? clock_read_cost : core::Time();
  if (is_programs_own) clock_reads_ = std::min(clock_reads_ + 1, free_clock_reads);
  if (stage() != Stage::running) return outside_run_ += cost;

  const std::lock_guard lock(mutex_);
  if (is_programs_own) charge_processor_time();
  elapsed_ += cost;
  if (is_programs_own && (simulator_->has_unanswered_calls() || elapsed_ > longest_untold)) {
    make({.verb = Call::Verb::tell_time});
    if (file_.plan.cpu_factor > 0) processor_mark_ = processor_time();
  }
  return outside_run_ + simulator_->now() + elapsed_;
}

bool Rank::sleep(core::Time duration) {
  if (stage() != Stage::running) {
    outside_run_ += duration;
    return false;
  }
  const std::lock_guard lock(mutex_);
  charge_processor_time();
  // A loop that sleeps for no time, until another rank has done something, must let that one run.
  elapsed_ += std::max(duration, clock_read_cost);
  make({.verb = Call::Verb::tell_time});
  if (file_.plan.cpu_factor > 0) processor_mark_ = processor_time();
  return true;
}

} // namespace twinrail::mpi
