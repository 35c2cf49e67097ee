// messages.csv, and the charts that arithmetic can check. At 100 Gb/s a byte takes 0.08 ns.

#include <sstream>

#include "reports/timeline/throughput.hpp"
#include "timeline.hpp"
#include "traffic.hpp"

namespace twinrail::test {
namespace {

using namespace reports::timeline;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<std::string> table_of(std::string_view scenario, const std::vector<std::string>& arguments = {}) {
  const Scratch scratch;
  std::vector<std::string> command{"run", scratch.write("s.json", scenario), "--out", scratch / "out"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  CHECK(Invocation(command).status <= 1);
  return split(read_file(scratch / "out/messages.csv"), '\n');
}

Slowdowns slowdowns_in(std::string_view scenario, const Settings& settings = {}) {
  const studies::TraceAnalysis seen = history_of(scenario, settings);
  return slowdowns_of(seen.history, break_down(seen.history, seen.result), seen.idle_network);
}

} // namespace

TEST_CASE("messages.csv has a row for each message, delivered or not, and a job's name stays text") {
  constexpr std::string_view text = R"({"workload": {"jobs": [
      {"name": "=a,b", "ranks": [1, 0], "script": {"0": [{"op": "send", "to": 1, "tag": 7, "size": 1000}], "1": [{"op": "recv", "from": 0, "tag": 7}]}},
      {"name": "c", "ranks": "2..3", "script": {"0": [{"op": "compute", "time": "5us"}, {"op": "ssend", "to": 1, "size": 8}]}}]}})";
  CHECK(table_of(text) ==
        std::vector<std::string>{"from,to,tag,size,posted_ns,completed_ns,slowdown,resends,job",
                                 R"(1,0,7,1000,0,1084,1.000,0,"'=a,b")", "2,3,0,8,5000,,,0,c"});
  const std::vector<std::string> lossy =
      split(table_of(text, {"--set", R"(faults=[{"action": "lose", "to": 0, "nth": 1}])"}).at(1), ',');
  CHECK(std::stod(lossy.at(6)) == doctest::Approx(std::stod(lossy.at(5)) / 1084).epsilon(0.001));
  CHECK(lossy.at(7) == "1");
}

TEST_CASE("messages.csv of a real run has no slowdowns, and a user's own file of that name is kept") {
  constexpr std::string_view text = R"({"workload": {"pattern": "pingpong", "count": 3, "warmup": 2}})";
  const std::vector<std::string> rows = table_of(text, {"--backend", "shm"});
  CHECK(rows.size() == 1 + 6);
  CHECK(rows.at(1).ends_with(",,0,"));

  const Scratch scratch;
  const std::string own = scratch.write("out/messages.csv", "mine");
  CHECK(Invocation({"run", scratch.write("s.json", text), "--out", scratch / "out"}).out ==
        Containing{"left as it is"});
  CHECK(Invocation({"report", scratch / "out"}).status == 0);
  CHECK(read_file(own) == "mine");
}

TEST_CASE(
    "on an idle network every slowdown is 1, whatever the size, the route and the receiver's lateness") {
  std::array<std::vector<std::string>, 2> steps;
  for (const int size :
       {0, 100, 103, 105, 12'200, 12'288, 12'289, 12'400, 300'000, 310'000, 320'000, 5 << 20}) {
    steps[0].push_back(
        fmt::format(R"({{"op": "send", "to": 1, "size": {}}}, {{"op": "recv", "from": 1}})", size));
    steps[1].emplace_back(R"({"op": "recv", "from": 0}, {"op": "ssend", "to": 0, "size": 8})");
  }
  const std::string script =
      fmt::format(R"("script": {{"0": [{}], "1": [{{"op": "compute", "time": "1ms"}}, {}]}})",
                  fmt::join(steps[0], ","), fmt::join(steps[1], ","));
  const std::string text = fmt::format(R"({{"ranks": 16, "ranks_per_node": 2, "payload": "none",
      "rails": [{{"send_overhead": "50ns", "topology": {{"type": "fat_tree", "down": [4, 2], "up": [1, 4]}}}}], "workload": {{"jobs": [
      {{"name": "in a node", "ranks": [0, 1], {0}}}, {{"name": "in a leaf", "ranks": [2, 4], {0}}}, {{"name": "across", "ranks": [6, 8], {0}}}]}}}})",
                                       script);
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"}) {
    const Slowdowns slowdowns = slowdowns_in(text, {model});
    CHECK(slowdowns.size() == 3 * 2 * 12);
    CHECK(std::ranges::min(slowdowns) > 0.97);
    CHECK(std::ranges::max(slowdowns) < 1.05);
  }
}

TEST_CASE("four equal senders are slowed fourfold, and a slow link slows by its factor") {
  constexpr std::string_view text =
      R"({"ranks": 5, "payload": "none", "workload": {"pattern": "incast", "size": "16MiB"}})";
  for (const char* transfer : {"protocol.transfer=put", "protocol.transfer=get"})
    CHECK(slowdowns_in(text, {"ranks=2", "workload.size=20000", "rails.net.model=queue",
                              "rails.net.buffer=1MiB", transfer})
              .at(0) == doctest::Approx(1).epsilon(0.001));
  for (const double slowdown : slowdowns_in(text)) CHECK(slowdown == doctest::Approx(4).epsilon(0.01));
  CHECK(slowdowns_in(text, {"ranks=2", R"(faults=[{"action": "rail_slow", "at": 0, "factor": 7}])"}).at(0) ==
        doctest::Approx(7).epsilon(0.01));
}

TEST_CASE("queueing and pauses are their own shares of a message's time") {
  constexpr std::string_view text =
      R"({"ranks": 5, "payload": "none", "rails": [{"model": "queue"}], "workload": {"pattern": "incast", "size": "4MiB"}})";
  const auto share_of = [&](Cause cause, const Settings& settings) {
    const studies::TraceAnalysis seen = history_of(text, settings);
    return break_down(seen.history, seen.result).total_ns[static_cast<std::size_t>(cause)] / 4 /
           static_cast<double>(seen.result.latency_ns->mean);
  };
  // Each sender has the link for a quarter of the time.
  CHECK(share_of(Cause::wire, {}) == doctest::Approx(0.25).epsilon(0.02));
  CHECK(share_of(Cause::queueing, {}) == doctest::Approx(0.75).epsilon(0.02));
  CHECK(share_of(Cause::pause, {}) == 0);
  CHECK(share_of(Cause::pause, {"rails.net.on_full=pause"}) > 0.5);
  CHECK(share_of(Cause::wire, {"rails.net.on_full=pause"}) == doctest::Approx(0.25).epsilon(0.03));
}

TEST_CASE("queueing is put down to the fault that slows the link where it is") {
  const studies::TraceAnalysis seen =
      history_of(R"({"rails": [{"model": "queue"}], "workload": {"pattern": "incast", "size": "1MiB"},
      "faults": [{"action": "link_slow", "link": ["node1", "switch1.0"], "factor": 1.01}, {"action": "link_slow", "link": ["node0", "switch1.0"], "factor": 20}]})");
  const Breakdown breakdown = break_down(seen.history, seen.result);
  CHECK(breakdown.largest == Cause::queueing);
  CHECK(breakdown.parameter == "faults.1");
}

TEST_CASE("the throughput chart never shows more than the narrowest link carries") {
  constexpr std::string_view text =
      R"({"ranks": 32, "payload": "none", "workload": {"pattern": "incast", "size": "64KiB", "count": 4}})";
  const std::string slow = R"(faults=[{"action": "rail_slow", "rank": 0, "at": 0}])";
  const std::string computing = fmt::format(
      R"(workload={{"script": {{"0": [{{"op": "irecv", "from": "any", "repeat": 24}}], "1": {0}, "2": {0}, "3": {0}}}}})",
      R"([{"op": "isend", "to": 0, "size": 12000, "repeat": 8}, {"op": "compute", "time": "20us"}])");
  for (const auto& [settings, limit] : std::initializer_list<std::pair<Settings, double>>{
           {{}, 100},
           {{"rails.net.model=queue"}, 100},
           {{"rails.net.model=queue", "rails.net.buffer=64KiB"}, 100},
           {{"rails.net.model=queue", "rails.net.on_full=pause"}, 100},
           {{"protocol.transfer=get"}, 100},
           {{computing}, 100},
           {{computing, "rails.net.model=queue"}, 100},
           {{slow}, 10},
           {{slow, "rails.net.model=queue"}, 10}}) {
    const std::string label = fmt::format("{}", fmt::join(settings, " "));
    INFO(label);
    const studies::TraceAnalysis seen = history_of(text, settings);
    const Time end = std::chrono::nanoseconds(seen.result.elapsed_ns);
    for (const Steps steps : {Steps({Time(), end}), Steps({end / 3, end / 3 + end / 100})}) {
      const double peak =
          8e-9 * std::ranges::max(bytes_by_step(seen.history, 0, steps)) / core::to_seconds(steps.width);
      CHECK(peak <= limit);
      if (steps.from == Time()) CHECK(peak > 0.8 * limit);
    }
  }
}

} // namespace twinrail::test
