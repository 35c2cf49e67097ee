// What recording costs a small message, and how fast its trace replays.

#include "measure.hpp"

namespace twinrail::bench {

void traces(int rounds) {
  const Case work{"pingpong", 8, 500'000};
  const std::string trace = fs::path(scratch) / "bench.trace";
  fmt::print("Recording an 8 B ping-pong on shm: median ns over {} rounds\n\n{:<32}{:>10}{:>10}\n", rounds,
             "", "plain", "recorded");
  for (const bool reliability : {false, true}) {
    // By plain or recorded, and then by round.
    std::array<std::vector<double>, 2> medians;
    std::array<std::vector<double>, 2> means;
    for (int round = 0; round < 2 * rounds; ++round) {
      const Command plain = twinrail_run(work, {"payload=unchecked", "workload.warmup=50000",
                                                fmt::format("protocol.reliability={}", reliability)});
      const auto result = reports::result_from_json(
          run(plain + Command{"--backend", "shm"} + (round % 2 == 0 ? Command() : Command{"--record", trace}))
              .output);
      medians[round % 2].push_back(static_cast<double>(result.latency_ns->p50));
      means[round % 2].push_back(static_cast<double>(result.elapsed_ns) /
                                 static_cast<double>(result.messages.delivered));
    }
    for (const auto& [name, samples] : {std::pair("median", medians), std::pair("mean", means)}) {
      fmt::print("{:<32}{:>10.0f}{:>10.0f}{:>8.2f} x\n",
                 fmt::format("{}, reliability {}", name, reliability ? "on" : "off"), median(samples[0]),
                 median(samples[1]), median(samples[1]) / median(samples[0]));
    }
  }

  const Command replay{twinrail_program, "replay", trace, "--json"};
  const std::string verdict = run(replay).output;
  const std::string key = R"("events":)";
  const double events = std::stod(verdict.substr(verdict.find(key) + key.size()));
  const double seconds = interleaved_medians(
      {{"replay", [&](const Case& /*work*/) { return run(replay).cpu_seconds; }}}, work, 3)[0];
  fmt::print(
      "\nIts {:.1f} million events take {:.1f} bytes each, and replay at {:.1f} million a CPU-second\n\n",
      events / 1e6, static_cast<double>(fs::file_size(trace)) / events, events / seconds / 1e6);
}

} // namespace twinrail::bench
