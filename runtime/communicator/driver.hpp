#pragma once

#include <functional>
#include <stdexcept>

#include "runtime/session/session.hpp"
#include "twinrail/communicator.hpp"

namespace twinrail {

namespace runtime {

/// Converts a time that a user has given. Throws std::invalid_argument.
inline core::Time checked_time(Seconds time) {
  if (time.count() >= 0) return core::from_seconds(time.count());
  throw std::invalid_argument("a time is negative, or not a number");
}

} // namespace runtime

/// Puts the public Communicator on a session: a job's, or a connection's. A subclass says how a request is
/// posted and waited for.
class Communicator::Driver {
public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  virtual runtime::Session& session() = 0;

  /// The protocol uses `memory` itself until the request is over.
  Request start(scenarios::Verb verb, const core::Envelope& envelope, std::span<std::byte> memory = {});
  Request start_on_copy(scenarios::Verb verb, const core::Envelope& envelope, std::span<std::byte> memory);
  Status wait(Request request);
  std::size_t wait_any(std::span<const Request> requests);

protected:
  virtual runtime::Session::Request& post(const scenarios::Operation& operation) = 0;
  /// Lets the protocol run until the condition holds.
  virtual void wait_until(const std::function<bool()>& holds) = 0;

private:
  void check(scenarios::Verb verb, const core::Envelope& envelope);
  runtime::Session::Request* find(Request request);
};

} // namespace twinrail
