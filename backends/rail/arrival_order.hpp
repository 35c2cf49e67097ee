#pragma once

#include <map>
#include <utility>

#include "backends/rail/rail_header.hpp"
#include "core/inbound_copy.hpp"
#include "core/position_set.hpp"

namespace twinrail::backends {

/// Hands over what one peer sends on a transport that loses nothing, in the order that the core relies on.
///
/// The core takes a frame that has been overtaken for lost. But probes travel apart from the data, and a
/// provider may complete a small message before a large one. Whatever comes early is therefore copied, and
/// waits here.
class ArrivalOrder {
public:
  /// With lanes, data may overtake data.
  void on_data(const RailHeader& rail_header, const core::Inbound& frame, bool has_lanes,
               core::RailListener& listener);
  void on_probe(const RailHeader& rail_header, const core::Inbound& frame, core::RailListener& listener);

private:
  bool has_all_before(const std::array<core::Sequence, 2>& counts) const;

  // By core::Path.
  std::array<core::PositionSet, 2> handed_over_;
  std::array<std::map<core::Sequence, core::InboundCopy>, 2> early_;

  std::optional<core::InboundCopy> probe_; ///< A later one replaces it.
  std::array<core::Sequence, 2> probe_follows_{};
};

} // namespace twinrail::backends
