#pragma once

// From text to a Scenario and back. All of these throw InputError.

#include <filesystem>

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

struct LoadOptions {
  Backend backend = Backend::sim;
  /// Each is KEY=VALUE, applied in order after the file.
  std::vector<std::string> settings;
  /// Stands for the workload's file, which is then not read.
  std::shared_ptr<const Schedule> schedule;
  Catalog catalog;
  /// False for a trace, which any program can look at, whatever the one that made it had registered.
  bool requires_known_names = true;
  /// Takes the place of the scenario's workload.
  std::optional<ProgramCommand> command;
  /// A rail's platform has been taken out of the text, though faults may still name its links.
  bool lacks_platform = false;
};

Scenario load_scenario(const std::filesystem::path& file, const LoadOptions& options = {});
/// As if the text stood in a file at `path`.
Scenario parse_scenario(std::string_view text, const LoadOptions& options = {},
                        const std::filesystem::path& path = "scenario.json");

/// JSON that states every value, and so means the same even if a default changes.
std::string resolved_json(const Scenario& scenario);
/// What differs from `base`, a line each, in the form that --set takes.
std::vector<std::string> differences(const Scenario& scenario, const Scenario& base);

std::string json_schema(const Catalog& catalog = {});

struct KeyHelp {
  std::string path;
  std::string values;
  std::string default_value;
  std::string help;
};

std::vector<KeyHelp> scenario_keys(const Catalog& catalog = {});
std::string to_json(const KeyHelp& key);

} // namespace twinrail::scenarios
