#include "core/policies/scheduler.hpp"

#include <algorithm>

namespace twinrail::core {
namespace {

/// Takes the rail with the lowest cost, and the first of equals.
template <double (*Cost)(const RailOption&)> class Cheapest final : public Scheduler {
public:
  std::size_t choose(Rank /*peer*/, std::span<const RailOption> options) override {
    const auto cheaper = [](const RailOption& a, const RailOption& b) { return Cost(a) < Cost(b); };
    return static_cast<std::size_t>(std::min_element(options.begin(), options.end(), cheaper) -
                                    options.begin());
  }
};

double declared_finish_time(const RailOption& option) {
  return static_cast<double>(option.assigned_bytes + option.fragment_size) / option.bandwidth;
}

double measured_finish_time(const RailOption& option) {
  return static_cast<double>(option.bytes_in_flight + option.fragment_size) / option.measured_rate;
}

double turns_taken(const RailOption& option) { return static_cast<double>(option.assigned_fragments); }

} // namespace

std::size_t WeightedScheduler::choose(Rank peer, std::span<const RailOption> options) {
  return Cheapest<declared_finish_time>().choose(peer, options);
}

std::map<std::string, SchedulerFactory> built_in_schedulers() {
  return {{"weighted", [] { return std::make_unique<WeightedScheduler>(); }},
          {"adaptive", [] { return std::make_unique<Cheapest<measured_finish_time>>(); }},
          {"round_robin", [] { return std::make_unique<Cheapest<turns_taken>>(); }}};
}

} // namespace twinrail::core
