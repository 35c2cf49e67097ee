#pragma once

#include <sys/types.h>

#include <atomic>
#include <optional>

#include "backends/shared_memory.hpp"
#include "core/types.hpp"

namespace twinrail::backends {

/// Lets an idle rank sleep until someone has news for it.
///
/// Ringing takes no fence, which would cost a sender more than the rest of a small send. So a sleeper
/// calls `prepare`, polls a little longer for stores that were on their way, and never sleeps unbounded.
class Doorbell {
public:
  void ring() {
    if (sleeping_.load(std::memory_order_relaxed) != 0) wake();
  }
  void prepare() { sleeping_.store(1); }
  void cancel() { sleeping_.store(0, std::memory_order_relaxed); }
  void sleep(core::Time at_most);

private:
  void wake();

  std::atomic<std::uint32_t> sleeping_;
};

/// The points at which a job's ranks wait for each other, in order.
enum class Barrier : std::uint8_t { warmed_up = 1, start, end };

/// What the ranks of a local job and their supervisor share apart from the rails, and so out of reach of
/// injected faults: a clock, barriers, signs of life and the order to stop.
class JobBoard {
public:
  struct Seat {
    // Peers read this line for every frame, so what changes often is in the next one.
    alignas(2 * cache_line) Doorbell doorbell;
    std::atomic<pid_t> pid;
    std::atomic<bool> dead;

    alignas(2 * cache_line) std::atomic<std::uint32_t> barriers_reached;
    std::atomic<bool> finished;
    std::atomic<std::uint64_t> progress;
    std::atomic<std::uint64_t> delivered;
    /// Until when the rank is known to be away from the protocol.
    std::atomic<core::Time::rep> busy_until;
  };

  explicit JobBoard(core::Rank ranks);

  core::Rank ranks() const { return ranks_; }
  Seat& seat(core::Rank rank) const { return memory_.at<Seat>(sizeof(Common))[rank]; }
  /// The same in every process of the job.
  core::Time now() const { return std::chrono::steady_clock::now() - origin_; }

  /// A barrier does not wait for dead ranks.
  void arrive(core::Rank rank, Barrier barrier) const;
  bool passed(Barrier barrier) const {
    return common().barriers_passed.load() >= static_cast<std::uint32_t>(barrier);
  }
  /// When Barrier::start was passed.
  std::optional<core::Time> start() const;

  void declare_dead(core::Rank rank) const;
  std::uint32_t deaths() const { return common().deaths.load(std::memory_order_acquire); }

  void request_stop() const;
  bool stop_requested() const { return common().stop.load(std::memory_order_relaxed); }

private:
  struct alignas(2 * cache_line) Common {
    std::atomic<std::uint32_t> barriers_passed;
    std::atomic<std::uint32_t> deaths;
    std::atomic<bool> stop;
    std::atomic<core::Time::rep> start;
  };

  Common& common() const { return *memory_.at<Common>(0); }
  void release_barrier_if_complete() const;
  void ring_all() const;

  core::Rank ranks_;
  SharedMemory memory_;
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
};

} // namespace twinrail::backends
