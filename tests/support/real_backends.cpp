#include "real_backends.hpp"

#include <fmt/core.h>

#include <cmath>

namespace twinrail::test {
namespace {

constexpr const char* bad_network = R"(faults=[
    {"action": "lose", "nth": 2, "optional": true}, {"action": "lose", "probability": 0.05},
    {"action": "drop", "probability": 0.01},
    {"action": "duplicate", "probability": 0.02}, {"action": "corrupt", "probability": 0.01},
    {"action": "delay", "probability": 0.05, "by": "1us", "jitter": "200us"}])";

// An emulated guest on a slow machine can take longer than the default to connect its ranks.
constexpr const char* long_stall_timeout = "stall_timeout=120s";

Settings fitting(const scenarios::Scenario& scenario, double most_bytes) {
  const auto* pattern = std::get_if<scenarios::Pattern>(&scenario.workload);
  if (pattern == nullptr) return {};
  const double share = most_bytes / (scenario.demand().messages * static_cast<double>(pattern->size));
  if (share >= 1) return {};
  Settings settings{"expect=null",
                    fmt::format("workload.count={}", std::ceil(share * static_cast<double>(pattern->count)))};
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    if (const auto frames = scenario.faults[i].after_frames)
      settings.push_back(
          fmt::format("faults.{}.after_frames={}", i, std::ceil(share * static_cast<double>(*frames))));
  }
  return settings;
}

void check_known_fault(const std::filesystem::path& file, const Settings& settings, Backend backend) {
  CHECK(passing(run_file(file, settings, backend)).digest == run_file(file, settings).digest);
}

} // namespace

void check_examples_on(Backend backend, double most_bytes) {
  for (const auto& file : scenarios_in("scenarios/examples")) {
    INFO(file.string());
    Settings settings = fitting(scenarios::load_scenario(file), most_bytes);
    settings.emplace_back(long_stall_timeout);
    const Result simulated = passing(run_file(file, settings));
    check_same_deliveries(file, passing(run_file(file, settings, backend)), simulated);

    settings.insert(settings.end(), {"expect=null", bad_network});
    const Result faulty = passing(run_file(file, settings, backend));
    CHECK(faulty.faults_injected() > 0);
    check_same_deliveries(file, faulty, simulated);
  }
}

void check_patterns_under_loss_on(Backend backend, std::string_view large_size) {
  for (const char* pattern :
       {"pingpong", "stream", "ring", "pairwise", "incast", "alltoall", "allreduce", "bcast", "random"}) {
    for (const auto& [size, count] : {std::pair<std::string_view, int>{"100", 40}, {large_size, 3}}) {
      const std::string text =
          fmt::format(R"({{"ranks": 4, "workload": {{"pattern": "{}", "size": "{}", "count": {}}}}})",
                      pattern, size, count);
      INFO(text);
      const Result faulty = passing(run_text(text, {bad_network, long_stall_timeout}, backend));
      CHECK(faulty.digest == run_text(text).digest);
      CHECK(faulty.faults_injected() > 0);
    }
  }
}

void check_known_faults_on(Backend backend) {
  for (const auto& file : scenarios_in("tests/regression")) check_known_fault(file, {}, backend);
}

void check_known_faults_in_guest(Backend backend, const Settings& for_false_death) {
  for (const auto& file : scenarios_in("tests/regression")) {
    if (file.stem() == "unexpected-flood" || file.stem() == "huge") continue;
    Settings settings;
    if (file.stem() == "false-death") (settings = for_false_death).emplace_back(long_stall_timeout);
    // While a slow connection comes up, other reports pass too, and one would take the fault or bring the
    // ack.
    if (file.stem() == "lost-ack") settings.emplace_back("faults.0.burst=4");
    check_known_fault(file, settings, backend);
  }
}

void check_recordings_on(Backend backend) {
  const Scratch scratch;
  for (const std::string transfer : {"put", "get"}) {
    const Settings settings{"protocol.transfer=" + transfer, "workload.count=4", "workload.size=300KiB",
                            "expect=null"};
    passing(record(source_path("scenarios/examples/lossy.json"), scratch / "a.trace", settings, backend));
    check_replays(scratch / "a.trace");
    const Settings cut{"protocol.transfer=" + transfer, "workload.count=1", "faults.1.after_frames=9",
                       "faults.0.optional=true"};
    passing(record(source_path("scenarios/examples/failover.json"), scratch / "a.trace", cut, backend));
    check_replays(scratch / "a.trace");
  }
}

} // namespace twinrail::test
