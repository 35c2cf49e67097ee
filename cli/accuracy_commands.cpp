#include <fmt/format.h>

#include <ostream>

#include "cli/batch.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "scenarios/text/text_file.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;
using scenarios::Scenario;

studies::Benchmarks read_benchmarks(const std::vector<std::string>& files) {
  studies::Benchmarks all;
  for (const std::string& file : files) all += studies::parse_benchmarks(scenarios::read_text(file), file);
  return all;
}

std::size_t choose_rail(const Scenario& scenario, const std::string& name) {
  std::vector<std::string> names;
  for (const scenarios::RailSpec& rail : scenario.rails) {
    if (rail.name == name || (name.empty() && scenario.rails.size() == 1)) return names.size();
    names.push_back(rail.name);
  }
  throw InputError(
      fmt::format("{}: --rail: name one of its rails: {}", scenario.source, fmt::join(names, ", ")));
}

/// Without this check, `--out *.txt` with the output's name left out would overwrite a measurement.
void require_profile_or_nothing(const fs::path& path) {
  reports::require_replaceable(path, "\n  \"bandwidth\": ", "--out", "profile");
}

std::string describe_source(const CalibrateOptions& options, const Scenario& scenario) {
  std::vector<std::string> names;
  for (const fs::path file : options.osu_files) names.push_back(file.filename().string());
  if (!names.empty()) return fmt::format("{}", fmt::join(names, ", "));
  const auto on_or_off = [](bool is_on) { return is_on ? "on" : "off"; };
  return fmt::format("{} rounds on {}, with reliability {} and checksums {}", options.plan.rounds,
                     name_of(scenario.backend), on_or_off(scenario.protocol.reliability),
                     on_or_off(scenario.protocol.checksum));
}

} // namespace

ExitStatus calibrate_command(const std::string& file, const CommonOptions& options,
                             const CalibrateOptions& wishes, const Console& console) {
  if (wishes.osu_files.empty() && options.load.backend == scenarios::Backend::sim)
    throw InputError(
        "calibrate needs something to measure; give a real --backend, or --osu with OSU's output");

  runtime::Launch launch(options.launch);
  return guarded(console, [&] {
    launch.join(options.load.backend);
    Scenario scenario;
    studies::CalibrationInput input;
    std::size_t rail = 0;
    launch.together([&] {
      scenario = file.empty() ? scenarios::parse_scenario(R"({"workload": {"pattern": "pingpong"}})",
                                                          options.load, "calibrate")
                              : load_scenario(file, options.load);
      rail = choose_rail(scenario, wishes.rail);
      input.measured = read_benchmarks(wishes.osu_files);
      input.unseen = read_benchmarks(wishes.unseen_files).rows;
      if (launch.is_lead()) require_profile_or_nothing(*options.out);
    });

    const studies::Testbed testbed(scenario, rail);
    studies::Measurements& measurements = input.measured.rows;
    input.start.source = describe_source(wishes, scenario);
    if (wishes.osu_files.empty()) {
      ProgressLine progress(console, "run");
      measurements = testbed.measure(launch, wishes.plan, progress.callback());
      if (const auto note = studies::note_on_spread(measurements)) input.measured.notes.push_back(*note);
    } else {
      input.finds_eager_limit = !scenario.stated_parameters.contains("eager_limit");
      // The costs are right only with the limits that the fit had, so the profile keeps them.
      const core::RailParameters& stated = testbed.rail().protocol;
      if (!input.finds_eager_limit) input.start.eager_limit = stated.eager_limit;
      // Today's MPIs send a rendezvous without data.
      input.start.first_fragment_size =
          scenario.stated_parameters.contains("first_fragment_size") ? stated.first_fragment_size : 0;
    }
    if (!launch.is_lead()) return ExitStatus::passed;
    if (std::ranges::all_of(measurements, [](const reports::Measurement& each) {
          return each.test == reports::OsuTest::bibandwidth;
        }))
      throw InputError("--osu: osu_bibw alone fits nothing; add osu_latency and osu_bw");

    const auto [profile, report] = calibrate(testbed, std::move(input), options.jobs);
    reports::write_file(*options.out, to_json(profile));
    console.out << (options.json ? to_json(report) + "\n" : summarize(report));
    return ExitStatus::passed;
  });
}

ExitStatus compare_command(const std::string& file, CommonOptions options, studies::CompareOptions wishes,
                           const Console& console) {
  if (!wishes.against && options.load.backend == scenarios::Backend::sim)
    throw InputError(
        "compare needs a real side; give a real --backend, or --against with the folder of a real run");
  if (std::error_code absent;
      wishes.against && options.out && equivalent(*wishes.against, *options.out, absent))
    throw InputError("--out would replace the result of the real run; choose another folder");

  runtime::Launch launch(options.launch);
  return guarded(console, [&] {
    if (!options.load.command) launch.join(options.load.backend);
    if (!launch.is_lead()) options.out = options.junit = std::nullopt;
    launch.together([&] {
      if (options.out) require_output_folder(*options.out);
    });
    return run_batch("compare", {file}, options, console,
                     [&](std::size_t /*position*/, const Console& own_console) {
                       ProgressLine progress(own_console, "round");
                       wishes.on_step = progress.callback();
                       const auto compared = compare(file, options.load, wishes, launch);
                       if (!compared) return Answer();

                       const reports::Comparison& comparison = compared->comparison;
                       if (options.out)
                         OutputFolder(*options.out, compared->simulated).publish(to_json(comparison, 2));
                       return Answer{comparison.passed() ? ExitStatus::passed : ExitStatus::unmet,
                                     summarize(comparison), to_json(comparison)};
                     });
  });
}

} // namespace twinrail::cli
