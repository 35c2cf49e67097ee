#pragma once

// A rank is a program that yields operations when it is asked for them.

#include <deque>
#include <optional>

#include "core/status.hpp"
#include "scenarios/workloads/generator.hpp"

namespace twinrail::scenarios {

inline constexpr core::Rank most_ranks = 1 << 20;
inline constexpr std::uint64_t largest_message = std::uint64_t{1} << 44U;

enum class Verb : std::uint8_t { send, ssend, bsend, isend, recv, irecv, probe, waitall, compute, waitany };

constexpr bool is_request(Verb verb) { return verb <= Verb::probe; }
constexpr bool is_send(Verb verb) { return verb <= Verb::isend; }
constexpr bool is_receive(Verb verb) { return verb == Verb::recv || verb == Verb::irecv; }
constexpr bool is_blocking(Verb verb) { return verb != Verb::isend && verb != Verb::irecv; }

/// A rank's own time: simulated, or the wall's.
class Clock {
public:
  virtual ~Clock() = default;
  virtual core::Time now() = 0;
};

/// What a step of a script must get.
struct StepExpectation {
  std::optional<core::Rank> from;
  std::optional<core::Tag> tag;
  std::optional<std::uint64_t> size;
  std::optional<core::Error> error;
  std::optional<core::Time> within;
};

/// How a program learns which of its operations have ended. A status's cookie is the operation's step.
struct Receipts {
  /// A message of this size only paces the pattern, and is left out of its figures.
  std::optional<std::uint64_t> size_of_notice;
  std::deque<core::Status> statuses;

  core::Status take() {
    const core::Status oldest = statuses.front();
    statuses.pop_front();
    return oldest;
  }
};

/// One thing for a rank to do.
struct Operation {
  Verb verb = Verb::waitall;
  core::Envelope envelope;
  std::uint64_t size = 0;
  core::Time time{}; ///< How long to compute, or when to give up a waitany.
  /// False for messages that only pace a pattern, and are left out of its figures.
  bool counted = true;
  bool is_synchronous = false; ///< For an isend: it completes as an ssend does.
  std::uint32_t step = 0;      ///< Its position in a script or a file.
  const StepExpectation* expect = nullptr;
  Receipts* receipts = nullptr;
  std::uint64_t repeat = 1;    ///< At least once.
  std::byte* data = nullptr;   ///< An application's own buffer.
  core::WideTag ignore = 0;    ///< For a receive: the bits of the tag that need not agree.
  std::uint64_t immediate = 0; ///< For a send.
};

using Program = Generator<Operation>;

inline Program nothing() { co_return; }

inline constexpr Operation wait_all{Verb::waitall};
constexpr Operation compute_for(core::Time time) { return {.verb = Verb::compute, .time = time}; }
/// Waits until the receipts hold a status. The program is not asked for its next operation before then.
constexpr Operation wait_for_any(Receipts& receipts, core::Time at_most_until = core::never) {
  return {.verb = Verb::waitany, .time = at_most_until, .receipts = &receipts};
}

/// A workload's extent, in floating point because products of the limits overflow 64 bits.
struct Demand {
  double messages = 0; ///< Counted ones, in all.
  std::uint64_t largest_buffer = 0;
  /// The most that the buffers of unfinished operations can add up to, over all ranks.
  double buffer_bytes = 0;
  // The least that there will be, over all ranks.
  double open_operations = 0; ///< At one time.
  double pairs = 0;           ///< Of a sender and a receiver.
};

} // namespace twinrail::scenarios
