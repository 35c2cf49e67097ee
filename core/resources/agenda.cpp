#include "core/resources/agenda.hpp"

namespace twinrail::core {

void Agenda::set_alarm(Entry& entry, Time deadline) {
  if (entry.number_ == Entry::unnumbered) {
    entry.number_ = static_cast<std::uint32_t>(entries_.size());
    entries_.push_back(&entry);
    positions_.emplace_back();
  }
  const bool is_set = std::exchange(entry.alarm_at_, deadline) != never;
  if (!is_set) alarms_.emplace_back();
  raise({deadline, entry.peer_, entry.number_}, is_set ? positions_[entry.number_] : alarms_.size() - 1);
}

Channel& Agenda::pop_alarm() {
  Entry& entry = *entries_[alarms_.front().entry];
  entry.alarm_at_ = never;
  // The hole sinks to a leaf, and the last alarm rises from there.
  std::size_t hole = 0;
  for (std::size_t child = 1; child < alarms_.size(); child = 2 * hole + 1) {
    if (child + 1 < alarms_.size() && alarms_[child + 1] < alarms_[child]) ++child;
    place(alarms_[child], std::exchange(hole, child));
  }
  const Alarm last = alarms_.back();
  alarms_.pop_back();
  if (hole < alarms_.size()) raise(last, hole);
  next_alarm_ = alarms_.empty() ? never : alarms_.front().at;
  return entry.owner_;
}

void Agenda::raise(const Alarm& alarm, std::size_t hole) {
  for (; hole > 0 && alarm < alarms_[(hole - 1) / 2]; hole = (hole - 1) / 2)
    place(alarms_[(hole - 1) / 2], hole);
  place(alarm, hole);
  next_alarm_ = alarms_.front().at;
}

void Agenda::place(const Alarm& alarm, std::size_t position) {
  alarms_[position] = alarm;
  positions_[alarm.entry] = static_cast<std::uint32_t>(position);
}

} // namespace twinrail::core
