#include "models/faults/fault_injector.hpp"

#include <algorithm>

namespace twinrail::models {
namespace {

using core::Time;

/// The count of selected frames at which the fault is triggered.
std::uint64_t trigger_count(const Fault& fault) { return fault.nth ? *fault.nth : *fault.after_frames; }

} // namespace

FaultInjector::FaultInjector(std::span<const Fault> faults, core::Rank rank, std::size_t rails,
                             std::uint64_t seed)
    : salt_(Random(seed, "fault details", static_cast<std::uint64_t>(rank)).next()), conditions_(rails) {
  for (std::size_t position = 0; position < faults.size(); ++position) {
    if (faults[position].to.value_or(rank) != rank || acts_on_links(faults[position].action)) continue;
    const Fault& fault = faults[position];
    watches_.push_back({.fault = &fault,
                        .selection = &selections_[{fault.from, fault.rail, fault.frame}],
                        .random = Random(seed, "fault", (position << 32U) + static_cast<std::uint64_t>(rank)),
                        .tally = {position}});
  }
  for (Watch& watch : watches_) {
    if (watch.fault->probability) {
      watch.selection->armed.push_back(&watch);
    } else if (watch.fault->after_frames == 0) {
      after_frame_.push_back(&watch);
    } else if (!watch.fault->at) {
      watch.selection->waiting.push_back(&watch);
    }
  }
  for (auto& [selector, selection] : selections_)
    std::ranges::sort(selection.waiting, std::greater(),
                      [](const Watch* watch) { return trigger_count(*watch->fault); });
}

void FaultInjector::start(Time common_start) {
  start_ = common_start;
  now_ = std::max(now_, common_start);
  for (Watch& watch : watches_) {
    if (!watch.fault->at) continue;
    excuse_until(common_start + *watch.fault->at);
    timed_.push_back(&watch);
  }
  std::ranges::sort(timed_, std::greater(), [](const Watch* watch) { return *watch->fault->at; });
  after_frame();
  advance(now_);
}

void FaultInjector::advance(Time now) {
  now_ = std::max(now_, now);
  if (now_ < next_firing()) return;
  std::vector<Watch*> due;
  for (; next_firing() <= now_; timed_.pop_back()) due.push_back(timed_.back());
  std::ranges::sort(due);
  for (Watch* watch : due) begin(*watch, *start_ + *watch->fault->at);
}

void FaultInjector::excuse_until(Time time) {
  if (time != core::never) excuses_until_ = std::max(excuses_until_, time);
}

FrameFate FaultInjector::on_frame(core::RailIndex rail, core::Rank from, unsigned kinds) {
  FrameFate fate;
  if (!start_) return fate;
  hits_.clear();
  for (const auto sender : {std::optional<core::Rank>(), std::optional(from)}) {
    for (auto each = selections_.lower_bound({sender, {}, {}});
         each != selections_.end() && std::get<0>(each->first) == sender; ++each) {
      const auto& [its_sender, its_rail, its_kind] = each->first;
      if (its_rail.value_or(rail) == rail &&
          (!its_kind || (kinds >> static_cast<unsigned>(*its_kind) & 1U) != 0))
        count_frame(each->second);
    }
  }
  std::ranges::sort(hits_);
  for (Watch* watch : hits_) {
    acts_on_frames(watch->fault->action) ? strike_frame(*watch, fate) : strike_rank_or_rail(*watch, now_);
    if (watch->tally.hits.size() < most_hits_kept) watch->tally.hits.push_back(watch->selection->seen);
  }
  return fate;
}

void FaultInjector::count_frame(Selection& selection) {
  auto& [seen, waiting, armed] = selection;
  std::erase_if(armed, [this](const Watch* watch) { return is_spent(*watch); });
  for (++seen; !waiting.empty() && trigger_count(*waiting.back()->fault) == seen; waiting.pop_back())
    (waiting.back()->fault->nth ? armed : after_frame_).push_back(waiting.back());
  for (Watch* watch : armed) {
    if (is_hit(*watch)) hits_.push_back(watch);
  }
}

void FaultInjector::after_frame() {
  if (!start_) return;
  std::ranges::sort(after_frame_);
  for (Watch* watch : after_frame_) begin(*watch, now_);
  after_frame_.clear();
}

/// Of a fault that has been armed.
bool FaultInjector::is_spent(const Watch& watch) const {
  const Fault& fault = *watch.fault;
  return watch.tally.fired == fault.limit || (fault.nth && watch.burst_left == 0) ||
         (watch.began && fault.lasts && now_ >= *watch.began + *fault.lasts);
}

/// Of a fault that is armed and not spent.
bool FaultInjector::is_hit(Watch& watch) {
  const Fault& fault = *watch.fault;
  if (watch.began) return true;
  if (watch.burst_left == 0 && (fault.nth || watch.random.chance(*fault.probability)))
    watch.burst_left = fault.burst.value_or(1);
  if (watch.burst_left == 0) return false;
  --watch.burst_left;
  return true;
}

void FaultInjector::begin(Watch& watch, Time at) {
  watch.began = at;
  if (!acts_on_frames(watch.fault->action)) return strike_rank_or_rail(watch, at);
  watch.selection->armed.push_back(&watch);
  if (watch.fault->lasts) excuse_until(at + *watch.fault->lasts);
}

void FaultInjector::count_firing(Watch& watch, Time at) const {
  if (++watch.tally.fired <= most_times_kept) watch.tally.times.push_back(at - *start_);
}

void FaultInjector::strike_frame(Watch& watch, FrameFate& fate) {
  const Fault& fault = *watch.fault;
  count_firing(watch, now_);
  // Tied to the frame and not to the trigger, so that a random fault pinned down as `nth` does the same.
  Random details(salt_, "frame", watch.selection->seen);
  switch (fault.action) {
  case FaultAction::drop: fate.dropped = true; break;
  case FaultAction::lose: fate.lost = true; break;
  case FaultAction::duplicate: ++fate.copies; break;
  case FaultAction::corrupt:
    fate.corrupted = fault.part.value_or(FramePart::data);
    fate.dice = details.next();
    break;
  default:
    fate.delay +=
        *fault.by + core::from_seconds(details.fraction() * core::to_seconds(fault.jitter.value_or(Time())));
    if (watch.tally.fired == 1) excuse_until(now_ + fate.delay);
  }
}

void FaultInjector::strike_rank_or_rail(Watch& watch, Time at) {
  if (killed_) return;
  const Fault& fault = *watch.fault;
  count_firing(watch, at);
  const Time until = fault.lasts ? at + *fault.lasts : core::never;
  const auto extend = [until](Time& end) { end = std::max(end, until); };
  if (watch.tally.fired == 1 && fault.action != FaultAction::rail_slow) excuse_until(until);
  killed_ = fault.action == FaultAction::kill;
  if (fault.action == FaultAction::pause) extend(paused_until_);

  for (std::size_t rail = 0; rail < conditions_.size(); ++rail) {
    if (!acts_on_rank(fault.action) && fault.rail.value_or(rail) != rail) continue;
    RailCondition& condition = conditions_[rail];
    // A kill or pause can fall in the middle of a poll, so the rails must stop the rest of it.
    if (fault.action == FaultAction::rail_down || fault.action == FaultAction::kill)
      extend(condition.down_until);
    if (fault.action == FaultAction::rail_stall || fault.action == FaultAction::pause)
      extend(condition.stalled_until);
    if (fault.action == FaultAction::rail_slow) {
      slow_link_ ? slow_link_(static_cast<core::RailIndex>(rail), until, fault.slowdown())
                 : condition.slow_spells.add(now_, until, fault.slowdown());
    }
    condition.failure_to_report = condition.failure_to_report || fault.reported.value_or(false);
  }
}

std::vector<FaultInjector::Tally> FaultInjector::tallies() const {
  std::vector<Tally> tallies;
  for (const Watch& watch : watches_) {
    if (watch.tally.fired > 0) tallies.push_back(watch.tally);
  }
  return tallies;
}

} // namespace twinrail::models
