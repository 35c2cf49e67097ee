#pragma once

#include <optional>

#include "backends/posix/doorbell.hpp"
#include "backends/posix/shared_memory.hpp"
#include "core/payload.hpp"

namespace twinrail::backends {

/// The points at which a job's ranks wait for each other, in order.
enum class Barrier : std::uint8_t { published = 1, warmed_up, start, finalizing, end, reported };

/// What a node's ranks and their supervisors share apart from the rails, and so out of reach of injected
/// faults: a clock, addresses, barriers, signs of life and the order to stop. Every rank of the job has a
/// seat; for a rank on another node, supervisors keep it up to date.
class JobBoard {
public:
  /// Where a rank is found on one rail, in that rail's own terms.
  struct Address {
    std::uint64_t size;
    std::array<std::byte, 248> bytes;
  };

  struct Seat {
    // Peers read this line for every frame, so what changes often is in the next one.
    alignas(2 * cache_line) Doorbell doorbell;
    std::atomic<pid_t> pid;
    std::atomic<bool> dead;

    alignas(2 * cache_line) std::atomic<std::uint32_t> barriers_reached;
    std::atomic<bool> finished;
    /// Grows while the rank polls its rails.
    std::atomic<std::uint64_t> polls;
    /// For a rank on another node, in place of `polls`: its supervisor last saw it not polling.
    std::atomic<bool> is_away;
    std::atomic<std::uint64_t> progress;
    std::atomic<std::uint64_t> delivered;
    /// Until when the rank is known to be away from the protocol.
    std::atomic<core::Time::rep> busy_until;
    /// It is in a user's code, for however long that takes.
    std::atomic<bool> is_in_application;

    /// By rail. They do not change once Barrier::published is reached.
    std::array<Address, core::max_rails> addresses;
  };

  struct Job {
    core::Rank ranks = 0;
    /// Random, and on every connection and frame that crosses a network.
    std::uint64_t key = 0;
    /// Barriers then wait for `pass`, so that no node is ahead of the others.
    bool spans_nodes = false;
  };

  static std::uint64_t new_key();
  explicit JobBoard(const Job& job, const MemorySource& source = inherited_memory);

  core::Rank ranks() const { return job_.ranks; }
  std::uint64_t key() const { return job_.key; }
  bool spans_nodes() const { return job_.spans_nodes; }
  Seat& seat(core::Rank rank) const { return memory_.at<Seat>(sizeof(Common))[rank]; }
  /// The same in every process of the node.
  core::Time now() const { return std::chrono::steady_clock::now() - origin_; }

  /// A barrier does not wait for dead ranks.
  void arrive(core::Rank rank, Barrier barrier) const;
  /// And all those before it.
  void pass(Barrier barrier) const;
  bool passed(Barrier barrier) const {
    return common().barriers_passed.load() >= static_cast<std::uint32_t>(barrier);
  }
  /// When Barrier::start was passed.
  std::optional<core::Time> start() const;

  void declare_dead(core::Rank rank) const;
  std::uint32_t deaths() const { return common().deaths.load(std::memory_order_acquire); }

  /// Whether the rank has polled since the caller last asked. One on another node is taken to have, unless
  /// fresh news says otherwise; so a node that is cut off gets no more time than a rank that is only silent.
  bool has_polled(core::Rank rank, std::uint64_t& polls_seen) const;
  /// Until when `is_away` may be believed.
  void trust_news_until(core::Time end) const { common().news_lasts_until = end.count(); }
  /// Only this node's ranks put their process in their seat.
  bool is_here(core::Rank rank) const { return seat(rank).pid != 0; }

  void request_stop() const;
  bool stop_requested() const { return common().stop.load(std::memory_order_relaxed); }

private:
  using Clock = std::chrono::steady_clock;

  struct alignas(2 * cache_line) Common {
    std::atomic<std::uint32_t> barriers_passed;
    std::atomic<std::uint32_t> deaths;
    std::atomic<bool> stop;
    std::atomic<core::Time::rep> start;
    std::atomic<Clock::rep> origin;
    alignas(cache_line) std::atomic<core::Time::rep> news_lasts_until;
  };

  Common& common() const { return *memory_.at<Common>(0); }
  void release_barrier_if_complete() const;
  void ring_all() const;

  Job job_;
  SharedMemory memory_;
  Clock::time_point origin_;
};

} // namespace twinrail::backends
