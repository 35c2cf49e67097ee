#pragma once

#include <map>
#include <string>

#include "core/types.hpp"
#include "twinrail/scheduler.hpp"

namespace twinrail::core {

/// The default. It is offered only the rails to which `plan_stripes` gives a part of the message.
class WeightedScheduler final : public Scheduler {
public:
  std::size_t choose(Rank peer, std::span<const RailOption> options) override;
};

std::map<std::string, SchedulerFactory> built_in_schedulers();

} // namespace twinrail::core
