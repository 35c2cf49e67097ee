#include "scenarios/format/defaults.hpp"

#include <fmt/core.h>

#include "reports/value_json.hpp"
#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

/// For each of the scenario's keys, the settings that would give it today's default.
std::map<std::string, std::vector<std::string>> ways_to_default(const Scenario& scenario) {
  std::map<std::string, std::vector<std::string>> ways;
  const auto compare = [&](const std::string& key, const std::string& owner, const Json& value,
                           const Json& usual) {
    std::vector<std::string>& settings = ways[key];
    if (value != usual)
      settings.push_back(
          fmt::format("{}.{}={}", owner, key, usual.is_string() ? usual.get<std::string>() : usual.dump()));
  };

  const Json of_rails = rail_protocol_table().write({});
  const Json stated = protocol_table().write(scenario.protocol);
  const Json usual = protocol_table().write({});
  for (const auto& [key, value] : usual.items()) {
    if (!of_rails.contains(key)) compare(key, "protocol", stated[key], value);
  }
  for (std::size_t index = 0; index < scenario.rails.size(); ++index) {
    const RailSpec& rail = scenario.rails[index];
    const Json its = rail_protocol_table().write(rail.protocol);
    const Json of_its_kind = rail_protocol_table().write(default_parameters(rail.kind));
    for (const auto& [key, value] : of_its_kind.items())
      compare(key, fmt::format("rails.{}.protocol", index), its[key], value);
  }
  for (const auto& [name, arguments] : scenario.protocol.arguments) {
    const PolicyType* type = scenario.catalog.own_policy(name);
    for (const auto& [key, value] : type != nullptr ? type->arguments : Arguments()) {
      if (value.has_value() && arguments.contains(key))
        compare(fmt::format("arguments.{}.{}", name, key), "protocol", arguments.at(key), value);
    }
  }
  return ways;
}

} // namespace

std::vector<std::string> keys_at_default(const Scenario& scenario) {
  std::vector<std::string> keys;
  for (const auto& [key, settings] : ways_to_default(scenario)) {
    if (settings.empty() && !scenario.stated_parameters.contains(key)) keys.push_back(key);
  }
  return keys;
}

std::vector<std::string> settings_for_defaults(const Scenario& scenario, std::span<const std::string> keys) {
  auto ways = ways_to_default(scenario);
  std::vector<std::string> settings;
  for (const std::string& key : keys) std::ranges::copy(ways[key], std::back_inserter(settings));
  return settings;
}

} // namespace twinrail::scenarios
