#pragma once

#include <map>
#include <string>

#include "core/types.hpp"
#include "twinrail/scheduler.hpp"

namespace twinrail::core {

std::map<std::string, SchedulerFactory> built_in_schedulers();

} // namespace twinrail::core
