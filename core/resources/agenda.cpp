#include "core/resources/agenda.hpp"

namespace twinrail::core {

// Waiting for the pool

bool Agenda::wait_for_pool(Entry& entry, std::uint32_t frames_held) {
  const auto its_class = static_cast<std::uint8_t>(std::bit_width(frames_held));
  const bool was_waiting = entry.waits_for_pool();
  if (was_waiting && entry.pool_class_ == its_class) return false;
  if (was_waiting) stop_waiting_for_pool(entry);
  if (its_class >= pool_waiters_.size()) pool_waiters_.resize(its_class + 1U);
  entry.pool_class_ = its_class;
  pool_waiters_[its_class].push_back(entry);
  pool_classes_in_use_ |= std::uint64_t{1} << its_class;
  return !was_waiting;
}

Channel* Agenda::first_pool_waiter() const {
  if (pool_classes_in_use_ == 0) return nullptr;
  return owner_of(pool_waiters_[static_cast<std::size_t>(std::countr_zero(pool_classes_in_use_))].front());
}

void Agenda::stop_waiting_for_pool(Entry& entry) {
  auto& waiters = pool_waiters_[entry.pool_class_];
  waiters.remove(entry);
  if (waiters.empty()) pool_classes_in_use_ ^= std::uint64_t{1} << entry.pool_class_;
}

// Alarms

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
