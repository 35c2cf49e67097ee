#include <fmt/core.h>

#include <ostream>

#include "cli/batch.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {

ExitStatus replay_command(const std::vector<std::string>& arguments, studies::ReplayMode mode,
                          bool takes_todays_defaults, const CommonOptions& options, const Console& console) {
  const std::vector<std::string> files = inputs_of(arguments, studies::traces_in);
  return run_batch("replay", files, options, console, [&](std::size_t position, const Console& /*console*/) {
    refuse_empty_folder(files[position], "trace");
    const auto replay = studies::replay(files[position], mode, options.load.settings, options.load.catalog,
                                        options.load.command, takes_todays_defaults);
    return Answer{replay.passed() ? ExitStatus::passed : ExitStatus::unmet, summarize(replay),
                  to_json(replay)};
  });
}

ExitStatus trace_command(const std::string& file, const reports::listing::Filter& filter, bool json,
                         const Console& console) {
  bool has_shown_any = false;
  const std::string why_cut_short = studies::list_events(file, filter, json, [&](const std::string& line) {
    has_shown_any = true;
    return static_cast<bool>(console.out << line << '\n');
  });
  if (!why_cut_short.empty()) {
    console.err << fmt::format("twinrail: {}: {}\n", file, why_cut_short);
    return ExitStatus::unmet;
  }
  if (has_shown_any || !filter.message) return ExitStatus::passed;
  throw InputError(
      fmt::format("{}: --message: no event of {} passes the filters; `--kind send` lists the messages", file,
                  filter.message->text()));
}

ExitStatus perfetto_command(const std::string& file, const std::filesystem::path& out, studies::Window window,
                            const Console& console) {
  if (const std::string warning = studies::write_perfetto(file, out, window); !warning.empty())
    console.err << fmt::format("twinrail: {}: {}\n", out.string(), warning);
  return ExitStatus::passed;
}

ExitStatus diff_command(const std::string& first, const std::string& second, bool json,
                        const Console& console) {
  const auto comparison = studies::compare_traces(first, second);
  console.out << (json ? to_json(comparison) + "\n" : summarize(comparison));
  return comparison.are_identical() ? ExitStatus::passed : ExitStatus::unmet;
}

} // namespace twinrail::cli
