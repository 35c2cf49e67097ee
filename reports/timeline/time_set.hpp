#pragma once

#include <vector>

#include "core/types.hpp"

namespace twinrail::reports::timeline {

using core::never;
using core::Time;

/// A half-open interval. It is empty unless `until` is later than `from`.
struct Span {
  Time from = -never;
  Time until = never;

  bool holds(Time time) const { return from <= time && time < until; }
  bool is_bounded() const { return from != -never || until != never; }
};

/// An intersection or a difference does not look at what the right side has outside the left.
class TimeSet {
public:
  TimeSet() = default;
  /// In any order, and they may overlap.
  explicit TimeSet(std::vector<Span> spans);

  friend TimeSet operator&(const TimeSet& left, const TimeSet& right);
  friend TimeSet operator-(const TimeSet& left, const TimeSet& right);
  friend TimeSet operator|(const TimeSet& left, const TimeSet& right);

  Time length() const { return parts_.empty() ? Time() : parts_.back().length_through; }
  /// The length of the intersection, at a cost that does not grow with the number of this set's parts in it.
  Time length_within(const TimeSet& other) const;

private:
  struct Part : Span {
    Time length_through{};
  };

  /// It must not begin before the last.
  void append(Span span);
  std::vector<Part>::const_iterator first_ending_after(Time time) const;
  Time length_before(Time time) const;

  std::vector<Part> parts_;
};

} // namespace twinrail::reports::timeline
