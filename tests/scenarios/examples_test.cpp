#include <fmt/core.h>

#include <set>

#include "real_backends.hpp"

namespace twinrail::test {

TEST_CASE("every example passes, with one digest on both backends and in all payload modes") {
  for (const auto& file : scenarios_in("scenarios/examples")) {
    INFO(file.string());
    const Result simulated = passing(run_file(file));
    check_same_deliveries(file, passing(run_file(file, {}, Backend::shm)), simulated);
    for (const char* payload : {"payload=unchecked", "payload=none"}) {
      CHECK(to_json(run_file(file, {payload})) == to_json(simulated));
      check_same_deliveries(file, passing(run_file(file, {payload}, Backend::shm)), simulated);
    }
  }
}

TEST_CASE("shm: every example has its digest, with and without faults") {
  check_examples_on(Backend::shm, 32e6);
}

TEST_CASE("every example completes on two ring slots and two credits") {
  for (const Backend backend : both_backends) {
    for (const auto& file : scenarios_in("scenarios/examples")) {
      INFO(file.string());
      const Result result = passing(
          run_file(file, {"protocol.ring_slots=2", "protocol.receive_credits=2", "expect=null"}, backend));
      check_same_deliveries(file, result, run_file(file, {"payload=none"}));
    }
  }
}

TEST_CASE("every pattern gives one digest from 0 B to 64 MiB, with 8 ranks") {
  for (const std::string pattern : {"pingpong", "stream", "ring", "pairwise", "incast", "alltoall"}) {
    std::vector<std::pair<int, int>> sizes_and_counts{{0, 40},    {1, 40},    {4096, 20},
                                                      {4097, 20}, {12289, 5}, {300'001, 2}};
    if (pattern == "pingpong") sizes_and_counts.emplace_back(64 << 20, 1);
    for (const auto& [size, count] : sizes_and_counts) {
      const std::string text =
          fmt::format(R"({{"ranks": 8, "workload": {{"pattern": "{}", "size": {}, "count": {}}}}})", pattern,
                      size, count);
      INFO(text);
      const Result simulated = passing(run_text(text));
      CHECK(simulated.counters.retransmits == 0);
      CHECK(simulated.messages.delivered ==
            scenarios::demand_of(scenarios::parse_scenario(text).workload, 8).messages);
      CHECK(simulated.messages.bytes == simulated.messages.sent * static_cast<std::uint64_t>(size));
      for (const char* setting :
           {"protocol.single_copy=true", "protocol.single_copy=false", "protocol.reliability=false"}) {
        CHECK(passing(run_text(text, {setting}, Backend::shm)).digest == simulated.digest);
      }
    }
  }
}

TEST_CASE("the digest is fixed, and covers who, tag, context, size and order") {
  CHECK(run_file(source_path("scenarios/examples/pingpong.json")).digest == "22d2247b994c1f9a");

  const auto digest = [](std::string_view first, std::string_view second, int sender = 0, int context = 0) {
    return passing(run_text(fmt::format(R"({{"ranks": 3, "workload": {{"script": {{
        "{0}": [{{"op": "send", "to": 2, "context": {3}, {1}}}, {{"op": "send", "to": 2, "context": {3}, {2}}}],
        "2": [{{"op": "recv", "from": "any", "tag": "any", "context": {3}, "repeat": 2}}]}}}}}})",
                                        sender, first, second, context)))
        .digest;
  };
  const std::string_view a = R"("size": 1)";
  const std::string_view b = R"("size": 2)";
  const std::set<std::string> digests{digest(a, b),    digest(b, a),
                                      digest(a, a),    digest(a, R"("size": 2, "tag": 1)"),
                                      digest(a, b, 1), digest(a, b, 0, 1)};
  CHECK(digests.size() == 6);
}

TEST_CASE("warm-up and a stream's replies are left out of the figures") {
  constexpr std::string_view text =
      R"({"workload": {"pattern": "stream", "size": 100, "count": 130, "warmup": 1000}})";
  for (const Backend backend : both_backends) {
    const Result result = passing(run_text(text, {}, backend));
    CHECK(result.messages.sent == 130);
    CHECK(result.messages.delivered == 130);
    CHECK(result.rails[0].payload_bytes == 13'000);
    CHECK(result.counters.eager_sends == 130 + 3);
  }
  CHECK(run_text(text).elapsed_ns < 10'000);
}

TEST_CASE("a resolved scenario gives the same result, and resolves to itself") {
  for (const auto& file : scenarios_in("scenarios/examples")) {
    INFO(file.string());
    const std::string resolved = resolved_json(scenarios::load_scenario(file));
    CHECK(resolved_json(scenarios::parse_scenario(resolved)) == resolved);
    CHECK(to_json(run_text(resolved, {"payload=none"})) == to_json(run_file(file, {"payload=none"})));
  }
}

} // namespace twinrail::test
