#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "backends/posix/descriptor.hpp"
#include "core/types.hpp"

namespace twinrail::runtime {

/// What a job's lead and whoever supervises a rank say to each other, outside the rails and their faults.
struct ControlMessage {
  enum class Type : std::uint8_t {
    // To the lead.
    rank_info,
    news,
    trace_blocks,
    result,
    ending,
    // From the lead.
    argument,
    setting, ///< NAME=VALUE, for an MPI program's environment.
    scenario,
    plan, ///< The last before an MPI program starts.
    bulletin,
    all_ended,
    // Both ways.
    memory,
    step, ///< One that all the ranks of a launch take together.
  };

  template <class Plain> static ControlMessage of(Type type, const Plain& value) {
    return {type, std::string(reinterpret_cast<const char*>(&value), sizeof(value))};
  }
  /// The struct that the body begins with.
  template <class Plain> Plain as() const {
    Plain value;
    body.copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }

  Type type{};
  std::string body;
};

/// A connection for those messages. It blocks only where its name says so, so a node that falls silent holds
/// up nobody else.
class ControlSocket {
public:
  explicit ControlSocket(backends::Descriptor connected);

  void send(const ControlMessage& message);
  /// Also sends what has had to wait. Call it until it gives nothing before waiting for `events`.
  std::optional<ControlMessage> receive();
  /// Nothing if the connection closes first.
  std::optional<ControlMessage> await();
  /// Until all has been sent, the connection closes, or the time is up.
  void await_sent(core::Time at_most);

  pollfd events() const;
  bool has_unsent() const { return sent_ < unsent_.size(); }
  /// Once all that came has been received.
  bool is_closed() const { return !socket_.is_open(); }
  void close() { *this = ControlSocket(backends::Descriptor()); }

private:
  void flush();
  std::optional<ControlMessage> take_whole();

  backends::Descriptor socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::string unread_;
};

} // namespace twinrail::runtime
