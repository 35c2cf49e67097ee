#include "reports/timeline/time_set.hpp"

#include <algorithm>

namespace twinrail::reports::timeline {

TimeSet::TimeSet(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::from);
  for (const Span span : spans) append(span);
}

void TimeSet::append(Span span) {
  // Times are clamped so that lengths cannot overflow.
  span = {std::max(span.from, -never / 2), std::min(span.until, never / 2)};
  if (span.until <= span.from) return;
  if (parts_.empty() || span.from > parts_.back().until) {
    parts_.push_back({span, length() + (span.until - span.from)});
  } else if (Part& last = parts_.back(); span.until > last.until) {
    last.length_through += span.until - last.until;
    last.until = span.until;
  }
}

std::vector<TimeSet::Part>::const_iterator TimeSet::first_ending_after(Time time) const {
  return std::ranges::upper_bound(parts_, time, {}, &Span::until);
}

TimeSet operator&(const TimeSet& left, const TimeSet& right) {
  TimeSet both;
  for (const Span& span : left.parts_) {
    for (auto other = right.first_ending_after(span.from);
         other != right.parts_.end() && other->from < span.until; ++other)
      both.append({std::max(span.from, other->from), std::min(span.until, other->until)});
  }
  return both;
}

TimeSet operator-(const TimeSet& left, const TimeSet& right) {
  TimeSet rest;
  for (const Span& span : left.parts_) {
    Time from = span.from;
    for (auto other = right.first_ending_after(from); other != right.parts_.end() && other->from < span.until;
         ++other) {
      rest.append({from, other->from});
      from = other->until;
    }
    rest.append({from, span.until});
  }
  return rest;
}

TimeSet operator|(const TimeSet& left, const TimeSet& right) {
  std::vector<Span> spans(left.parts_.begin(), left.parts_.end());
  spans.insert(spans.end(), right.parts_.begin(), right.parts_.end());
  return TimeSet(std::move(spans));
}

Time TimeSet::length_before(Time time) const {
  const auto part = first_ending_after(time);
  return part == parts_.end() ? length() : part->length_through - (part->until - std::max(time, part->from));
}

Time TimeSet::length_within(const TimeSet& other) const {
  Time sum{};
  for (const Span& span : other.parts_) sum += length_before(span.until) - length_before(span.from);
  return sum;
}

} // namespace twinrail::reports::timeline
