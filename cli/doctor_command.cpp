#include <fmt/core.h>

#include "cli/commands.hpp"
#include "reports/summary.hpp"
#include "studies/doctor/doctor.hpp"

namespace twinrail::cli {

using scenarios::Backend;

ExitStatus doctor_command(std::optional<Backend> only, CommonOptions options, const Console& console) {
  std::vector<Backend> all{Backend::sim};
  for (const std::string_view kind : options.load.catalog.rail_kinds()) all.emplace_back(kind);
  // Most machines lack some backend, so that fails the command only if it was asked for.
  bool is_available = true;
  for (const Backend& backend : all) {
    if (only && only != backend && only != Backend::real) continue;
    options.load.backend = backend;
    const reports::Checkup checkup = studies::check_up(options.load);
    console.out << (options.json ? to_json(checkup) + "\n" : summarize(checkup)) << std::flush;
    is_available = is_available && (checkup.works || !only);
  }
  return is_available ? ExitStatus::passed : ExitStatus::unavailable;
}

ExitStatus conform_command(const CommonOptions& options, const Console& console) {
  bool conforms = true;
  studies::check_contract(options.load, [&](const reports::ClauseVerdict& verdict) {
    const bool holds = verdict.problem.empty();
    conforms = conforms && holds;
    console.out << (options.json ? to_json(verdict) + "\n"
                    : holds      ? reports::row_of("passed", verdict.name)
                                 : reports::row_of("FAILED", verdict.name + ": " + verdict.problem))
                << std::flush;
  });
  if (!options.json)
    console.out << fmt::format("{} {}\n", name_of(options.load.backend),
                               conforms ? "conforms" : "does not conform");
  return conforms ? ExitStatus::passed : ExitStatus::unmet;
}

} // namespace twinrail::cli
