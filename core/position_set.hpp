#pragma once

#include <memory>
#include <set>

#include "core/types.hpp"

namespace twinrail::core {

/// The positions on one path that are closed: all before `first_open`, and any that arrived beyond a hole.
class PositionSet {
public:
  explicit PositionSet(Sequence first = 0) : first_open_(first) {}

  Sequence first_open() const { return first_open_; }
  bool contains(Sequence position) const {
    return precedes(position, first_open_) || (ahead_ && ahead_->contains(position));
  }

  void close(Sequence position) {
    if (position == first_open_) {
      ++first_open_;
      if (ahead_) absorb_ahead();
    } else if (precedes(first_open_, position)) {
      if (!ahead_) ahead_ = std::make_unique<std::set<Sequence>>();
      ahead_->insert(position);
    }
  }

  /// Closes every position before `end`, and returns how many were still open.
  [[gnu::noinline]] std::uint32_t close_before(Sequence end) {
    if (!precedes(first_open_, end)) return 0;
    std::uint32_t holes = end - first_open_;
    first_open_ = end;
    if (!ahead_) return holes;
    holes -= static_cast<std::uint32_t>(
        std::erase_if(*ahead_, [end](Sequence position) { return precedes(position, end); }));
    absorb_ahead();
    return holes;
  }

private:
  [[gnu::noinline]] void absorb_ahead() {
    while (ahead_->erase(first_open_) > 0) ++first_open_;
    if (ahead_->empty()) ahead_.reset();
  }

  Sequence first_open_;
  std::unique_ptr<std::set<Sequence>> ahead_;
};

} // namespace twinrail::core
