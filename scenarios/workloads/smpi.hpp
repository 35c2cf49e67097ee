#pragma once

#include "scenarios/workloads/collectives.hpp"
#include "scenarios/workloads/schedule.hpp"

namespace twinrail::scenarios {

/// A line of one of SMPI's time-independent traces.
struct SmpiAction {
  enum class Kind : std::uint8_t {
    send,
    isend,
    recv,
    irecv,
    wait,
    waitall,
    waitsome, ///< For any so many of the requests that are open.
    compute,
    sleep,
    // From here on each is several messages.
    send_and_receive,
    barrier,
    bcast,
    reduce,
    allreduce,
    scan,
    gather,
    scatter,
    allgather,
    exchange,
  };

  /// Bytes: the same for every rank, or from `first` on in the trace's list, one for each.
  struct Sizes {
    std::uint64_t first = 0;
    bool is_list = false;
  };

  Kind kind{};
  core::SendMode mode{};
  core::Envelope envelope; ///< Its peer is a collective's root.
  /// For a wait, the position of its request. For `waitall` and `waitsome`, how many it takes. For
  /// `send_and_receive`, the source.
  std::int32_t other = 0;
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  Sizes sent;
  Sizes received;
  double work = 0; ///< Flops, or the seconds of a sleep.
};

/// MPI_PROC_NULL, as traces have it.
inline constexpr core::Rank no_process = -666;

class SmpiTrace final : public Schedule {
public:
  struct Contents {
    std::vector<std::string> file_names;
    std::vector<std::vector<SmpiAction>> actions; ///< By rank.
    std::vector<std::uint64_t> listed_sizes;
    std::vector<std::string> stall_hints;
  };

  SmpiTrace(Contents contents, std::string whole_text);

  Program program(core::Rank rank, Clock& clock, double flop_rate) const override;
  std::string place_of(core::Rank rank, std::uint32_t step) const override;
  std::vector<std::string> stall_hints(std::uint32_t /*eager_limit*/) const override {
    return contents_.stall_hints;
  }

private:
  const std::vector<SmpiAction>& actions_of(core::Rank rank) const {
    return contents_.actions[static_cast<std::size_t>(rank)];
  }
  Share share_of(const SmpiAction::Sizes& sizes) const;
  Program steps_of(const SmpiAction& action, core::Rank rank) const;
  void fit_unsized_receives();
  void survey(core::Rank rank);

  Contents contents_;
};

} // namespace twinrail::scenarios
