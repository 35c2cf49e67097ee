#include "backends/launch/launcher.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

/// Each of these tasks would otherwise run the whole scenario alone, and report success.
void refuse_several_tasks(const char* count_variable, std::string_view fix) {
  const char* count = std::getenv(count_variable);
  if (count == nullptr || std::strtol(count, nullptr, 10) <= 1) return;
  throw BadLaunch(fmt::format("the job has {} tasks ({}), and there is no PMIx to join them; {}", count,
                              count_variable, fix));
}

} // namespace

bool Launcher::offers_pmix() { return std::getenv("PMIX_RANK") != nullptr; }

std::unique_ptr<Launcher> Launcher::detect() {
  if (offers_pmix()) return join_by_pmix();
  // A step may have fewer tasks than its allocation.
  refuse_several_tasks(
      std::getenv("SLURM_STEP_NUM_TASKS") != nullptr ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS",
      "start them with `srun --mpi=pmix`, or use `srun -n 1 --mpi=none` to run all ranks on one node");
  refuse_several_tasks("PMI_SIZE", "start them with Open MPI's mpirun, or with `srun --mpi=pmix`");
  return nullptr;
}

std::string name_ranks(std::span<const core::Rank> ranks) {
  constexpr std::size_t most_named = 8;
  const std::span named = ranks.first(std::min(ranks.size(), most_named));
  return fmt::format("rank {}{}", fmt::join(named, ", rank "),
                     named.size() < ranks.size() ? fmt::format(" and {} more", ranks.size() - named.size())
                                                 : "");
}

#ifndef TWINRAIL_PMIX
std::unique_ptr<Launcher> join_by_pmix() {
  throw Unavailable("PMIx was left out of this build; configure it with -DTWINRAIL_PMIX=ON");
}
#endif

} // namespace twinrail::backends
