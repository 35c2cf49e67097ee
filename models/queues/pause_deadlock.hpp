#pragma once

#include <deque>

#include "models/queues/port.hpp"

namespace twinrail::models {

/// Paused links that can never resume, because what each has brought to its switch waits for the next. A link
/// resumes when no more than `resume_level` bytes of that are left. Empty if there are none.
std::vector<const NetworkLink*> find_deadlocked_cycle(const std::deque<Port>& ports,
                                                      std::uint64_t resume_level);

} // namespace twinrail::models
