#include "studies/compare/compare.hpp"

#include <fmt/format.h>

#include "reports/files.hpp"
#include "scenarios/text/text_file.hpp"
#include "studies/analysis/report.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using scenarios::RailSpec;
using scenarios::Scenario;

namespace fs = std::filesystem;
using reports::Result;

constexpr unsigned most_calibration_rounds = 15;

/// Every result.json in and below the folder.
std::vector<Result> real_runs_in(const fs::path& folder, std::vector<std::string>& notes) {
  if (std::error_code absent; !is_directory(folder, absent))
    throw InputError(
        fmt::format("--against: {} is no folder; give one that `run --out` has filled", folder.string()));

  std::vector<Result> runs;
  bool was_checked = false;
  bool was_recorded = false;
  for (const fs::path& file : reports::files_in(folder)) {
    if (file.filename() != "result.json") continue;
    const auto run = reports::parse_result(scenarios::read_text(file));
    if (!run)
      throw InputError(
          fmt::format("{}: this is not the result of a run that this twinrail reads", file.string()));
    if (run->backend == "sim")
      throw InputError(fmt::format("{}: this run was on {}; --against needs one on a real backend",
                                   file.string(), run->backend));
    if (!runs.empty() && (run->backend != runs[0].backend || run->scenario != runs[0].scenario))
      throw InputError(fmt::format(
          "{}: it holds runs of several scenarios or backends; name the folder of one", folder.string()));
    runs.push_back(*run);
    was_recorded = was_recorded || exists(file.parent_path() / trace_of_run);
    was_checked = was_checked ||
                  reports::read_file(file.parent_path() / "scenario.json").find(R"("payload": "checked")") !=
                      std::string::npos;
  }
  if (was_recorded)
    notes.emplace_back(
        "the real runs were recorded, which slows small messages; make them with --no-timeline");
  if (runs.empty())
    throw InputError(
        fmt::format("--against: there is no result.json in {}; make one with `run --out`", folder.string()));
  if (was_checked)
    notes.emplace_back("the real times include filling and checking every byte; for timing, run with --set "
                       "payload=unchecked");
  return runs;
}

/// The settings of the first saved run that affect its time.
void note_other_settings(const fs::path& folder, const Scenario& scenario, std::vector<std::string>& notes) {
  const std::vector<fs::path> files = reports::files_in(folder);
  const auto file = std::ranges::find(files, "scenario.json", &fs::path::filename);
  if (file == files.end()) return;
  try {
    std::vector<std::string> settings =
        differences(scenarios::load_scenario(
                        *file, {scenario.backend, {}, schedule_of(scenario.workload), scenario.catalog}),
                    scenario);
    std::erase_if(settings, [](const std::string& setting) {
      return setting.starts_with("payload=") || setting.starts_with("workload.file=");
    });
    if (!settings.empty())
      notes.push_back(
          fmt::format("the real run differs from this scenario in {}", fmt::join(settings, ", ")));
  } catch (const InputError& error) {
    notes.push_back(fmt::format("the real run's scenario was not compared with this one: {}", error.what()));
  }
}

void give_profile(const std::string& choice, Scenario& scenario) {
  const auto is_named = [&](const RailSpec& rail) { return choice.starts_with(rail.name + "="); };
  const auto named = std::ranges::find_if(scenario.rails, is_named);
  const bool names_rail = named != scenario.rails.end();
  if (std::error_code absent;
      !names_rail && choice.find('=') != std::string::npos && !fs::exists(choice, absent))
    throw InputError(fmt::format("--profile {}: {} has no rail of that name", choice, scenario.source));
  scenarios::Profile profile =
      scenarios::load_profile(names_rail ? choice.substr(named->name.size() + 1) : choice);
  if (scenario.stated_parameters.contains("eager_limit")) profile.eager_limit.reset();
  if (scenario.stated_parameters.contains("first_fragment_size")) profile.first_fragment_size.reset();

  bool is_used = false;
  for (RailSpec& rail : scenario.rails) {
    if (names_rail ? &rail != &*named : rail.kind != profile.kind) continue;
    rail.has_profile = true;
    profile.apply_costs_to(rail);
    profile.apply_limits_to(rail.protocol);
    is_used = true;
  }
  if (!is_used) {
    throw InputError(fmt::format(
        "--profile {}: it is of kind {}, and no rail is opened as that; to use it anyway, write RAIL=FILE",
        choice, name_of(profile.kind)));
  }
}

bool ranks_share_cores(const Result& run) {
  std::set<std::pair<std::string, std::vector<unsigned>>> seats;
  return !std::ranges::all_of(run.placement, [&](const reports::RankPlacement& rank) {
    return seats.emplace(rank.host, rank.cores).second;
  });
}

/// The usual ones as far as the scenario's messages reach, and two large ones for the bandwidth.
std::vector<std::uint64_t> sizes_to_measure(const Scenario& scenario) {
  const std::uint64_t largest = scenario.demand().largest_buffer;
  std::vector<std::uint64_t> sizes = Testbed::Plan::usual_sizes();
  if (scenario.runs_user_code()) return sizes;
  std::erase_if(sizes, [&](std::uint64_t size) {
    return size / 2 >= std::max<std::uint64_t>(largest, 32) && size != 256U << 10U && size != 1U << 20U;
  });
  return sizes;
}

/// By rail.
using RailMeasurements = std::map<std::size_t, Measurements>;

/// The timed runs take turns with calibration's rounds, so that a machine whose speed drifts is the same for
/// both.
void run_for_real(Scenario scenario, const CompareOptions& options, const runtime::Launch& launch,
                  reports::Comparison& comparison, RailMeasurements& soundings) {
  // Filling and checking bytes is no part of the protocol, and the simulation does not count it.
  const bool is_checked = scenario.payload == scenarios::PayloadMode::checked;
  if (is_checked) comparison.delivery = launch.run(scenario).result;
  scenario.payload = scenarios::PayloadMode::unchecked;

  const unsigned rounds = soundings.empty() ? options.runs : std::max(options.runs, Testbed::Plan().rounds);
  for (unsigned round = 0; round < rounds; ++round) {
    for (auto& [rail, measurements] : soundings) {
      if (round < most_calibration_rounds)
        std::ranges::copy(
            Testbed(scenario, rail)
                .measure(launch, {.sizes = sizes_to_measure(scenario), .rounds = 1, .has_variants = false}),
            std::back_inserter(measurements));
    }
    if (round < options.runs) comparison.timed.push_back(launch.run(scenario).result);
    if (options.on_step) options.on_step(round + 1, rounds);
  }
  if (!is_checked) comparison.delivery = comparison.timed.front();
}

} // namespace

std::optional<Compared> compare(const fs::path& file, scenarios::LoadOptions load,
                                const CompareOptions& options, const runtime::Launch& launch) {
  reports::Comparison comparison{.tolerance_percent = options.tolerance_percent};
  if (options.against) {
    comparison.timed = real_runs_in(*options.against, comparison.notes);
    comparison.delivery = comparison.timed.front();
    load.backend = load.catalog.backend(comparison.delivery.backend);
  }

  Scenario real;
  launch.together([&] {
    real = scenarios::load_scenario(file, load);
    if (options.against) note_other_settings(*options.against, real, comparison.notes);
    for (const std::string& choice : options.profiles) give_profile(choice, real);
  });
  // The two sides are held to each other, and not to bounds that were written for one.
  real.expect = {real.expect.outcome};
  real.expect_source.clear();
  comparison.expected_outcome = real.expect.outcome;

  RailMeasurements soundings;
  for (std::size_t index = 0; index < real.rails.size(); ++index) {
    RailSpec& rail = real.rails[index];
    if (std::exchange(rail.loss, 0) > 0)
      comparison.notes.push_back(
          fmt::format("the loss of rail {} is left out, since a real run does not have it", rail.name));
    if (rail.has_profile || !rail.costs.empty()) continue;
    if (!options.against) soundings[index] = {};
    comparison.notes.push_back(fmt::format("rail {} has no profile, and {}", rail.name,
                                           options.against ? "is simulated as the scenario states it"
                                                           : "was calibrated between the runs"));
  }
  if (!options.against) run_for_real(real, options, launch, comparison, soundings);
  if (!launch.is_lead()) return std::nullopt;

  Scenario simulated = real;
  simulated.backend = scenarios::Backend::sim;
  for (const auto& [rail, measurements] : soundings) {
    fit(Testbed(real, rail), measurements, {}).apply_costs_to(simulated.rails[rail]);
    if (const auto note = note_on_spread(measurements))
      comparison.notes.push_back(fmt::format("on rail {}, {}", real.rails[rail].name, *note));
  }
  comparison.simulated = runtime::run_scenario(simulated).result;
  comparison.digests_must_agree = !depends_on_timing(simulated.workload);
  if (const Result& ended = comparison.simulated;
      ended.outcome != reports::Outcome::completed && !ended.diagnosis.empty())
    comparison.notes.push_back("the times mean little, since it did not complete: " +
                               ended.diagnosis.front());
  if (ranks_share_cores(comparison.delivery))
    comparison.notes.emplace_back("real ranks shared cores, and simulated ones have one each");
  std::ranges::copy(comparison.delivery.notes, std::back_inserter(comparison.notes));
  return Compared{comparison, simulated};
}

} // namespace twinrail::studies
