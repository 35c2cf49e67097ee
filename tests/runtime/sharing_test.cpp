// More rails and more ranks must not slow a run down.

#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {

TEST_CASE("a second rail slows no run by more than 5%, whatever its latency and bandwidth") {
  for (const char* pattern : {R"("pingpong", "count": 10)", R"("stream", "count": 100)"}) {
    for (const char* size : {"8", "4000", "12000", "64KiB", "1MiB"}) {
      const std::string text =
          fmt::format(R"({{"payload": "none", "workload": {{"pattern": {}, "size": "{}"}}}})", pattern, size);
      const auto alone = static_cast<double>(run_text(text).elapsed_ns);
      for (const char* bandwidth : {"1Mbps", "1Gbps", "25Gbps", "400Gbps"}) {
        for (const char* latency : {"100ns", "1us", "20us", "10ms"}) {
          const std::string rails =
              fmt::format(R"(rails=[{{"bandwidth": "{}", "latency": "{}"}}, {{}}])", bandwidth, latency);
          INFO(text, " ", rails);
          CHECK(passing(run_text(text, {rails})).elapsed_ns <= 1.05 * alone);
        }
      }
    }
  }
}

TEST_CASE("idle ranks do not slow a stream between two others") {
  constexpr std::string_view text = R"({"payload": "none", "workload": {"script": {
      "0": [{"op": "isend", "to": 1, "size": 12000, "repeat": 5000}], "1": [{"op": "irecv", "from": 0, "repeat": 5000}]}}})";
  CHECK(passing(run_text(text, {"ranks=32768"})).elapsed_ns ==
        doctest::Approx(run_text(text).elapsed_ns).epsilon(0.002));
}

} // namespace twinrail::test
