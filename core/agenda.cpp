#include "core/agenda.hpp"

#include <algorithm>

namespace twinrail::core {

// Each entry keeps its node of the set, so an alarm allocates only the first time it is set.
void Agenda::set_alarm(Entry& entry, Time deadline) {
  if (entry.alarm_at_ != never) entry.idle_alarm_ = alarms_.extract({{entry.alarm_at_, entry.peer_}, &entry});
  entry.alarm_at_ = deadline;
  if (entry.idle_alarm_.empty()) {
    alarms_.insert({{deadline, entry.peer_}, &entry});
  } else {
    entry.idle_alarm_.value().first.first = deadline;
    alarms_.insert(std::move(entry.idle_alarm_));
  }
  next_alarm_ = std::min(next_alarm_, deadline);
}

Channel& Agenda::pop_alarm() {
  Entry& entry = *alarms_.begin()->second;
  entry.idle_alarm_ = alarms_.extract(alarms_.begin());
  entry.alarm_at_ = never;
  next_alarm_ = alarms_.empty() ? never : alarms_.begin()->first.first;
  return entry.owner_;
}

} // namespace twinrail::core
