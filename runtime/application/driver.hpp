#pragma once

#include <functional>
#include <stdexcept>
#include <unordered_map>

#include "core/parameters.hpp"
#include "scenarios/workloads/program.hpp"
#include "twinrail/communicator.hpp"

namespace twinrail {

namespace scenarios {

/// A time that a user has given.
inline core::Time checked_time(Seconds time) {
  if (time.count() >= 0) return core::from_seconds(time.count());
  throw std::invalid_argument("a time is negative, or not a number");
}

} // namespace scenarios

/// Keeps a Communicator's requests. A subclass takes their operations to an endpoint: the job's, or that of a
/// connection.
class Communicator::Driver {
public:
  /// `parameters` must outlive it.
  Driver(Rank own_rank, Rank rank_count, const core::Parameters& parameters)
      : rank(own_rank), ranks(rank_count), parameters_(parameters) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// The protocol uses `memory` itself until the request is over.
  Request start(scenarios::Verb verb, const core::Envelope& envelope, std::span<std::byte> memory = {});
  Request start_on_copy(scenarios::Verb verb, const core::Envelope& envelope, std::span<std::byte> memory);
  Status wait(Request request);
  std::size_t wait_any(std::span<const Request> requests);

  const Rank rank;
  const Rank ranks;

protected:
  /// Its status is to be added to its receipts.
  virtual void begin(const scenarios::Operation& operation) = 0;
  /// Lets the protocol run, and calls `take_receipts` before each look.
  virtual void wait_until(const std::function<bool()>& holds) = 0;

  scenarios::Receipts& receipts() { return receipts_; }
  void take_receipts();
  bool has_unfinished_requests() const { return unfinished_ > 0; }

private:
  struct Open {
    std::vector<std::byte> copy;
    std::span<std::byte> room; ///< Where a receive's copy goes.
    std::optional<Status> status;
  };

  void check(scenarios::Verb verb, const core::Envelope& envelope) const;
  Request begin(scenarios::Verb verb, const core::Envelope& envelope, std::span<std::byte> memory, Open open);
  Open* find(Request request);

  const core::Parameters& parameters_;
  scenarios::Receipts receipts_;
  std::unordered_map<std::uint32_t, Open> open_;
  std::uint32_t last_number_ = 0;
  std::size_t unfinished_ = 0;
};

} // namespace twinrail
