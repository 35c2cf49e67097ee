#include <nlohmann/json.hpp>

#include "studies/exhaustive/exhaustive.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using reports::Exploration;

Settings one_eager_each_way() {
  return {R"(workload={"script": {
    "0": [{"op": "send", "to": 1, "size": 8}, {"op": "recv", "from": 1}],
    "1": [{"op": "send", "to": 0, "size": 8}, {"op": "recv", "from": 0}]}})"};
}

Settings one_rendezvous() {
  return {
      R"(workload={"script": {"0": [{"op": "send", "to": 1, "size": 200}], "1": [{"op": "recv", "from": 0}]}})"};
}

/// The second rendezvous is received first, and needs the room of the first.
Settings acks_on_match() {
  return {"protocol.rendezvous_ack=on_match", "protocol.ack_window=1",
          R"(workload={"script": {
    "0": [{"op": "isend", "to": 1, "tag": 1, "size": 200}, {"op": "isend", "to": 1, "tag": 2, "size": 200}],
    "1": [{"op": "recv", "from": 0, "tag": 2}, {"op": "recv", "from": 0, "tag": 1}]}})"};
}

Settings operator+(Settings settings, const std::string& more) {
  settings.push_back(more);
  return settings;
}

Exploration search_with(const Settings& settings, const studies::ExhaustiveBounds& bounds = {},
                        const studies::ExploreOptions& options = {}, const Registry& registry = {}) {
  return studies::explore_exhaustively(
      scenarios::load_scenario(example("three_messages.json"),
                               {.settings = settings, .catalog = scenarios::Catalog(registry)}),
      bounds, options);
}

struct AbortsOnLoss : policies::CongestionControl {
  void on_loss(policies::Link& /*link*/, policies::Flow& /*flow*/) const override { std::abort(); }
};

} // namespace

TEST_CASE("exhaustive: the states of one message are those that can be counted by hand") {
  const Exploration found = search_with(
      {"protocol.ring_slots=0", "protocol.ack_delay=0",
       R"(workload={"script": {"0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0}]}})"},
      {0, 0});
  // The message is unsent, under way, arrived or acked. In each case its receive has been posted or not. If
  // that was before it arrived, its ack also releases its bytes, which makes two more.
  CHECK(found.exhaustive->states == 4 * 2 + 2);
  CHECK(found.runs == 2);
  CHECK(found.passed());
}

TEST_CASE("exhaustive: three messages are sound under any one fault") {
  const Invocation done({"explore", example("three_messages.json"), "--exhaustive", "--json"});
  CHECK_MESSAGE(done.status == 0, done.out, done.err);
  const auto search = nlohmann::json::parse(done.out)["exhaustive"];
  CHECK(search["complete"] == true);
  CHECK(search["states"] > 10'000);
}

TEST_CASE("exhaustive: a rendezvous is sound on each kind of rail, with each control") {
  for (const char* setting :
       {"protocol.transfer=get", "protocol.single_copy=false", "rails=[{}, {}]", "rails.net.send_queue=1",
        "rails.net.kind=udp", "rails.net.kind=sctp", "protocol.congestion_control=receiver_driven",
        "protocol.first_sequence=-1", "protocol.unexpected_limit=0", "payload=none"}) {
    const Exploration found = search_with(one_rendezvous() + setting, {1, 0});
    CHECK_MESSAGE(found.passed(), setting, to_json(found));
  }
}

TEST_CASE("exhaustive: it finds each failing design with the fewest faults, as a trace that replays") {
  struct Design {
    Settings settings;
    Outcome outcome;
    unsigned faults;
  };
  for (const auto& [settings, outcome, faults] :
       {Design{{"protocol.credit_encoding=increments"}, Outcome::violated, 1},
        Design{
            {"protocol.credit_return=piggyback_only", "protocol.ring_slots=0", "protocol.receive_credits=1"},
            Outcome::stalled,
            0},
        Design{acks_on_match(), Outcome::stalled, 0}}) {
    const Scratch scratch;
    const Exploration found = search_with(settings, {2, 1}, {.trace_file = scratch / "trace"});
    const std::string design = settings[0];
    REQUIRE_MESSAGE(found.failure, design);
    CHECK(found.failure->result.outcome == outcome);
    CHECK(found.exhaustive->faults_reached == faults);
    CHECK_FALSE(found.exhaustive->complete);
    check_replays(scratch / "trace");
  }
}

TEST_CASE("exhaustive: pruning changes no verdict, and hides no state of a rank") {
  for (const Settings& settings :
       {one_eager_each_way(), one_rendezvous(), one_rendezvous() + "protocol.transfer=get",
        one_rendezvous() + "rails.net.send_queue=1", one_rendezvous() + "rails.net.kind=udp",
        one_rendezvous() + "protocol.congestion_control=receiver_driven", Settings{"protocol.ring_slots=0"},
        Settings{"protocol.credit_encoding=increments", "protocol.ring_slots=0"}, acks_on_match()}) {
    INFO(settings.back());
    const Exploration pruned = search_with(settings, {1, 0, true});
    const Exploration whole = search_with(settings, {1, 0, false});
    CHECK(pruned.passed() == whole.passed());
    CHECK(pruned.exhaustive->faults_reached == whole.exhaustive->faults_reached);
    if (!pruned.passed()) continue;
    CHECK(pruned.exhaustive->rank_states == whole.exhaustive->rank_states);
    CHECK(pruned.exhaustive->states < whole.exhaustive->states);
  }
}

TEST_CASE("exhaustive: a race of the workload itself is found") {
  const Exploration found = search_with({"ranks=3", R"(workload={"script": {
      "0": [{"op": "recv", "from": "any"}, {"op": "recv", "from": 2}],
      "1": [{"op": "send", "to": 0, "size": 8}], "2": [{"op": "send", "to": 0, "size": 8}]}})"});
  REQUIRE(found.failure);
  CHECK(found.failure->result.outcome == Outcome::stalled);
  CHECK(diagnosis_of(found.failure->result) == Containing{"Rank 0 waits to receive a message from rank 2"});
}

TEST_CASE("exhaustive: a crash comes with the steps that lead to it") {
  const auto make = [](const Arguments& /*none*/) { return std::make_unique<AbortsOnLoss>(); };
  const Exploration found = search_with(one_rendezvous() + "protocol.congestion_control=aborts", {}, {},
                                        {.policies = {{"aborts", {make}}}});
  REQUIRE(found.failure);
  CHECK(found.failure->crashed);
  CHECK(found.exhaustive->faults_reached == 1);
  CHECK(found.failure->steps.back() == Containing{"rank 0 gets"});
}

TEST_CASE("exhaustive: it says so when it leaves out the scenario's expectations") {
  CHECK(search_with(one_rendezvous()).notes.empty());
  CHECK(search_with(one_rendezvous() + R"(expect={"elapsed_ns": {"max": 1}})").notes.at(0) ==
        Containing{"expectations were left out"});
}

TEST_CASE("exhaustive: a search that does not finish fails, and one that cannot is refused") {
  const Scratch scratch;
  const Invocation cut({"explore", example("three_messages.json"), "--exhaustive", "--max-faults", "4",
                        "--time", "50ms", "--out", scratch / "out"});
  CHECK(cut.status == 1);
  CHECK(cut.out == Containing{"did not finish"});
  CHECK(nlohmann::json::parse(read_file(scratch / "out/result.json"))["exhaustive"]["complete"] == false);

  CHECK(Invocation({"explore", example("pingpong.json"), "--exhaustive"}).err ==
        Containing{"at most 8 ranks and 32 messages"});
  CHECK(Invocation({"explore", example("random.json"), "--exhaustive"}).err ==
        Containing{"any pattern but random"});
  CHECK(Invocation({"explore", example("three_messages.json"), "--max-faults", "1"}).status == 2);
}

TEST_CASE("exhaustive: it says that it leaves out what a job's script expects") {
  const Scratch scratch;
  const std::string file =
      scratch.write("job.json", R"({"workload": {"jobs": [{"name": "a", "ranks": [0, 1], "script": {
      "0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0, "expect": {"size": 9}}]}}]}})");
  const Invocation search({"explore", file, "--exhaustive"});
  CHECK_MESSAGE(search.out == Containing{"expectations were left out"}, search.err);
}

} // namespace twinrail::test
