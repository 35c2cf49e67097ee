// The files of a report. tests/reports/page_test.cjs looks at what they show.

#include <pugixml.hpp>

#include "support.hpp"

namespace twinrail::test {

TEST_CASE("report: it is rebuilt the same from its folder, and changes no result") {
  const Scratch scratch;
  const std::vector<Settings> commands{{"run", example("failover.json"), "--set", "payload=none"},
                                       {"sweep", example("halo.json"), "--vary", "protocol.ack_batch=1,2"},
                                       {"explore", example("alternatives/increments.json")}};
  for (Settings command : commands) {
    const auto folder = scratch / command[0];
    command.emplace_back("--json");
    const std::string alone = Invocation(command).out;
    command.insert(command.end(), {"--out", folder});
    CHECK((Invocation(command).out == alone || command[0] == "sweep"));
    const std::string page = read_file(folder / "report.html");
    REQUIRE(remove(folder / "report.html"));
    CHECK(Invocation({"report", folder}).status == 0);
    CHECK((read_file(folder / "report.html") == page));
  }
  remove(scratch / "run/report.html");
  CHECK(Invocation({"report", scratch / ""}).out ==
        Containing{"run/report.html\n  time spent 94% on the wire"});
}

TEST_CASE("report: the summary names the largest share, or says how to get it") {
  const std::string tight = example("tight_credits.json");
  CHECK(Invocation({"run", tight}).out ==
        Containing{"waiting for credits, governed by protocol.receive_credits"});
  CHECK(Invocation({"run", tight, "--set", "workload.count=20000"}).out ==
        Containing{"add --out to break it down"});
  CHECK_FALSE(Invocation({"run", tight, "--no-timeline"}).out == Containing{"time spent"});
}

TEST_CASE("report: it never shows the trace of another run") {
  const Scratch scratch;
  const auto run_into = [&](const std::string& folder, const Settings& more) {
    Settings command{"run", example("lossy.json"), "--out", scratch / folder};
    command.insert(command.end(), more.begin(), more.end());
    return Invocation(command);
  };
  run_into("a", {"--record", scratch / "kept.trace"});
  CHECK((read_file(scratch / "a/run.trace") == read_file(scratch / "kept.trace")));
  CHECK(read_file(scratch / "a/breakdown.json") == Containing{R"("largest": )"});
  run_into("a", {"--seed", "5", "--no-timeline"});
  CHECK_FALSE(exists(scratch / "a/run.trace"));
  CHECK_FALSE(exists(scratch / "a/breakdown.json"));
  CHECK(Invocation({"report", scratch / "a", "--from", "1us"}).err == Containing{"need a trace"});

  copy_file(scratch / "kept.trace", scratch / "a/run.trace");
  CHECK(Invocation({"report", scratch / "a"}).out == Containing{"run.trace is of another run"});
  CHECK(read_file(scratch / "a/report.html").find("run.trace is of another run") != std::string::npos);

  CHECK(run_into("b", {"--backend", "shm"}).out == Containing{"it was recorded for the report"});
}

TEST_CASE("report: a folder that has no sound result is named") {
  const Scratch scratch;
  const auto about = [&](std::string_view result) {
    scratch.write("result.json", result);
    const Invocation report({"report", scratch / ""});
    CHECK(report.status == 2);
    return report.err;
  };
  CHECK(Invocation({"report", scratch / "absent"}).err == Containing{"there is no result.json"});
  CHECK(about("{\"scenario\": ") == Containing{"damaged"});
  CHECK(about(R"({"version": 1, "scenario": "a", "passed": true, "points": 3})") == Containing{"damaged"});
  CHECK(about(R"({"version": 2, "scenario": "a", "passed": true})") == Containing{"reads version 1"});
}

TEST_CASE("report: markup in a name stays text in JUnit") {
  const Scratch scratch;
  const std::string scenario = scratch.write(
      "s.json",
      R"({"name": "</script><b>x", "rails": [{"name": "</script><b>x"}], "workload": {"pattern": "pingpong"}})");
  REQUIRE(Invocation({"run", scenario, "--junit", scratch / "junit.xml"}).status == 0);
  pugi::xml_document junit;
  REQUIRE(junit.load_file((scratch / "junit.xml").c_str()));
  CHECK(junit.select_nodes("//b").empty());
  const std::string output = junit.select_node("//system-out").node().text().get();
  CHECK(output == Containing{"</script><b>x: completed"});
  CHECK(output == Containing{"</script><b>x (verbs)"});
}

} // namespace twinrail::test
