#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/fingerprint.hpp"
#include "core/types.hpp"

namespace twinrail::core {

/// The positions on one path that are closed: all before `first_open`, and any that arrived beyond a hole.
class PositionSet {
public:
  explicit PositionSet(Sequence first = 0) : first_open_(first) {}

  Sequence first_open() const { return first_open_; }
  /// What `first_open` would be if the closed positions had no holes between them.
  Sequence closed_total() const { return first_open_ + (ahead_ ? static_cast<Sequence>(ahead_->size()) : 0); }
  bool has_holes() const { return ahead_ && !ahead_->empty(); }
  bool contains(Sequence position) const {
    return precedes(position, first_open_) ||
           (ahead_ && std::ranges::binary_search(*ahead_, position, precedes));
  }

  void close(Sequence position) {
    if (position == first_open_ && !ahead_) {
      ++first_open_;
    } else if (!precedes(position, first_open_)) {
      close_out_of_turn(position);
    }
  }

  /// Closes every position before `end`, and returns how many were still open.
  [[gnu::noinline]] std::uint32_t close_before(Sequence end) {
    if (!precedes(first_open_, end)) return 0;
    const std::uint32_t passed = end - first_open_;
    first_open_ = end;
    if (!ahead_) return passed;
    const auto beyond = std::ranges::lower_bound(*ahead_, end, precedes);
    const auto closed = static_cast<std::uint32_t>(beyond - ahead_->begin());
    absorb_from(beyond);
    return passed - closed;
  }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(first_open_, has_holes() ? *ahead_ : Positions());
  }

private:
  using Positions = std::vector<Sequence>;

  [[gnu::noinline]] void close_out_of_turn(Sequence position) {
    if (!ahead_) ahead_ = std::make_unique<Positions>();
    if (position == first_open_) {
      ++first_open_;
      return absorb_from(ahead_->begin());
    }
    const auto place = std::ranges::lower_bound(*ahead_, position, precedes);
    if (place == ahead_->end() || *place != position) ahead_->insert(place, position);
  }

  void absorb_from(Positions::iterator next) {
    for (; next != ahead_->end() && *next == first_open_; ++next) ++first_open_;
    ahead_->erase(ahead_->begin(), next);
  }

  Sequence first_open_;
  /// In order. It is made at the first hole and then kept, because a route that reorders has holes all the
  /// time.
  std::unique_ptr<Positions> ahead_;
};

} // namespace twinrail::core
