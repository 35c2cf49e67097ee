#include "cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include <map>
#include <set>

#include "cli/commands.hpp"
#include "runtime/launch/run.hpp"
#include "scenarios/format/mca_export.hpp"
#include "scenarios/format/value_list.hpp"
#include "scenarios/text/quantity.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::cli {
namespace {

/// `take` may throw std::invalid_argument.
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& type,
                        const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto parse = [name, take](const std::string& text) {
    try {
      take(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name(type);
}

CLI::Option* add_path(CLI::App& command, const std::string& name, const std::string& type,
                      const std::string& help, std::optional<std::filesystem::path>& path) {
  return add_parsed(command, name, type, help, [&path](const std::string& text) {
    if (text.empty()) throw std::invalid_argument("is empty; give a path");
    path = text;
  });
}

template <class T>
CLI::Option* add_count(CLI::App& command, const std::string& name, T& count, std::int64_t most,
                       const std::string& help) {
  return command.add_option(name, count, help)
      ->check(CLI::Range(std::int64_t{1}, most).description(""))
      ->capture_default_str()
      ->type_name("N");
}

double positive_seconds(const std::string& text) {
  const double seconds = scenarios::parse_seconds(text);
  if (seconds <= 0) throw std::invalid_argument("must be more than zero");
  return seconds;
}

bool has_piped_input() {
  std::error_code closed;
  int bytes = 0;
  return std::filesystem::is_fifo("/proc/self/fd/0", closed) && ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 &&
         bytes > 0;
}

/// Loads the plug-ins before anything else is parsed, since they add to the choices of other flags.
scenarios::Catalog take_plugins_from(std::vector<std::string>& arguments, scenarios::Catalog catalog) {
  constexpr std::string_view joined = "--plugin=";
  for (auto word = arguments.begin(); word != arguments.end() && *word != "--";) {
    if (word->starts_with(joined)) {
      catalog = catalog.with_plugin(word->substr(joined.size()));
      word = arguments.erase(word);
    } else if (*word == "--plugin" && word + 1 != arguments.end()) {
      catalog = catalog.with_plugin(word[1]);
      word = arguments.erase(word, word + 2);
    } else {
      ++word;
    }
  }
  return catalog;
}

/// Declares the commands, and holds what was typed.
class CommandLine {
public:
  CommandLine(CLI::App& app, const Console& console, const scenarios::Catalog& catalog)
      : app_(app), console_(console) {
    options_.load.catalog = catalog;
    add_run();
    add_explore();
    add_replay();
    add_trace();
    add_sweep();
    add_tune();
    add_calibrate();
    add_compare();
    add_export();
    add_report();
    add_doctor();
    add_conform();
    add_references();
  }

  /// Empty if no command was named.
  const std::function<ExitStatus()>& action() const { return action_; }

  /// Takes the MPI program off the end, so that its arguments are not read as twinrail's. Where no input
  /// comes before --, or the command takes no program, it only ends the flags.
  void take_program_from(std::vector<std::string>& arguments) {
    const auto dashes = std::ranges::find(arguments, "--");
    if (dashes == arguments.end() || !with_program_.contains(arguments.front())) return;
    program_.arguments.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
    has_dashes_ = true;
    with_program_.at(arguments.front())->required(false);
  }

private:
  CLI::App& add_command(const std::string& name, const std::string& help,
                        const std::function<ExitStatus()>& action) {
    CLI::App& command = *app_.add_subcommand(name, help)->callback([this, action] { action_ = action; });
    // `take_plugins_from` has read it already.
    command.add_option("--plugin", "Load a library of your own policies; it may be repeated")
        ->type_name("LIBRARY");
    return command;
  }

  /// For a command whose inputs, in `files_`, may be followed by -- and an MPI program.
  void add_program(CLI::App& command, CLI::Option* inputs, bool takes_several) {
    with_program_[command.get_name()] = inputs->required();
    command.footer(
        "After -- comes an MPI program with its arguments, to run in place of the scenario's workload.");
    CLI::Option* launcher =
        add_parsed(command, "--mpirun", "COMMAND", "Starts the MPI program's ranks (mpirun)",
                   [this](const std::string& text) { program_.launcher = text; });
    add_launch_options(command);
    command.parse_complete_callback([this, inputs, launcher, takes_several] {
      if (inputs->count() == 0 && has_dashes_) {
        files_ = std::move(program_.arguments);
        has_dashes_ = false;
        if (files_.size() > 1 && !takes_several) throw CLI::ExtrasError({files_.begin() + 1, files_.end()});
        if (!files_.empty()) file_ = files_.front();
      }
      if (inputs->count() == 0 && files_.empty()) throw CLI::RequiredError(inputs->get_name());
      if (has_dashes_ && program_.arguments.empty())
        throw CLI::ValidationError("--", "name an MPI program after it");
      if (!has_dashes_ && launcher->count() > 0)
        throw CLI::ValidationError("--mpirun", "name an MPI program after --");
      if (has_dashes_ && !takes_several && has_piped_input())
        throw CLI::ValidationError(
            "--", "only the first of several runs could read a pipe; give the input as < FILE");
      program_.timeout = options_.launch.timeout;
      program_.device = options_.launch.device;
      if (has_dashes_) options_.load.command = program_;
    });
  }

  void add_scenario_and_program(CLI::App& command) {
    add_program(command, command.add_option("SCENARIO", file_, "A scenario file")->type_name(""), false);
  }

  /// A command that cannot use one of `unoffered` says why itself.
  CLI::Option* add_backend(CLI::App& command, auto& backend, const std::string& help,
                           const std::set<std::string>& unoffered = {},
                           const std::string& flag = "--backend") {
    const auto known = options_.load.catalog.backends();
    const std::vector<std::string> names(known.begin(), known.end());
    std::vector<std::string> offered = names;
    std::erase_if(offered, [&](const std::string& name) { return unoffered.contains(name); });
    return add_parsed(command, flag, "B", help,
                      [&backend](const std::string& name) { backend = scenarios::Backend(name); })
        ->check(CLI::IsMember(names).description(CLI::IsMember(offered).get_description()));
  }

  void add_json(CLI::App& command) {
    command.add_flag("--json", options_.json, "Print one JSON object a line, and nothing else");
  }

  /// In the order given, so that of --seed and --set seed=N the later one wins.
  void add_setting(CLI::App& command, const std::string& name, const std::string& type,
                   const std::string& key, const std::string& help) {
    add_parsed(command, name, type, help, [this, key](const std::string& value) {
      options_.load.settings.push_back(key + value);
    })->trigger_on_parse();
  }

  void add_set(CLI::App& command) {
    add_setting(command, "--set", "KEY=VALUE", "",
                "Change a key, such as protocol.eager_limit=8KiB or rails.net.latency=2us");
  }

  void add_junit(CLI::App& command) {
    add_path(command, "--junit", "FILE", "Write a JUnit report", options_.junit);
  }

  void add_batch_options(CLI::App& command, const std::string& jobs_help) {
    add_set(command);
    add_json(command);
    add_junit(command);
    command.add_option("--jobs", options_.jobs, jobs_help + " at a time; by default one for each core")
        ->check(CLI::Range(1, 512).description(""))
        ->type_name("N");
  }

  void add_seed_and_out(CLI::App& command) {
    add_setting(command, "--seed", "N", "seed=", "Replace the scenario's seed");
    add_path(command, "--out", "DIR", "Write the result, the resolved scenario and a report to this folder",
             options_.out);
  }

  void add_simulation_options(CLI::App& command) {
    add_batch_options(command, "Simulations");
    add_seed_and_out(command);
  }

  void add_launch_options(CLI::App& command) {
    add_parsed(command, "--launch-timeout", "T", "How long to wait for a rank that a launcher starts (60s)",
               [this](const std::string& text) {
                 options_.launch.timeout = core::from_seconds(positive_seconds(text));
               });
    add_parsed(command, "--launch-device", "DEVICE",
               "Under a launcher, the interface or subnet on which rank 0 hears from the others",
               [this](const std::string& text) {
                 backends::DeviceWish& wish = options_.launch.device = {.setting = "--launch-device"};
                 (backends::Subnet::parse(text) ? wish.subnet : wish.name) = text;
               });
  }

  std::array<CLI::Option*, 2> add_window(CLI::App& command) {
    const auto add_bound = [&](const std::string& name, const std::string& help, core::Time& bound) {
      return add_parsed(command, name, "T", help, [this, &bound](const std::string& text) {
        bound = core::from_seconds(scenarios::parse_seconds(text));
        if (window_.until < window_.from) throw std::invalid_argument("is before --from; swap them");
      });
    };
    return {add_bound("--from", "Only from this long after the common start", window_.from),
            add_bound("--until", "Only until then", window_.until)};
  }

  CLI::Option* add_perfetto(CLI::App& command) {
    return add_path(command, "--perfetto", "FILE", "Write a timeline that ui.perfetto.dev opens", perfetto_);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Run scenarios and check their expectations", [this] {
      run_options_.window = window_;
      run_options_.perfetto = perfetto_;
      return run_command(files_, options_, run_options_, console_);
    });
    CLI::Option* inputs =
        command.add_option("SCENARIO", files_, "Scenario files, or folders of them")->type_name("");
    add_backend(
        command, options_.load.backend,
        "sim (the default) simulates, real opens each rail's kind, and a kind opens all rails as that");
    add_path(command, "--record", "FILE",
             "Write a trace for replay; for several scenarios, a folder of traces", run_options_.record);
    add_parsed(command, "--sizes", "LIST",
               "Run at each size, such as 1B..4MiB, and print a table as OSU's benchmarks do",
               [this](const std::string& list) {
                 run_options_.sizes = scenarios::expand_values(list);
                 std::set<std::string> sizes;
                 for (const std::string& size : run_options_.sizes) {
                   scenarios::parse_bytes(size);
                   if (!sizes.insert(size).second)
                     throw std::invalid_argument("has " + size + " twice; remove one");
                 }
               });
    command.add_flag("--no-timeline", run_options_.without_timeline,
                     "Do not record the run for the report and the summary");
    CLI::Option* perfetto = add_perfetto(command);
    for (CLI::Option* bound : add_window(command)) bound->needs(perfetto);
    add_simulation_options(command);
    add_program(command, inputs, true);
  }

  void add_explore() {
    CLI::App& command =
        add_command("explore", "Search for faults, limits and timing that break a scenario", [this] {
          return explore_command(file_, options_, limits_,
                                 is_exhaustive_ ? std::optional(bounds_) : std::nullopt, console_);
        });
    add_scenario_and_program(command);
    command
        .add_option_function<std::uint64_t>(
            "--runs", [this](std::uint64_t runs) { limits_.runs = runs; },
            "Stop after this many; by default 2000 seeds, and all single and double faults of a short "
            "scenario, or 200 runs of an MPI program")
        ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""))
        ->type_name("N");
    add_parsed(command, "--time", "T", "Stop searching after this long, such as 30s or 10min",
               [this](const std::string& text) { limits_.time.emplace(positive_seconds(text)); });
    CLI::Option* exhaustive =
        command
            .add_flag("--exhaustive", is_exhaustive_,
                      "Try every order of deliveries, timers and faults of a small scenario")
            ->excludes("--runs");
    command
        .add_flag_callback(
            "--no-shrink", [this] { limits_.shrinks = false; }, "Report the first failure as it is")
        ->excludes(exhaustive);
    const auto add_bound = [&](const std::string& name, unsigned& bound, const std::string& help) {
      command.add_option(name, bound, help)
          ->check(CLI::Range(0, 6).description(""))
          ->capture_default_str()
          ->type_name("N")
          ->needs(exhaustive);
    };
    add_bound("--max-faults", bounds_.max_faults, "With up to this many faults");
    add_bound("--max-early-timeouts", bounds_.max_early_timeouts,
              "And this many timeouts while a frame could still arrive");
    add_simulation_options(command);
  }

  void add_replay() {
    using studies::ReplayMode;
    CLI::App& command =
        add_command("replay", "Feed recorded runs to today's protocol, and compare what it decides", [this] {
          return replay_command(files_, replay_mode_, takes_todays_defaults_, options_, console_);
        });
    add_program(command, command.add_option("TRACE", files_, "Traces, or folders of them")->type_name(""),
                true);
    const auto add_mode = [&](const std::string& name, ReplayMode mode, const std::string& help) {
      command.add_flag_callback(
          name, [this, mode] { replay_mode_ = std::max(replay_mode_, mode); }, help);
    };
    add_mode("--outcome", ReplayMode::outcome,
             "Simulate instead, and compare only the outcome, digest and expectations");
    add_mode("--update", ReplayMode::update, "Record again each trace that diverges and whose outcome holds");
    command.add_flag("--defaults", takes_todays_defaults_,
                     "Take today's defaults for the keys that its scenario left unset");
    add_batch_options(command, "Traces");
  }

  void add_trace() {
    CLI::App& command = add_command("trace", "Print a trace's events", [this] {
      if (perfetto_) return perfetto_command(file_, *perfetto_, window_, console_);
      filter_.from = window_.from;
      filter_.until = window_.until;
      return other_trace_ ? diff_command(diff_comes_first_ ? *other_trace_ : file_,
                                         diff_comes_first_ ? file_ : *other_trace_, options_.json, console_)
                          : trace_command(file_, filter_, options_.json, console_);
    });
    command.add_option("TRACE", file_, "A trace")->required()->type_name("");
    const auto choose_message = [this](const std::string& text) {
      filter_.message = reports::listing::MessageName::parse(text);
      if (!filter_.message) throw std::invalid_argument("write it as the listing does, such as 0:1:5");
    };
    const std::array filters{
        command.add_option("--rank", filter_.ranks, "Only these ranks")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::NonNegativeNumber.description(""))
            ->type_name("R,..."),
        command.add_option("--kind", filter_.kinds, "Only these kinds of event or frame")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember(reports::listing::kind_names()).description(""))
            ->type_name("K,..."),
        add_parsed(command, "--message", "FROM:TO:N",
                   "The story of the Nth message between two ranks, from 0", choose_message)};
    CLI::Option* diff =
        add_parsed(command, "--diff", "OTHER", "Show where this trace first differs from the other",
                   [this, &command](const std::string& path) {
                     other_trace_ = path;
                     // The two are compared in the order typed.
                     diff_comes_first_ = command.count("TRACE") == 0;
                   })
            ->trigger_on_parse();
    add_json(command);
    CLI::Option* perfetto = add_perfetto(command)->excludes(diff, "--json");
    for (CLI::Option* filter : filters) filter->excludes(diff, perfetto);
    for (CLI::Option* bound : add_window(command)) bound->excludes(diff);
  }

  CLI::Option* add_vary(CLI::App& command) {
    return add_parsed(
               command, "--vary", "KEY=LIST",
               "Values such as A,B,C, or 8B..4MiB doubling, or 1us..5us:1us; several multiply",
               [this](const std::string& text) { sweep_options_.axes.push_back(studies::parse_axis(text)); })
        ->trigger_on_parse();
  }

  void add_sweep() {
    CLI::App& command =
        add_command("sweep", "Run a scenario over lists of values and seeds, and tabulate the means",
                    [this] { return sweep_command(file_, options_, sweep_options_, console_); });
    add_scenario_and_program(command);
    add_vary(command);
    add_count(command, "--seeds", sweep_options_.seeds, reports::most_sweep_runs,
              "Runs at each point, from the scenario's seed up");
    add_parsed(command, "--shard", "I/N", "Make only every Nth run, from I; by default as a Slurm array says",
               [this](const std::string& text) { sweep_options_.shard = studies::parse_shard(text); });
    add_backend(command, options_.load.backend, "As for run");
    add_simulation_options(command);
  }

  void add_tune() {
    CLI::App& command = add_command("tune", "Search lists of values for the best, and confirm it", [this] {
      return tune_command(file_, options_, sweep_options_.axes, tune_options_, console_);
    });
    add_scenario_and_program(command);
    add_vary(command)->required();
    CLI::Option* minimize =
        command.add_option("--minimize", tune_options_.objective, "A number of the result (elapsed_ns)")
            ->type_name("PATH");
    add_parsed(command, "--maximize", "PATH", "Such as goodput_bps", [this](const std::string& path) {
      tune_options_.objective = path;
      tune_options_.maximizes = true;
    })->excludes(minimize);
    command
        .add_option_function<std::uint64_t>(
            "--runs", [this](std::uint64_t runs) { tune_options_.runs = runs; },
            "Of the search; by default a tenth of the grid, from 60 to 1000")
        ->check(CLI::Range(std::int64_t{1}, std::int64_t{studies::most_tuning_runs}).description(""))
        ->type_name("N");
    add_backend(command, tune_options_.confirm_on, "Time the winner and the baseline on this backend",
                {"sim"}, "--confirm");
    add_simulation_options(command);
  }

  void add_calibrate() {
    CLI::App& command =
        add_command("calibrate", "Fit a rail's costs to a real backend, or to a benchmark's output",
                    [this] { return calibrate_command(file_, options_, calibrate_options_, console_); });
    CLI::Option* scenario =
        command.add_option("SCENARIO", file_, "Gives the protocol, and the rail's kind and device")
            ->type_name("");
    command.add_option("--rail", calibrate_options_.rail, "Which of the scenario's rails, if it has several")
        ->type_name("NAME")
        ->needs(scenario);
    CLI::Option* osu =
        command
            .add_option("--osu", calibrate_options_.osu_files,
                        "The output of osu_latency, osu_bw and osu_bibw, of IMB's PingPong or of perftest")
            ->type_name("FILE");
    command
        .add_option("--check", calibrate_options_.unseen_files, "More such output, to predict and not to fit")
        ->type_name("FILE");
    add_backend(command, options_.load.backend, "Measure this one", {"sim"})->excludes(osu);
    add_parsed(command, "--sizes", "LIST", "At which to measure (8B,32B..4MiB)",
               [this](const std::string& list) {
                 for (const std::string& size : scenarios::expand_values(list)) {
                   const double bytes = scenarios::parse_bytes(size);
                   if (bytes < 0 || bytes > 0x1p30) throw std::invalid_argument("use sizes up to 1GiB");
                   calibrate_options_.plan.sizes.push_back(static_cast<std::uint64_t>(bytes));
                 }
               })
        ->excludes(osu);
    add_count(command, "--rounds", calibrate_options_.plan.rounds, 1000,
              "Runs of each test at each size; the median counts")
        ->excludes(osu);
    add_path(command, "--out", "PROFILE.json", "Write the profile here", options_.out)->required();
    add_set(command);
    add_json(command);
    add_launch_options(command);
  }

  void add_compare() {
    CLI::App& command =
        add_command("compare", "Run a scenario simulated and for real, and show how they differ",
                    [this] { return compare_command(file_, options_, compare_options_, console_); });
    add_scenario_and_program(command);
    CLI::Option* against =
        add_path(command, "--against", "DIR", "Real runs that `run --out` has saved, in place of new ones",
                 compare_options_.against);
    add_backend(command, options_.load.backend, "The real side", {"sim"})->excludes(against);
    command
        .add_option("--profile", compare_options_.profiles,
                    "From calibrate; a rail without one is calibrated")
        ->allow_extra_args(false)
        ->type_name("[RAIL=]FILE");
    add_parsed(command, "--tolerance", "PERCENT", "Fail if the simulated time is further off",
               [this](const std::string& text) {
                 compare_options_.tolerance_percent =
                     scenarios::parse_number(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
                 if (compare_options_.tolerance_percent < 0)
                   throw std::invalid_argument("cannot be negative");
               });
    add_count(command, "--runs", compare_options_.runs, 10000, "Real runs to time")->excludes(against);
    add_set(command);
    add_json(command);
    add_junit(command);
    add_seed_and_out(command);
  }

  void add_export() {
    CLI::App& command =
        add_command("export", "Print a scenario's protocol parameters as an Open MPI parameter file", [this] {
          console_.out << to_mca(load_scenario(file_, options_.load), open_mpi_version_);
          return ExitStatus::passed;
        });
    command.add_option("SCENARIO", file_, "A scenario file")->required()->type_name("");
    command.add_option("--format", "As mca-params.conf")
        ->required()
        ->check(CLI::IsMember({"mca"}))
        ->type_name("F");
    command.add_option("--open-mpi", open_mpi_version_, "The major version that will read it (4)")
        ->check(CLI::IsMember({4, 5}))
        ->type_name("VERSION");
    add_set(command);
  }

  void add_report() {
    CLI::App& command =
        add_command("report", "Rebuild the report in a folder from --out, or merge a sweep's shards",
                    [this] { return report_command(files_, options_, window_, console_); });
    command.add_option("DIR", files_, "Folders that --out has filled")->required()->type_name("");
    add_path(command, "--out", "DIR", "Merge shards here, and not in the first folder", options_.out);
    add_window(command);
    add_json(command);
  }

  void add_doctor() {
    CLI::App& command = add_command(
        "doctor", "Try each backend and the MPI here, or under a launcher each rail between the nodes",
        [this] { return doctor_command(file_, only_backend_, program_.launcher, options_, console_); });
    add_parsed(command, "--mpirun", "COMMAND",
               "Try only the MPI of this launcher, and exit with 3 if that fails",
               [this](const std::string& text) { program_.launcher = text; });
    add_backend(command, only_backend_, "Try only this one, and exit with 3 if it is unavailable");
    command.add_option("SCENARIO", file_, "Under a launcher, try the rails of this one")->type_name("");
    add_path(command, "--out", "FILE", "Under a launcher, save the findings here (twinrail-doctor.json)",
             options_.out);
    add_launch_options(command);
    add_set(command);
    add_json(command);
  }

  void add_conform() {
    CLI::App& command =
        add_command("conform", "Hold a kind of rail to the contract that the protocol relies on",
                    [this] { return conform_command(options_, console_); });
    add_backend(command, options_.load.backend, "The kind", {"sim", "real"})->required();
    add_set(command);
    add_json(command);
  }

  void add_references() {
    CLI::App& params = add_command("params", "List the keys of a scenario, with their defaults", [this] {
      return params_command(word_, as_markdown_, options_, console_);
    });
    params.add_option("WORD", word_, "Only keys whose name or help has this word")->type_name("");
    add_json(params);
    params
        .add_flag("--markdown", as_markdown_,
                  "Print them as a table; without a WORD, the counters and states too")
        ->excludes("--json");
    add_command("schema", "Print the JSON Schema of a scenario", [this] {
      console_.out << scenarios::json_schema(options_.load.catalog);
      return ExitStatus::passed;
    });
  }

  CLI::App& app_;
  const Console& console_;
  std::function<ExitStatus()> action_;

  CommonOptions options_{.jobs = available_cores()};
  std::vector<std::string> files_;
  std::string file_;
  studies::Window window_;
  std::optional<std::filesystem::path> perfetto_;
  RunOptions run_options_;
  SweepOptions sweep_options_;
  studies::TuneOptions tune_options_;
  CalibrateOptions calibrate_options_;
  int open_mpi_version_ = 4;
  studies::CompareOptions compare_options_;
  studies::ExploreOptions limits_;
  studies::ExhaustiveBounds bounds_;
  bool is_exhaustive_ = false;
  studies::ReplayMode replay_mode_ = studies::ReplayMode::exact;
  bool takes_todays_defaults_ = false;
  reports::listing::Filter filter_;
  std::optional<std::string> other_trace_;
  bool diff_comes_first_ = false;
  std::optional<scenarios::Backend> only_backend_;
  std::string word_;
  bool as_markdown_ = false;
  std::map<std::string, CLI::Option*> with_program_; ///< The inputs of each command that takes one.
  scenarios::ProgramCommand program_;
  bool has_dashes_ = false;
};

} // namespace

ExitStatus run(std::vector<std::string> arguments, const Console& console, const Registry& registry) {
  return guarded(console, [&] {
    CLI::App app("Runs one message-passing protocol on simulated networks and on real transports.",
                 "twinrail");
    app.set_version_flag("--version", "twinrail " TWINRAIL_VERSION);
    app.require_subcommand(0, 1);
    CommandLine command_line(app, console, take_plugins_from(arguments, scenarios::Catalog(registry)));
    try {
      command_line.take_program_from(arguments);
      std::reverse(arguments.begin(), arguments.end());
      app.parse(arguments);
    } catch (const CLI::ParseError& error) {
      return app.exit(error, console.out, console.err) == 0 ? ExitStatus::passed : ExitStatus::bad_input;
    }
    if (command_line.action()) return command_line.action()();
    console.err << app.help();
    return ExitStatus::bad_input;
  });
}

} // namespace twinrail::cli
