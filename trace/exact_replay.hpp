#pragma once

#include "reports/listing/listing.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::scenarios {

struct ExactReplay {
  std::uint64_t events = 0; ///< That agreed.
  /// The earliest, if several ranks have one.
  std::optional<reports::trace::Difference> difference;
};

/// In this process and thread, with no simulator and no device. Throws BadTrace.
ExactReplay replay_exactly(const StoredTrace& stored);

} // namespace twinrail::scenarios
