#include "cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <sched.h>

#include "cli/commands.hpp"
#include "scenarios/format/quantity.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/run.hpp"

namespace twinrail::cli {
namespace {

/// In the order given, so that of --seed and --set seed=N the later one wins.
CLI::Option* add_setting(CLI::App& command, CommonOptions& options, const std::string& name,
                         const std::string& key, const std::string& help) {
  const auto note = [&options, key](const std::string& value) {
    options.load.settings.push_back(key + value);
  };
  return command.add_option_function<std::string>(name, note, help)->trigger_on_parse();
}

void add_set_and_json(CLI::App& command, CommonOptions& options) {
  add_setting(command, options, "--set", "",
              "Change a key, such as protocol.eager_limit=8KiB or rails.net.latency=2us")
      ->type_name("KEY=VALUE");
  command.add_flag("--json", options.json, "Print one JSON object a line, and nothing else");
}

void add_common_options(CLI::App& command, CommonOptions& options) {
  add_set_and_json(command, options);
  add_setting(command, options, "--seed", "seed=", "Replace the scenario's seed")->type_name("N");
  command
      .add_option_function<std::string>(
          "--out", [&](const std::string& path) { options.out = path; },
          "Write the result and the resolved scenario to this folder")
      ->type_name("DIR");
}

void add_backend_option(CLI::App& command, auto& backend, const std::string& help) {
  const std::vector<std::string> names(scenarios::backend_names.begin(), scenarios::backend_names.end());
  const auto choose = [&backend, names](const std::string& name) {
    backend = static_cast<scenarios::Backend>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  command.add_option_function<std::string>("--backend", choose, help)->check(CLI::IsMember(names));
}

void add_time_option(CLI::App& command, const std::string& name, const std::string& help,
                     const std::function<void(double)>& take_seconds) {
  const auto parse = [name, take_seconds](const std::string& text) {
    try {
      const double seconds = scenarios::parse_seconds(text);
      if (seconds <= 0) throw std::invalid_argument("must be more than zero");
      take_seconds(seconds);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("T");
}

void add_explore_options(CLI::App& command, scenarios::ExploreOptions& options) {
  command
      .add_option_function<std::uint64_t>(
          "--runs", [&](std::uint64_t runs) { options.runs = runs; },
          "Stop after this many; by default 2000 seeds, and all single and double faults of a short scenario")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""))
      ->type_name("N");
  add_time_option(command, "--time", "Stop searching after this long, such as 30s or 10min",
                  [&](double seconds) { options.time = std::chrono::duration<double>(seconds); });
  command.add_option("--jobs", options.jobs, "Simulations at a time; by default one for each core")
      ->check(CLI::Range(1, 512))
      ->type_name("N");
}

unsigned available_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? static_cast<unsigned>(CPU_COUNT(&allowed))
                                                              : 1;
}

} // namespace

ExitStatus guarded(const Console& console, const std::function<ExitStatus()>& action) {
  const auto complain = [&](const std::exception& error, ExitStatus status) {
    // Under a launcher, one rank speaks for all.
    if (*error.what() != '\0') console.err << std::string("twinrail: ") + error.what() + '\n';
    return status;
  };
  try {
    const ExitStatus status = action();
    if (!console.out.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const scenarios::InputError& error) {
    return complain(error, ExitStatus::bad_input);
  } catch (const scenarios::BackendUnavailable& error) {
    return complain(error, ExitStatus::unavailable);
  } catch (const std::exception& error) {
    return complain(error, ExitStatus::internal_failure);
  }
}

ExitStatus run(std::vector<std::string> arguments, const Console& console) {
  CLI::App app("Runs one message-passing protocol on simulated networks and on real transports.", "twinrail");
  app.set_version_flag("--version", "twinrail " TWINRAIL_VERSION);
  app.require_subcommand(0, 1);
  CommonOptions options;

  std::vector<std::string> files;
  CLI::App& run = *app.add_subcommand("run", "Run scenarios and check their expectations");
  run.add_option("SCENARIO", files, "Scenario files")->required()->type_name("");
  add_backend_option(
      run, options.load.backend,
      "sim (the default) simulates, real opens each rail's kind, and a kind opens all rails as that");
  add_common_options(run, options);
  core::Time launch_timeout = std::chrono::seconds(60);
  add_time_option(run, "--launch-timeout", "Under mpirun or srun: how long to wait for a rank (60s)",
                  [&](double seconds) { launch_timeout = core::from_seconds(seconds); });

  scenarios::ExploreOptions limits{.jobs = available_cores()};
  CLI::App& explore =
      *app.add_subcommand("explore", "Search for faults, limits and timing that break a scenario");
  explore.add_option("SCENARIO", files, "A scenario file")->required()->expected(1)->type_name("");
  add_explore_options(explore, limits);
  add_common_options(explore, options);

  std::optional<scenarios::Backend> patient;
  CLI::App& doctor =
      *app.add_subcommand("doctor", "Try each backend here, and say how to fix those that fail");
  add_backend_option(doctor, patient, "Try only this one, and exit with 3 if it is unavailable");
  add_set_and_json(doctor, options);

  std::string word;
  CLI::App& params = *app.add_subcommand("params", "List the keys of a scenario, with their defaults");
  params.add_option("WORD", word, "Only keys whose name or help has this word")->type_name("");
  params.add_flag("--json", options.json, "Print one JSON object a line");

  const CLI::App& schema = *app.add_subcommand("schema", "Print the JSON Schema of a scenario");

  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error, console.out, console.err) == 0 ? ExitStatus::passed : ExitStatus::bad_input;
  }

  return guarded(console, [&] {
    if (run.parsed()) return run_command(files, options, launch_timeout, console);
    if (doctor.parsed()) return doctor_command(patient, options, console);
    if (explore.parsed()) return explore_command(files.front(), options, limits, console);
    if (params.parsed()) return params_command(word, options.json, console);
    if (schema.parsed()) {
      console.out << scenarios::json_schema();
      return ExitStatus::passed;
    }
    console.err << app.help();
    return ExitStatus::bad_input;
  });
}

} // namespace twinrail::cli
