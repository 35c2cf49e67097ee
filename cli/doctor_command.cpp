#include <fmt/core.h>

#include "cli/commands.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "studies/doctor/cluster_check.hpp"
#include "studies/doctor/doctor.hpp"

namespace twinrail::cli {
namespace {

using scenarios::Backend;

ExitStatus check_between_nodes(const runtime::Launch& launch, const std::string& file,
                               const std::optional<Backend>& only, const CommonOptions& options,
                               const Console& console) {
  const std::filesystem::path saved = options.out.value_or("twinrail-doctor.json");
  launch.together([&] {
    if (only == Backend::sim)
      throw InputError("--backend: under a launcher, doctor tries real rails; name one");
    if (launch.is_lead()) reports::require_replaceable(saved, R"("doctor": )", "--out", "doctor's report");
  });
  // A launcher's output is no terminal, so a progress line would not show.
  const auto on_rail = [&](std::string_view kind) {
    if (launch.is_lead()) console.err << fmt::format("twinrail: trying {}\n", kind) << std::flush;
  };
  const reports::ClusterCheckup checkup = studies::check_cluster(launch, file, options.load, only, on_rail);
  if (launch.is_lead())
    console.out << (options.json ? to_json(checkup) + "\n" : summarize(checkup)) << std::flush;
  launch.together([&] {
    if (!launch.is_lead()) return;
    reports::write_file(saved, to_json(checkup, 2));
    if (!options.json) console.out << fmt::format("All of it is in {}\n", saved.string()) << std::flush;
    if (!checkup.passed()) throw Unavailable("");
  });
  return ExitStatus::passed;
}

ExitStatus check_here(const std::optional<Backend>& only, const std::optional<std::string>& launcher,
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
  if (launcher || !only) show(studies::check_mpi(options.load, launcher, options.launch.timeout));
  return is_available ? ExitStatus::passed : ExitStatus::unavailable;
}

} // namespace

ExitStatus doctor_command(const std::string& file, const std::optional<Backend>& only,
                          const std::optional<std::string>& launcher, const CommonOptions& options,
                          const Console& console) {
  runtime::Launch launch(options.launch);
  return guarded(console, [&] {
    if (!launcher && backends::Launcher::offers_pmix()) launch.join(Backend::real);
    if (launch.is_launched() && launch.ranks() > 1)
      return check_between_nodes(launch, file, only, options, console);
    if (!file.empty() || options.out)
      throw InputError("a scenario and --out are for a check between nodes; start doctor with mpirun or "
                       "srun, on two tasks or more");
    return check_here(only, launcher, options, console);
  });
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
