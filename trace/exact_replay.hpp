#pragma once

#include <functional>

#include "core/endpoint/endpoint.hpp"
#include "trace/reader.hpp"

namespace twinrail::trace {

/// The first decision in one stream that differs from the recording.
struct Divergence {
  std::uint32_t stream = 0;
  std::uint64_t events_before = 0;
  std::optional<Event> expected;       ///< Absent if the recorded turn had nothing more.
  std::optional<Event> actual;         ///< Absent if the endpoint did nothing more.
  std::vector<core::LinkStatus> links; ///< To the peer that the decision is about, as they stood.
  std::string policy_failure;
};

struct ExactReplay {
  std::uint64_t events = 0;
  std::vector<Divergence> divergences;
};

/// Configures a rank's endpoint as it was in the recording. The replay fills in the rails and the hooks.
using EndpointFactory = std::function<core::EndpointConfig(core::Rank)>;

/// Feeds the recorded inputs to today's core, and compares what it decides. Throws BadTrace.
ExactReplay replay_exactly(const Trace& trace, core::Rank ranks, const EndpointFactory& configure);

} // namespace twinrail::trace
