#pragma once

#include <functional>

#include "core/endpoint/endpoint.hpp"
#include "reports/listing/describe.hpp"
#include "trace/reader.hpp"

namespace twinrail::reports::listing {

/// An event must pass all that are set.
struct Filter {
  std::vector<core::Rank> ranks;
  /// Any of `kind_names`. With none, all but the turns, whose times the other events show.
  std::vector<std::string> kinds;
  std::optional<MessageName> message;
  core::Time from = -core::never;
  core::Time until = core::never;

  bool passes(const trace::Event& event) const;
};

/// In order of time. Stops when `show` returns false.
void list(const trace::Trace& trace, const Setting& setting, const Filter& filter,
          const std::function<bool(const NamedEvent&)>& show);

/// The first place at which two courses of events part. Either side is absent where it has nothing more.
struct Difference {
  std::vector<NamedEvent> before; ///< The last few events of the same rank.
  std::optional<NamedEvent> expected;
  std::optional<NamedEvent> actual;
  std::vector<std::string> keys;
  std::vector<core::LinkStatus> links; ///< Only from a replay.

  const trace::Event& either() const { return (expected ? expected : actual)->event; }
};

/// Sets a difference in its context, which is a stream's events up to `position`. The two events' times are
/// on the stream's own clock.
Difference difference_at(const trace::Trace& trace, const Setting& setting, std::uint32_t stream,
                         std::uint64_t position, const trace::Event* expected, const trace::Event* actual);

void keep_earlier(std::optional<Difference>& earliest, std::optional<Difference> another);

/// Compares two traces stream by stream, and returns the earliest difference.
std::optional<Difference> first_difference(const trace::Trace& expected, const trace::Trace& actual,
                                           const Setting& setting);

} // namespace twinrail::reports::listing
