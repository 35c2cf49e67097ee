#pragma once

// What the provider in an MPI process asks of its rank's session, and what it is told. In a simulation these
// structs cross a socket as their bytes.

#include <span>

#include "core/types.hpp"
#include "runtime/program/mpi_functions.hpp"

namespace twinrail::runtime {

/// How long an empty poll waits for news, which is a completion or an unexpected message.
enum class Patience : std::uint8_t { one_poll, until_news };

struct Call {
  enum class Verb : std::uint8_t {
    send,
    receive,
    receive_many, ///< Untagged messages fill the buffer until less than `least_room` is left.
    peek,
    claim, ///< A peek that keeps what it finds for the `fetch` with the same context.
    fetch,
    cancel,
    poll,
    tell_time, ///< It gives the protocol no turn.
    start,     ///< MPI_Init has returned.
    finalize,  ///< MPI_Finalize has been called.
    close,
  };

  /// The rest are not answered, so that several can travel together.
  bool is_answered() const {
    return verb == Verb::peek || verb == Verb::claim || verb == Verb::poll || verb == Verb::tell_time ||
           verb == Verb::start;
  }

  Verb verb{};
  Patience patience{};
  bool is_tagged = true;
  bool wants_completion = true;
  bool must_copy = false; ///< A send's bytes may change as soon as the call has returned.
  MpiFunction function{};
  core::Rank peer = core::any_source;
  core::WideTag tag = 0;
  core::WideTag ignore = 0;
  std::uint64_t immediate = 0;
  void* context = nullptr;
  std::byte* address = nullptr; ///< In the MPI process. In a simulation, a send's bytes follow the call.
  std::uint64_t size = 0;
  std::uint64_t least_room = 0;
  core::Time elapsed{}; ///< Simulated time that passes before the call acts.
};

struct Completion {
  enum class Error : std::uint8_t { none, truncated, peer_failed, cancelled, no_message };

  void* context = nullptr;
  Error error{};
  bool is_send = false;
  bool is_tagged = true;
  bool is_peek = false;
  bool is_last = true; ///< Of its call. Only `receive_many` has several.
  bool is_one_of_many = false;
  std::byte* address = nullptr;
  std::uint64_t size = 0;
  std::uint64_t cut_off = 0; ///< The bytes that did not fit.
  core::WideTag tag = 0;
  std::uint64_t immediate = 0;

  /// In a simulation, this many bytes follow it, and belong at `address`.
  std::uint64_t bytes_received() const { return is_send || is_peek ? 0 : size; }
};

/// In a simulation, its completions follow it.
struct Answer {
  core::Time now{}; ///< Since the common start.
  std::uint64_t completions = 0;
};

/// The session of a rank on real rails, as the provider sees it. Only one thread may call it at a time.
class CallServer {
public:
  virtual ~CallServer() = default;

  /// The completions are valid until the next call. If the run is stopped, the process ends here.
  virtual std::span<const Completion> serve(const Call& call) = 0;
  /// An MPI call in which the rank has waited for news is over. Any thread may call this at any time.
  virtual void on_blocked_call_returned() {}
};

} // namespace twinrail::runtime

/// The provider finds this in libtwinrail, which it loads only for real rails. It takes the path of the
/// rank's RankFile, and ends the process if the rails cannot be opened.
extern "C" twinrail::runtime::CallServer* twinrail_open_rails(const char* rank_file);
