#pragma once

#include <algorithm>

#include "reports/timeline/time_set.hpp"

namespace twinrail::reports::timeline {

/// The equal parts into which a chart cuts its span.
struct Steps {
  static constexpr std::size_t count = 400;

  explicit Steps(Span span)
      : from(span.from),
        width(std::max((span.until - span.from + Time(count - 1)) / Time::rep{count}, Time(1))) {}

  /// A time outside the span is in the nearest.
  std::size_t holding(Time time) const {
    return static_cast<std::size_t>((std::clamp(time, from, start_of(count) - Time(1)) - from) / width);
  }
  Time start_of(std::size_t step) const { return from + width * static_cast<Time::rep>(step); }
  Span whole() const { return {from, start_of(count)}; }

  Time from;
  Time width;
};

} // namespace twinrail::reports::timeline
