#include "reports/files.hpp"
#include "reports/units.hpp"
#include "support.hpp"

namespace twinrail::test {

using namespace reports;

TEST_CASE("quantities are printed with units and four digits") {
  CHECK(format_size(0.0) == "0 B");
  CHECK(format_size(1023.0) == "1023 B");
  CHECK(format_size(0x1.8p21) == "3 MiB");
  CHECK(format_time(1004.16e-9) == "1.004 µs");
  CHECK(format_time(36000.0) == "36000 s");
  CHECK(format_rate(99.84e9) == "99.84 Gb/s");
  CHECK(count_of(1, "frame") == "1 frame");
  CHECK(count_of(1234567, "frame") == "1,234,567 frames");
}

TEST_CASE("a result survives the trip through JSON") {
  const Result result{.scenario = "a \"b\"\n</script>",
                      .backend = "shm",
                      .seed = UINT64_MAX,
                      .outcome = Outcome::stalled,
                      .latency_ns = Latency{1, 2, 3},
                      .rails = {{"fast", "shm", 4, 5}},
                      .counters = {.retransmits = 6},
                      .faults = {{7}, {8}},
                      .events = {{"failover", 0, 1, "fast", 9, 10}},
                      .diagnosis = {"Why."},
                      .placement = {{0, "host", {1}}}};
  const std::string json = to_json(result);
  CHECK(json.find('\n') == std::string::npos);
  CHECK(to_json(result_from_json(json)) == json);
  CHECK(result_from_json(json).scenario == result.scenario);
  const auto numbers = numbers_of(result);
  CHECK(numbers.at("rails.fast.frames") == 5);
  CHECK(numbers.at("counters.faults_injected") == 15);
  CHECK(numbers.at("events.0.recovery_ns") == 10);
}

TEST_CASE("a file that cannot be written says why") {
  const Scratch scratch;
  const auto file = scratch.write("taken", "kept");
  CHECK_THROWS_AS(write_file(file / "below", "x"), std::system_error);
  CHECK(read_file(file) == "kept");
}

} // namespace twinrail::test
