#include <fmt/core.h>

#include "cli/commands.hpp"
#include "reports/summary.hpp"
#include "studies/doctor/doctor.hpp"

namespace twinrail::cli {

using scenarios::Backend;

ExitStatus doctor_command(std::optional<Backend> only, const std::optional<std::string>& launcher,
                          CommonOptions options, const Console& console) {
  // Most machines lack something, so that fails the command only if it was asked for.
  bool is_available = true;
  const auto show = [&](const reports::Checkup& checkup) {
    console.out << (options.json ? to_json(checkup) + "\n" : summarize(checkup)) << std::flush;
    is_available = is_available && (checkup.works || (!only && !launcher));
  };
  std::vector<Backend> all{Backend::sim};
  for (const std::string_view kind : options.load.catalog.rail_kinds()) all.emplace_back(kind);
  for (const Backend& backend : all) {
    if (launcher || (only && only != backend && only != Backend::real)) continue;
    options.load.backend = backend;
    show(studies::check_up(options.load));
  }
  options.load.backend = only.value_or(Backend::sim);
  if (launcher || !only) show(studies::check_mpi(options.load, launcher));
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
