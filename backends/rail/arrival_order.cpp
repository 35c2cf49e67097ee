#include "backends/rail/arrival_order.hpp"

namespace twinrail::backends {

void ArrivalOrder::on_data(const RailHeader& rail_header, const core::Inbound& frame, bool has_lanes,
                           core::RailListener& listener) {
  const auto path = static_cast<std::size_t>(rail_header.kind);
  const core::Sequence position = rail_header.sent_before[path];
  core::PositionSet& handed_over = handed_over_[path];
  if (!has_lanes && core::precedes(handed_over.first_open(), position)) {
    early_[path].emplace(position, frame);
    return;
  }
  listener.on_frame(frame);
  handed_over.close(position);
  while (const auto next = early_[path].extract(handed_over.first_open())) {
    listener.on_frame(next.mapped().view());
    handed_over.close(next.key());
  }
  if (probe_ && has_all_before(probe_follows_))
    listener.on_frame(std::exchange(probe_, std::nullopt)->view());
}

void ArrivalOrder::on_probe(const RailHeader& rail_header, const core::Inbound& frame,
                            core::RailListener& listener) {
  probe_.reset();
  probe_follows_ = rail_header.sent_before;
  has_all_before(probe_follows_) ? listener.on_frame(frame) : void(probe_.emplace(frame));
}

bool ArrivalOrder::has_all_before(const std::array<core::Sequence, 2>& counts) const {
  return !core::precedes(handed_over_[0].first_open(), counts[0]) &&
         !core::precedes(handed_over_[1].first_open(), counts[1]);
}

} // namespace twinrail::backends
