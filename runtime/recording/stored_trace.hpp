#pragma once

#include <filesystem>

#include "reports/listing/describe.hpp"
#include "scenarios/scenario.hpp"
#include "trace/reader.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {

bool begins_as_trace(const std::filesystem::path& file);
/// Throws InputError, naming the option that would write there.
void require_replaceable_by_trace(std::string_view option, const std::filesystem::path& file);

/// A trace holds the text of a platform or a workload, whose path would mean nothing elsewhere.
std::string without_paths(const std::string& resolved_json);
/// Reads what `without_paths` has made, for a backend that needs no platform.
scenarios::Scenario parse_without_paths(const std::string& text, scenarios::Backend backend,
                                        const scenarios::Catalog& catalog);

/// A trace, and the scenario in it. Throws BadTrace, and InputError for a setting.
struct StoredTrace {
  StoredTrace(std::unique_ptr<std::istream> file, const std::string& name,
              const std::vector<std::string>& settings = {}, const scenarios::Catalog& catalog = {});

  /// With the platform in the file named, and only those expectations that a simulation can be held to.
  scenarios::Scenario for_simulation(const std::vector<std::string>& settings,
                                     const std::filesystem::path& platform_file,
                                     const std::optional<scenarios::ProgramCommand>& command = {}) const;

  std::optional<std::size_t> rail_with_platform() const;

  trace::Trace trace;
  /// For the backend that it was recorded on, and without its platform, which only a simulation needs.
  scenarios::Scenario scenario;
  reports::listing::Setting setting;
  /// Absent if the trace has no ending.
  std::optional<reports::Result> result;
  /// What the settings made different, as --set would spell it.
  std::vector<std::string> changes;
};

/// Throws InputError.
std::unique_ptr<std::istream> open_trace(const std::filesystem::path& file);

/// Runs `action` on the trace, and names the file if that turns out to be unsound.
auto with_trace(const std::filesystem::path& file, auto action, const std::vector<std::string>& settings = {},
                const scenarios::Catalog& catalog = {}) {
  try {
    return action(StoredTrace(open_trace(file), file.string(), settings, catalog));
  } catch (const trace::BadTrace& error) {
    throw InputError(file.string() + ": this is no usable trace: " + error.what());
  }
}

} // namespace twinrail::runtime
