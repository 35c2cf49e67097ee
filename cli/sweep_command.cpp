#include <fmt/format.h>

#include <ostream>

#include "cli/batch.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/junit.hpp"
#include "reports/units.hpp"
#include "studies/sweep/folder.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;
using reports::SweepTable;

std::vector<reports::TestCase> test_cases_of(const SweepTable& table) {
  using State = reports::TestCase::State;
  std::vector<reports::TestCase> cases;
  for (const auto& [run, row] : table.rows()) {
    cases.push_back({fmt::format("{} {} seed={}", table.plan.scenario,
                                 fmt::join(table.plan.settings_of(run), " "), table.plan.seed_of(run)),
                     row.passed           ? State::passed
                     : row.digest.empty() ? State::error
                                          : State::failed,
                     0, row.problem});
  }
  return cases;
}

/// With the runs of all shards that are in the folder.
SweepTable write_outputs(const fs::path& folder) {
  SweepTable whole(studies::read_sweep_plan(folder));
  studies::read_journals(folder, whole);
  studies::write_sweep_tables(folder, whole);
  studies::write_report(folder);
  return whole;
}

} // namespace

ExitStatus sweep_command(const std::string& file, const CommonOptions& options,
                         const SweepOptions& sweep_options, const Console& console) {
  if (options.junit) require_report_or_nothing(*options.junit);
  const studies::Shard shard =
      sweep_options.shard ? *sweep_options.shard : studies::shard_from_slurm().value_or(studies::Shard());
  const studies::Sweep sweep(file, options.load, sweep_options.axes, sweep_options.seeds);

  SweepTable own(sweep.plan());
  const auto take = [&](const std::string& line) {
    own.add(line);
    if (options.json) console.out << line << std::endl;
  };
  std::optional<studies::Journal> journal;
  if (options.out) {
    require_output_folder(*options.out, true);
    const std::string resolved = resolved_json(sweep.sample());
    require_input_kept(sweep.sample(), *options.out / "scenario.json", resolved);
    studies::claim_for_sweep(*options.out, sweep.plan());
    reports::write_file(*options.out / "scenario.json", resolved);
    fs::remove(*options.out / "breakdown.json");
    journal.emplace(*options.out, shard);
    SweepTable earlier(sweep.plan());
    studies::read_journals(*options.out, earlier, [&](std::uint64_t run, const std::string& line) {
      if (shard.has(run)) take(line);
    });
    if (!own.rows().empty())
      console.err << fmt::format("twinrail: resuming after {}\n",
                                 reports::count_of(own.rows().size(), "run"));
  }

  std::vector<std::uint64_t> left;
  for (std::uint64_t run = 0; run < sweep.plan().runs(); ++run) {
    if (shard.has(run) && !own.rows().contains(run)) left.push_back(run);
  }
  {
    ProgressLine progress(console, "run");
    std::uint64_t done = 0;
    // Real runs would disturb each other.
    sweep.run(left, options.load.backend == scenarios::Backend::sim ? options.jobs : 1,
              [&](const std::string& line) {
                if (journal) journal->append(line);
                take(line);
                progress.show(++done, static_cast<double>(left.size()));
              });
  }

  if (options.out) write_outputs(*options.out);
  if (options.junit) write_junit(*options.junit, "sweep", test_cases_of(own));
  if (!options.json) console.out << summarize(own);
  return own.failed() == 0 ? ExitStatus::passed : ExitStatus::unmet;
}

ExitStatus merge_sweeps(const std::vector<std::string>& folders, const CommonOptions& options,
                        const Console& console) {
  const reports::SweepPlan plan = studies::read_sweep_plan(folders.front());
  for (const std::string& folder : folders) {
    if (studies::read_sweep_plan(folder) != plan)
      throw InputError(fmt::format(
          "{} and {} hold different sweeps, or runs of different versions; report on each by itself",
          folders.front(), folder));
  }

  const fs::path target = options.out.value_or(folders.front());
  require_output_folder(target, true);
  studies::claim_for_sweep(target, plan);
  if (!exists(target / "scenario.json"))
    reports::write_file(target / "scenario.json",
                        reports::read_file(fs::path(folders.front()) / "scenario.json"));
  SweepTable known(plan);
  studies::read_journals(target, known);
  std::optional<studies::Journal> journal;
  for (const std::string& folder : folders) {
    studies::read_journals(folder, known, [&](std::uint64_t /*run*/, const std::string& line) {
      if (!journal) journal.emplace(target, studies::Shard());
      journal->append(line);
    });
  }

  const SweepTable whole = write_outputs(target);
  console.out << (options.json ? to_json(whole) : summarize(whole));
  const std::uint64_t missing = plan.runs() - whole.rows().size();
  if (missing > 0) {
    console.err << fmt::format("twinrail: {} missing; add the other shards' folders, or resume them\n",
                               reports::count_of(missing, "run") + (missing == 1 ? " is" : " are"));
  }
  return missing == 0 && whole.failed() == 0 ? ExitStatus::passed : ExitStatus::unmet;
}

} // namespace twinrail::cli
