#include "support.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "cli/cli.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "studies/replay/replay.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {

namespace fs = std::filesystem;

Result run_text(std::string_view scenario, const Settings& settings, Backend backend) {
  return run_scenario(scenarios::parse_scenario(scenario, {backend, settings})).result;
}

Result run_file(const fs::path& file, const Settings& settings, Backend backend) {
  return run_scenario(scenarios::load_scenario(file, {backend, settings})).result;
}

Result record(const fs::path& file, const fs::path& trace, const Settings& settings, Backend backend) {
  scenarios::Scenario scenario = scenarios::load_scenario(file, {backend, settings});
  scenario.trace_file = trace;
  return run_scenario(scenario).result;
}

void check_replays(const fs::path& trace) {
  const auto replay = studies::replay(trace);
  CHECK_MESSAGE(replay.passed(), summarize(replay));
  CHECK(replay.events > 0);
}

Result passing(const Result& result) {
  CHECK_MESSAGE(result.passed, summarize(result));
  return result;
}

std::vector<fs::path> scenarios_in(std::string_view folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(source_path(folder))) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  REQUIRE_FALSE(files.empty());
  std::sort(files.begin(), files.end());
  return files;
}

std::string diagnosis_of(const Result& result) {
  std::string text;
  for (const std::string& sentence : result.diagnosis) text += sentence + "\n";
  return text;
}

void check_same_deliveries(const fs::path& scenario, const Result& one, const Result& other) {
  CHECK(one.messages.bytes == other.messages.bytes);
  if (scenario.stem() != "farm") CHECK(one.digest == other.digest);
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string status = read_file(entry.path() / "status");
    if (status.find("\nPPid:\t" + std::to_string(parent) + "\n") != std::string::npos)
      children.push_back(std::stoi(entry.path().filename()));
  }
  std::sort(children.begin(), children.end());
  return children;
}

Invocation::Invocation(const std::vector<std::string>& arguments, bool on_terminal) {
  std::ostringstream out_stream;
  std::ostringstream err_stream;
  status = static_cast<int>(cli::run(arguments, {out_stream, err_stream, on_terminal}));
  out = out_stream.str();
  err = err_stream.str();
}

std::string complaint_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(it was accepted)";
}

} // namespace twinrail::test
