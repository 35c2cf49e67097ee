#include "cli/commands.hpp"
#include "reports/summary.hpp"
#include "scenarios/doctor.hpp"

namespace twinrail::cli {

using scenarios::Backend;

ExitStatus doctor_command(std::optional<Backend> only, const CommonOptions& options, const Console& console) {
  // Most machines lack some backend, so that fails the command only if it was asked for.
  bool is_available = true;
  for (const Backend backend : {Backend::sim, Backend::shm, Backend::verbs, Backend::sctp, Backend::ofi}) {
    if (only && only != backend && only != Backend::real) continue;
    const reports::Checkup checkup = check_up(backend, options.load.settings);
    console.out << (options.json ? to_json(checkup) + "\n" : summarize(checkup)) << std::flush;
    is_available = is_available && (checkup.works || !only);
  }
  return is_available ? ExitStatus::passed : ExitStatus::unavailable;
}

} // namespace twinrail::cli
