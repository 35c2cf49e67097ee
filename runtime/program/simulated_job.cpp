#include "runtime/program/simulated_job.hpp"

#include <fmt/core.h>

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using core::Rank;

core::Time processor_time_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

} // namespace

SimulatedJob::SimulatedJob(const scenarios::Scenario& scenario) : job_(scenario) {
  timeout_ = scenario.command->timeout;
  for (Rank rank = 0; rank < scenario.ranks; ++rank) {
    processes_.emplace_back(*this, rank);
    job_.send(rank, ControlMessage::of(
                        ControlMessage::Type::plan,
                        RankPlan{.ranks = scenario.ranks, .cpu_factor = scenario.cpu_factor.value_or(0)}));
  }
  begin_free_phase();
}

void SimulatedJob::begin_free_phase() {
  began_at_ = last_answer_at_ = last_work_at_ = WallClock::now();
  has_traffic_ = false;
}

const Call* SimulatedJob::Process::next_call(bool is_free) {
  is_free ? await_call_while_free() : await_turns_end();
  if (pending_ && pending_->verb == Call::Verb::finalize && ++job_.finalizing_ == job_.processes_.size())
    job_.begin_free_phase();
  taken_ = std::exchange(pending_, std::nullopt);
  return taken_ ? &*taken_ : nullptr;
}

void SimulatedJob::Process::read_call() {
  pending_ = member_.process->get<Call>();
  has_closed_ = !pending_ || pending_->verb == Call::Verb::close;
  if (!has_closed_ && pending_->verb != Call::Verb::start && !std::exchange(job_.has_traffic_, true))
    job_.last_work_at_ = job_.last_answer_at_ = WallClock::now();
}

bool SimulatedJob::Process::has_worked() {
  constexpr core::Time background_noise = 500us;
  if (!member_.process) return true;
  const core::Time before = std::exchange(processor_time_, processor_time_of(member_.process_id));
  return processor_time_ - before > background_noise;
}

/// A process may compute for as long as it likes. One that sleeps in the kernel probably waits for another
/// rank by some way of its own, and that rank cannot run meanwhile.
void SimulatedJob::Process::await_turns_end() {
  constexpr auto look_every = 200ms;
  core::Time idle_for{};
  while (!pending_ && !job_.has_failed()) {
    if (may_call() && stream().is_readable(look_every)) {
      read_call();
      continue;
    }
    job_.job_.attend(may_call() ? 0ms : look_every);
    idle_for = has_worked() ? core::Time() : idle_for + look_every;
    if (idle_for < job_.timeout_) continue;
    job_.hang_ = {rank_,
                  fmt::format("has waited outside MPI for {:g} s, and no other rank runs meanwhile; if it "
                              "only reads its input, raise --launch-timeout",
                              core::to_seconds(idle_for))};
  }
}

/// Where no rank sends a message, as in Open MPI, it simply waits, and nothing depends on the wall clock.
/// Otherwise a silent process may be waiting for one that needs an answer, so it must give way.
void SimulatedJob::Process::await_call_while_free() {
  while (!pending_ && !job_.has_failed()) {
    if (may_call() && stream().is_readable()) {
      read_call();
    } else if (job_.has_traffic_ && job_.is_at_rest()) {
      job_.job_.attend(0ms);
      break;
    } else {
      job_.hear_free_processes();
    }
    if (WallClock::now() - job_.began_at_ < job_.timeout_) continue;
    job_.hang_ = {rank_, fmt::format("did not get through {} within {:g} s; raise --launch-timeout",
                                     job_.finalizing_ > 0 ? "MPI_Finalize" : "MPI_Init",
                                     core::to_seconds(job_.timeout_))};
  }
}

/// Whether all have got as far as they can without an answer, so that who gives way does not depend on who is
/// slow. A process that spins while it waits never comes to rest, and is given a while.
bool SimulatedJob::is_at_rest() const {
  const WallClock::time_point now = WallClock::now();
  return now > std::max(last_answer_at_, last_work_at_) + 200ms ||
         now > last_answer_at_ + 2s + 200ms * processes_.size();
}

void SimulatedJob::hear_free_processes() {
  std::vector<pollfd> streams;
  bool has_unread = false;
  for (const Process& process : processes_) {
    if (!process.may_call()) continue;
    streams.push_back({process.stream().descriptor(), POLLIN, 0});
    has_unread = has_unread || process.stream().has_unread();
  }
  job_.attend(has_unread ? 0ms : 20ms, {}, std::move(streams));
  for (Process& process : processes_) {
    if (process.may_call() && process.stream().is_readable()) process.read_call();
    if (has_traffic_ && process.has_worked()) last_work_at_ = WallClock::now();
  }
}

OwnBytes SimulatedJob::Process::take_bytes(const Call& send) {
  OwnBytes bytes = std::make_unique_for_overwrite<std::byte[]>(send.size);
  member_.process->read(bytes.get(), send.size);
  return bytes;
}

void SimulatedJob::Process::answer(core::Time since_start, std::span<const Messenger::Ended> ended) {
  backends::ByteStream& to = *member_.process;
  to.put(Answer{since_start, ended.size()});
  for (const auto& [completion, bytes] : ended) {
    to.put(completion);
    to.write(bytes.get(), completion.bytes_received());
  }
  to.flush();
  job_.last_answer_at_ = WallClock::now();
}

void SimulatedJob::add_endings(RankResults& results, bool was_cut_short) {
  const auto blame = [&](Rank rank, const std::string& complaint) -> RankResult& {
    RankResult& result = results[static_cast<std::size_t>(rank)];
    if (!complaint.empty()) result.errors.add(fmt::format("Rank {} {}.", rank, complaint));
    return result;
  };
  if (const auto first = job_.first_to_fail(); first && was_cut_short) {
    blame(*first, job_.member(*first).ending->complaint()).died = true;
  } else if (hang_) {
    blame(hang_->first, hang_->second).died = true;
  } else if (!was_cut_short && finalizing_ == processes_.size()) {
    while (!job_.all_ended()) job_.attend(1s);
    for (Rank rank = 0; rank < std::ssize(results); ++rank)
      blame(rank, job_.member(rank).ending->complaint());
  }
}

} // namespace twinrail::runtime
