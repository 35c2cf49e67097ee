#include "cli/batch.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>
#include <sstream>

#include "backends/posix/child_process.hpp"
#include "reports/files.hpp"
#include "reports/junit.hpp"
#include "reports/units.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

using backends::ChildProcess;
using Answerer = std::function<Answer(std::size_t, const Console&)>;

struct Attempt {
  ExitStatus status{};
  std::string summary;
  std::string json;
  std::string complaint;
  double seconds = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attempt, status, summary, json, complaint, seconds)

Attempt attempt(const Answerer& answer, std::size_t position, const Console& console) {
  const auto began = std::chrono::steady_clock::now();
  Answer given;
  std::ostringstream complaint;
  const ExitStatus status =
      guarded({complaint, complaint}, [&] { return (given = answer(position, console)).status; });
  return {status, given.summary, given.json, complaint.str(),
          std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()};
}

void attempt_side_by_side(const std::vector<std::string>& inputs, unsigned jobs, const Answerer& answer,
                          const Console& console, const std::function<void(const Attempt&)>& take) {
  const auto work = [&](std::size_t position) {
    std::string packed;
    // Several progress lines would write over each other.
    nlohmann::json::to_cbor(attempt(answer, position, {console.out, console.err, false}), packed);
    return packed;
  };
  std::map<std::size_t, Attempt> early;
  std::size_t taken = 0;
  backends::run_side_by_side(inputs.size(), jobs, work, [&](std::size_t position, const ChildProcess& child) {
    early[position] = child.succeeded()
                          ? nlohmann::json::from_cbor(child.output()).get<Attempt>()
                          : Attempt{.status = ExitStatus::internal_failure,
                                    .complaint = fmt::format("twinrail: the process for {} {}\n",
                                                             inputs[position], child.describe_end())};
    for (; early.contains(taken); ++taken) take(early.extract(taken).mapped());
  });
}

} // namespace

void require_report_or_nothing(const std::filesystem::path& path) {
  reports::require_replaceable(path, R"(<testsuite name="twinrail.)", "--junit",
                               "JUnit report of twinrail's");
}

void write_junit(const std::filesystem::path& path, std::string_view command,
                 std::span<const reports::TestCase> cases) {
  // Another flag may have named the same file.
  require_report_or_nothing(path);
  reports::write_file(path, to_junit(command, cases));
}

std::vector<std::string>
inputs_of(const std::vector<std::string>& arguments,
          const std::function<std::vector<std::filesystem::path>(const std::filesystem::path&)>& find) {
  std::vector<std::string> inputs;
  for (const std::string& argument : arguments) {
    std::error_code absent;
    const auto found = std::filesystem::is_directory(argument, absent) ? find(argument)
                                                                       : std::vector<std::filesystem::path>();
    inputs.insert(inputs.end(), found.begin(), found.end());
    if (found.empty()) inputs.push_back(argument);
  }
  return inputs;
}

void refuse_empty_folder(const std::string& input, std::string_view noun) {
  if (std::error_code absent; std::filesystem::is_directory(input, absent))
    throw InputError(fmt::format("{}: there is no {} in this folder; check the path", input, noun));
}

ExitStatus run_batch(std::string_view command, const std::vector<std::string>& inputs,
                     const CommonOptions& options, const Console& console, const Answerer& answer) {
  using State = reports::TestCase::State;
  if (options.junit) require_report_or_nothing(*options.junit);
  ExitStatus worst = ExitStatus::passed;
  std::vector<reports::TestCase> cases;
  const auto take = [&](const Attempt& done) {
    console.out << (options.json && !done.json.empty() ? done.json + "\n" : done.summary) << std::flush;
    console.err << done.complaint;
    worst = std::max(worst, done.status);
    const State state = done.status == ExitStatus::passed  ? State::passed
                        : done.status == ExitStatus::unmet ? State::failed
                                                           : State::error;
    cases.push_back({inputs[cases.size()], state, done.seconds, done.summary + done.complaint});
  };
  if (options.jobs > 1 && inputs.size() > 1) {
    attempt_side_by_side(inputs, options.jobs, answer, console, take);
  } else {
    for (std::size_t position = 0; position < inputs.size(); ++position)
      take(attempt(answer, position, console));
  }

  if (options.junit) write_junit(*options.junit, command, cases);
  if (inputs.size() > 1 && options.ends_with_tally && !options.json) {
    console.out << fmt::format("{} of {} passed\n",
                               reports::format_count(static_cast<std::uint64_t>(
                                   std::ranges::count(cases, State::passed, &reports::TestCase::state))),
                               reports::format_count(cases.size()));
  }
  return worst;
}

} // namespace twinrail::cli
