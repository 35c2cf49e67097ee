#include "runtime/agent/scenario_text.hpp"

#include <fmt/core.h>

#include "runtime/recording/stored_trace.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::runtime {

std::string to_agent_text(const scenarios::Scenario& scenario) {
  std::string text;
  // A path may hold any other byte.
  for (const std::filesystem::path& plugin : scenario.catalog.plugins()) text += plugin.string() + '\0';
  text += without_paths(resolved_json(scenario));
  try {
    from_agent_text(text, scenario.backend);
  } catch (const InputError&) {
    throw InputError(
        fmt::format("{}: on real rails an MPI program has only the built-in schedulers and kinds of "
                    "rail, and what a --plugin registers; build yours as one",
                    scenario.source));
  }
  return text;
}

scenarios::Scenario from_agent_text(std::string_view text, scenarios::Backend backend) {
  scenarios::Catalog catalog;
  for (std::size_t end = 0; (end = text.find('\0')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    try {
      catalog = catalog.with_plugin(text.substr(0, end));
    } catch (const InputError& error) {
      throw Unavailable(fmt::format("{}; every node needs it at that path", error.what()));
    }
  }
  return parse_without_paths(std::string(text), backend, catalog);
}

} // namespace twinrail::runtime
