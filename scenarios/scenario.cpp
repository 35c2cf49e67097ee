#include "scenarios/scenario.hpp"

#include "models/engine/random.hpp"

namespace twinrail::scenarios {

std::vector<std::uint32_t> Scenario::node_of_each_rank() const {
  std::vector<std::uint32_t> node_of(static_cast<std::size_t>(ranks));
  for (std::uint32_t rank = 0; rank < node_of.size(); ++rank) {
    node_of[rank] =
        mapping == Mapping::cyclic ? rank % nodes() : rank / static_cast<std::uint32_t>(ranks_per_node);
  }
  if (mapping == Mapping::random) {
    models::Random random(seed, "mapping");
    for (std::size_t left = node_of.size(); left > 1; --left)
      std::swap(node_of[left - 1], node_of[random.below(left)]);
  }
  return node_of;
}

core::RailNeeds Scenario::needs_of(const RailSpec& rail) const {
  std::vector<core::RailParameters> all;
  all.reserve(rails.size());
  for (const RailSpec& each : rails) all.push_back(each.protocol);
  core::RailNeeds needs = core::needs_of(rail.protocol, all);
  needs.heeds_marks = protocol.heeds_marks(catalog);
  return needs;
}

Scenario Scenario::for_connection() const {
  Scenario pair{
      .backend = Backend::real, .catalog = catalog, .name = "connection", .seed = seed, .protocol = protocol};
  // Only acks can tell the end that leaves that its messages have arrived.
  pair.protocol.reliability = true;
  for (const RailSpec& rail : rails) {
    if ((rail.is_within_node() && rails.size() > 1) || rail.nth_device > 0U) continue;
    pair.rails.emplace_back(rail).topology = models::Switch();
  }
  if (connections) pair.faults = connections->faults;
  return pair;
}

core::Time Scenario::longest_fault() const {
  core::Time longest{};
  for (const models::Fault& fault : faults) {
    const core::Time delay = fault.by.value_or(core::Time()) + fault.jitter.value_or(core::Time());
    longest =
        std::max({longest, delay, fault.probability ? fault.lasts.value_or(core::Time()) : core::Time()});
  }
  return longest;
}

reports::Result Scenario::blank_result() const {
  reports::Result result{
      .scenario = name, .backend = std::string(name_of(backend)), .seed = seed, .ranks = ranks};
  for (const RailSpec& rail : rails) result.rails.push_back({rail.name, std::string(name_of(rail.kind))});
  if (const auto* jobs = std::get_if<Jobs>(&workload)) {
    for (const Job& job : *jobs) result.jobs.push_back({job.name});
  }
  result.faults.resize(faults.size());
  if (connections) result.connections.emplace().faults.resize(connections->faults.size());
  result.notes = notes;
  return result;
}

bool Scenario::was_read_from(const std::filesystem::path& file) const {
  const auto is_that = [&](const std::filesystem::path& input) {
    std::error_code absent;
    return equivalent(input, file, absent);
  };
  return is_that(source) || std::ranges::any_of(bases, is_that);
}

} // namespace twinrail::scenarios
