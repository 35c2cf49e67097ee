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
  Status wait(Request request) { return *wait_for(request, core::never); }
  /// With no time at all, it polls once.
  std::optional<Status> wait_for(Request request, core::Time timeout);
  bool cancel(Request request);
  std::optional<Status> try_probe(const core::Envelope& from);
  std::size_t wait_any(std::span<const Request> requests);

protected:
  virtual runtime::Session::Request& post(const scenarios::Operation& operation) = 0;
  /// Does something else to the session, where `post` would.
  virtual void call(const std::function<void()>& action) { action(); }
  /// Lets the protocol run until the condition holds. False if the time ran out first.
  virtual bool wait_until(const std::function<bool()>& holds, core::Time timeout) = 0;
  virtual void poll_once() = 0;
  /// Whether a request that has not been waited for uses the caller's own memory.
  bool has_borrowed_memory() const { return borrowing_ > 0; }

private:
  void check(scenarios::Verb verb, const core::Envelope& envelope);
  runtime::Session::Request* find(Request request);
  runtime::Session::Request& held(Request request);

  std::size_t borrowing_ = 0;
};

} // namespace twinrail
