#include "core/channel/ack_window.hpp"

#include <algorithm>
#include <utility>

namespace twinrail::core {

Sequence SendWindow::add(OutgoingFrame& frame) {
  if (span() == mask_ + 1) widen();
  slot(next_) = &frame;
  return next_++;
}

void SendWindow::widen() {
  const std::uint32_t count = std::max(2U, 2 * span());
  auto wider = std::make_unique<OutgoingFrame*[]>(count);
  for (Sequence number = oldest_; number != next_; ++number) wider[number & (count - 1)] = slot(number);
  slots_ = std::move(wider);
  mask_ = count - 1;
}

OutgoingFrame* SendWindow::take(Sequence number) {
  if (number - oldest_ >= span()) return nullptr;
  OutgoingFrame* frame = std::exchange(slot(number), nullptr);
  pass_acked();
  return frame;
}

bool ReceiveWindow::has(Sequence number) const {
  if (precedes(number, next_expected_)) return true;
  const std::size_t group = (number - group_start(next_expected_)) / group_size;
  return group < masks_.size() && ((masks_[group] >> (number % group_size)) & 1U) != 0;
}

void ReceiveWindow::add(Sequence number) {
  if (gapless() && number == next_expected_) return add_next();
  if (!precedes(number, end_)) end_ = number + 1;
  const std::size_t group = (number - group_start(next_expected_)) / group_size;
  if (group >= masks_.size()) masks_.resize(group + 1);
  masks_[group] |= std::uint64_t{1} << (number % group_size);

  while (has(next_expected_)) {
    if (++next_expected_ % group_size == 0) masks_.erase(masks_.begin());
  }
  if (next_expected_ == end_) masks_.clear();
}

} // namespace twinrail::core
