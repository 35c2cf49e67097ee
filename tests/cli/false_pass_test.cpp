// Cases that could exit with 0 although they have shown nothing.

#include <nlohmann/json.hpp>

#include <sstream>

#include "support.hpp"

namespace twinrail::test {

TEST_CASE("no false pass: an explore that varied nothing fails") {
  for (const auto& [flag, limit] : {std::pair("--runs", "1"), {"--time", "1ns"}}) {
    const Invocation done({"explore", example("pingpong.json"), flag, limit});
    CHECK(done.status == 1);
    CHECK(done.out == Containing{"It made no run with other faults"});
  }
  CHECK(Invocation({"explore", example("pingpong.json"), "--runs", "2"}).status == 0);
}

TEST_CASE("no false pass: a scenario that sends nothing has not been explored") {
  const Scratch scratch;
  const std::string file =
      scratch.write("s.json", R"({"workload": {"script": {"0": [{"op": "compute", "time": "1us"}]}}})");
  CHECK(Invocation({"explore", file, "--runs", "5"}).status == 1);
  CHECK(Invocation({"explore", file, "--exhaustive"}).err == Containing{"sends no message"});
}

TEST_CASE("no false pass: a certain fault that matches nothing fails, and a random one is noted") {
  const auto with = [](const std::string& trigger) {
    return run_file(example("pingpong.json"),
                    {R"(faults=[{"action": "lose", "frame": "fragment", )" + trigger + "}]"});
  };
  CHECK(with(R"("probability": 1)").unmet.at(0) == Containing{"never fired"});
  CHECK(passing(with(R"("probability": 0.5)")).notes.at(0) == Containing{"never fired"});
  CHECK(passing(with(R"("probability": 1, "optional": true)")).notes.empty());
}

TEST_CASE("no false pass: a kind's bounds hold under --backend real, or are said not to") {
  constexpr std::string_view text = R"({"rails": [{"kind": "shm"}], "workload": {"pattern": "pingpong"},
                                        "expect": {"on": {"shm": {"elapsed_ns": {"max": 1}}}}})";
  CHECK(run_text(text, {}, Backend::real).unmet.at(0) == Containing{"elapsed_ns is"});
  passing(run_text(text));
  const auto notes_of = [&](const Settings& settings, Backend backend) {
    return scenarios::parse_scenario(text, {.backend = backend, .settings = settings}).notes;
  };
  CHECK(notes_of({R"(rails=[{"kind": "shm"}, {"kind": "udp"}])"}, Backend::real).at(0) ==
        Containing{"expect.on.shm was not checked"});
  CHECK(notes_of({R"(expect.on={"real": {"ranks": 2}})"}, Backend::shm).at(0) ==
        Containing{"expect.on.real was not checked"});
}

TEST_CASE("no false pass: a comparison in which both sides fail passes only if that is expected") {
  const Scratch scratch;
  const std::string file = scratch.write("s.json", R"({"workload": {"script": {
      "0": [{"op": "send", "to": 1, "size": 16}], "1": [{"op": "recv", "from": 0, "size": 8}]}}})");
  REQUIRE(Invocation({"run", file, "--backend", "shm", "--out", scratch / "real"}).status == 1);
  const Invocation both({"compare", file, "--against", scratch / "real"});
  CHECK(both.status == 1);
  CHECK(both.out == Containing{"On both sides the outcome is failed"});
  CHECK(
      Invocation({"compare", file, "--against", scratch / "real", "--set", "expect.outcome=failed"}).status ==
      0);
}

TEST_CASE("no false pass: replay names a default that has changed, and --defaults takes it") {
  const Scratch scratch;
  const std::string trace = scratch / "trace";
  // As if the default had been 2 when it was recorded.
  scenarios::Scenario then = scenarios::load_scenario(
      example("stream.json"),
      {.settings = {"protocol.ack_batch=2", "workload.size=8", "workload.count=50", "expect=null"}});
  then.inherited_default_keys = {"ack_batch", "ack_window"};
  then.trace_file = trace;
  passing(run_scenario(then).result);

  const Invocation kept({"replay", trace, "--json"});
  CHECK(kept.status == 0);
  CHECK(nlohmann::json::parse(kept.out)["changed_defaults"] ==
        nlohmann::json{"rails.0.protocol.ack_batch=16"});
  const Invocation taken({"replay", trace, "--defaults"});
  CHECK(taken.status == 1);
  CHECK(taken.out == Containing{"  link       net to rank 0 is up in epoch 0: 64 of 64 credits"});
  std::istringstream lines(taken.out.substr(taken.out.find('\n')));
  for (std::string line; std::getline(lines, line);) CHECK(line.size() <= 120);

  CHECK(Invocation({"replay", trace, "--defaults", "--update"}).status == 0);
  CHECK(Invocation({"replay", trace, "--defaults"}).out == Containing{"replayed exactly"});
  CHECK(Invocation({"replay", source_path("tests/trace/format_1/lost-ack.sim.trace"), "--defaults"}).status ==
        2);
}

} // namespace twinrail::test
