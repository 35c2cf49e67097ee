// How time and memory grow with ranks, messages and the length of the matching queues.

#include "measure.hpp"

namespace twinrail::bench {

namespace {

struct Row {
  std::string name;
  std::function<Command()> prepare;
};

Row pattern_row(const std::string& name, const Case& work, const std::string& model,
                const Command& more = {}) {
  return {name, [=] {
            return twinrail_run(work, Command{"payload=none", "rails.net.model=" + model} + more);
          }};
}

/// Each fault is aimed at one frame of a stream.
Row faults_row(std::uint64_t faults) {
  constexpr std::uint64_t spacing = 50;
  const auto prepare = [=] {
    std::vector<std::string> list;
    for (std::uint64_t fault = 1; fault <= faults; ++fault)
      list.push_back(
          fmt::format(R"({{"action": "drop", "to": 1, "frame": "eager", "nth": {}}})", fault * spacing));
    const fs::path scenario = fs::path(scratch) / "faults.json";
    reports::write_file(scenario, fmt::format(R"({{"payload": "none", "faults": [{}], "workload": )"
                                              R"({{"pattern": "stream", "size": 8, "count": {}}}}})",
                                              fmt::join(list, ","), faults * spacing));
    return Command{twinrail_program, "run", scenario};
  };
  return {fmt::format("{} aimed faults, {} messages", reports::format_count(faults),
                      reports::format_count(faults * spacing)),
          prepare};
}

/// Each round has so many messages, or so many receives, waiting; and they are matched in the opposite order.
Row matching_row(int waiting, bool receives_wait) {
  constexpr int messages = 100'000;
  const auto prepare = [=] {
    std::array<std::vector<std::string>, 2> steps;
    const auto add = [&](std::size_t rank, std::string_view op, int tag) {
      steps[rank].push_back(fmt::format(R"({{"op": "{}", "{}": {}, "tag": {}, "size": 8}})", op,
                                        op.ends_with("send") ? "to" : "from", 1 - rank, tag));
    };
    const auto signal = [&](std::size_t from) {
      add(from, "send", waiting);
      add(1 - from, "recv", waiting);
    };
    for (int done = 0; done < messages; done += waiting) {
      for (int tag = 0; tag < waiting; ++tag) receives_wait ? add(1, "irecv", tag) : add(0, "send", tag);
      signal(receives_wait ? 1 : 0);
      for (int tag = waiting - 1; tag >= 0; --tag) receives_wait ? add(0, "send", tag) : add(1, "recv", tag);
      signal(receives_wait ? 0 : 1);
    }
    const fs::path scenario = fs::path(scratch) / "matching.json";
    reports::write_file(
        scenario, fmt::format(R"({{"payload": "none", "workload": {{"script": {{"0": [{}], "1": [{}]}}}}}})",
                              fmt::join(steps[0], ","), fmt::join(steps[1], ",")));
    return Command{twinrail_program, "run", scenario};
  };
  return {fmt::format("100,000 matches among {} {}",
                      reports::format_count(static_cast<std::uint64_t>(waiting)),
                      receives_wait ? "receives" : "messages"),
          prepare};
}

void measure(const std::vector<Row>& rows, int rounds) {
  std::vector<std::vector<double>> seconds(rows.size());
  std::vector<std::vector<double>> bytes(rows.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Usage usage = run(rows[row].prepare());
      seconds[row].push_back(usage.wall_seconds);
      bytes[row].push_back(usage.peak_bytes);
    }
  }
  fmt::print("Scale: median wall time and peak memory over {} rounds\n\n", rounds);
  // A child's peak starts from that of this process, so a smaller one cannot be seen.
  const double floor = run({"true"}).peak_bytes;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const double peak = median(bytes[row]);
    fmt::print("{:<42}{:>8.2f} s{:>20}\n", rows[row].name, median(seconds[row]),
               (peak <= floor ? "at most " : "") + reports::format_size(peak));
  }
}

} // namespace

void scale(int rounds) {
  const Case farm{"farm", 1000, 40'000, 2000};
  measure(
      {pattern_row("ring, 65,536 ranks, 10 rounds", {"ring", 1024, 10, 65536}, "flow"),
       pattern_row("fat tree, 65,536 nodes, 1 round, queue", {"ring", 1024, 1, 65536}, "queue",
                   {R"(rails.net.topology={"type": "fat_tree", "down": [32, 32, 64], "up": [1, 32, 32]})"}),
       pattern_row("alltoall, 1024 ranks, queue", {"alltoall", 1024, 1, 1024}, "queue"),
       pattern_row("ring, 1024 ranks, 500 rounds", {"ring", 1024, 500, 1024}, "flow"),
       pattern_row("ring, 1024 ranks, 5,000 rounds", {"ring", 1024, 5000, 1024}, "flow"),
       pattern_row("farm, 2000 ranks", farm, "flow"),
       pattern_row("farm, 2000 ranks, unlimited pool", farm, "flow", {"protocol.fragment_pool=1000000"}),
       pattern_row("random, 50 ranks", {"random", 65536, 20, 50}, "flow"),
       pattern_row("random, 500 ranks", {"random", 65536, 20, 500}, "flow"),
       pattern_row("random, 500 ranks, queue", {"random", 65536, 20, 500}, "queue"), faults_row(1000),
       faults_row(10'000), matching_row(100, true), matching_row(100'000, true), matching_row(100, false),
       matching_row(100'000, false)},
      rounds);
}

void million_ranks() {
  measure({pattern_row("ring, 1,048,576 ranks, 10 rounds", {"ring", 1024, 10, 1 << 20}, "flow")}, 1);
}

} // namespace twinrail::bench
