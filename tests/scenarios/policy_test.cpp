// Users' policies, through the public headers alone.

#include <cmath>

#include "job.hpp"

namespace twinrail::test {
namespace {

using namespace std::chrono_literals;
using policies::Flow;
using policies::Link;

template <class Policy> Registry registry_of(Arguments arguments = {}) {
  const auto make = [](const Arguments& given) {
    if constexpr (std::is_constructible_v<Policy, const Arguments&>) {
      return std::make_unique<Policy>(given);
    } else {
      return std::make_unique<Policy>();
    }
  };
  return {.policies = {{"mine", {make, std::move(arguments)}}}};
}

/// 10 µs each way at 100 Gb/s.
Result stream_with(const Registry& registry, const std::vector<std::string>& settings,
                   const std::string& backend = "sim") {
  return run({.json = R"({"rails": [{"name": "net", "latency": "10us"}], "protocol": {"pipeline_depth": 64},
                          "workload": {"pattern": "stream", "size": "1MiB", "count": 8}})",
              .settings = settings,
              .backend = backend},
             registry);
}

/// One eager message, whose first `losses` arrivals are lost: the message, and then the probes.
Result one_message_with(const Registry& registry, const std::string& key, int losses) {
  return run(
      {.json =
           R"({"workload": {"script": {"0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0}]}}})",
       .settings = {"protocol." + key + "=mine",
                    R"(faults=[{"action": "lose", "to": 1, "nth": 1, "burst": )" + std::to_string(losses) +
                        "}]"}},
      registry);
}

struct FixedFlow : policies::CongestionControl {
  explicit FixedFlow(const Arguments& given)
      : window(given.at("window").as<double>()), rate(given.at("rate").as<double>()) {
    if (window < 0) throw std::invalid_argument("the window is negative");
  }
  void on_start(Link& /*link*/, Flow& flow) const override {
    if (window > 0) flow.window = window;
    if (rate > 0) flow.rate = rate;
    flow.fragment_size = 4096;
  }

  double window;
  double rate;
};

Registry fixed_flow() { return registry_of<FixedFlow>({{"window", 0}, {"rate", 0}}); }

struct OpensLater : policies::CongestionControl {
  void on_start(Link& /*link*/, Flow& flow) const override {
    flow.rate = 1;
    flow.timer = 1ms;
  }
  void on_timer(Link& link, Flow& flow) const override {
    if (++link.state<int>() < 3) {
      flow.timer = 1ms;
    } else {
      flow.rate = Flow::unlimited;
    }
  }
};

struct TellsWhenItWoke : policies::CongestionControl {
  void on_start(Link& /*link*/, Flow& flow) const override { flow.timer = 1us; }
  void on_timer(Link& link, Flow& /*flow*/) const override {
    throw std::runtime_error(link.now < 2us ? "in time" : "late");
  }
};

struct CannotBeMade : policies::CongestionControl {
  CannotBeMade() { throw 1; }
};

struct Arithmetic : policies::RetransmitTimer {
  Seconds timeout(Link& /*link*/) const override { return 1ms; }
  Seconds back_off(Link& /*link*/, Seconds first, std::uint32_t expiries) const override {
    return first + expiries * 100us;
  }
};

struct SameAsDefault : policies::AckPolicy {
  Seconds ack_delay(Link& link, std::uint32_t unacked, bool is_urgent) const override {
    return is_urgent || unacked >= 16 ? Seconds() : link.ack_delay;
  }
};

struct EachCredit : SameAsDefault {
  std::uint32_t credit_batch(Link& /*link*/, std::uint32_t /*capacity*/) const override { return 1; }
};

/// Takes the second rail for the second half of each message, if what it is told adds up.
struct SecondHalf : Scheduler {
  explicit SecondHalf(const Arguments& given) : size(given.at("size").as<std::uint64_t>()) {}
  std::size_t choose(Rank /*peer*/, std::span<const RailOption> options) override {
    const RailOption& first = options.front();
    if (first.message_size != size || first.latency != Seconds(10us) || first.now < 20us ||
        (first.round_trip > Seconds() && first.round_trip < 10us))
      throw std::runtime_error("it was told something false");
    return first.bytes_left > size / 2 ? 0 : 1;
  }

  std::uint64_t size;
};

struct ThrowsOnAck : policies::CongestionControl {
  void on_acked(Link& /*link*/, Flow& /*flow*/, std::uint64_t /*bytes*/) const override {
    throw std::runtime_error("oops");
  }
};
struct NoWindow : policies::CongestionControl {
  void on_start(Link& /*link*/, Flow& flow) const override { flow.window = NAN; }
};
struct NoWait : policies::RetransmitTimer {
  Seconds timeout(Link& /*link*/) const override { return {}; }
};
struct TooManyCredits : SameAsDefault {
  std::uint32_t credit_batch(Link& /*link*/, std::uint32_t capacity) const override { return capacity + 1; }
};
struct CountsGlobally : policies::RetransmitTimer {
  Seconds timeout(Link& /*link*/) const override {
    static int calls = 0;
    return 1ms + ++calls * 1us;
  }
};

} // namespace

TEST_CASE("policy: a window lets so many bytes through in each round trip") {
  const Result result =
      stream_with(fixed_flow(), {"protocol.congestion_control=mine", "protocol.arguments.mine.window=64KiB"});
  REQUIRE(result.passed);
  // Sixteen frames of 4 KiB in a round trip of 20 µs and one frame's time.
  CHECK(result.numbers.at("goodput_bps") == doctest::Approx(8 * 16 * 4040 / 20.33e-6).epsilon(0.03));
}

TEST_CASE("policy: a rate is kept to, and on a real backend never passed") {
  const std::vector<std::string> settings{"protocol.congestion_control=mine",
                                          "protocol.arguments.mine.rate=100MB"};
  const Result simulated = stream_with(fixed_flow(), settings);
  CHECK(simulated.numbers.at("goodput_bps") == doctest::Approx(8 * 100e6 * 4040 / 4096).epsilon(0.005));
  const Result real = stream_with(fixed_flow(), settings, "udp");
  CHECK(real.digest == simulated.digest);
  CHECK(real.numbers.at("goodput_bps") < 8 * 100e6);
}

TEST_CASE("policy: a control's timer goes off when it was set for, and can be set again") {
  const Result result =
      stream_with(registry_of<OpensLater>(), {"protocol.congestion_control=mine", "workload.count=1"});
  REQUIRE(result.passed);
  CHECK(result.elapsed > 3ms + 80us);
  CHECK(result.elapsed < 3ms + 200us);
}

TEST_CASE("policy: a timer that is set at the start goes off on a link that sends nothing") {
  const Result result = run({.json = R"({"protocol": {"congestion_control": "mine"}, "workload": {"script": {
      "0": [{"op": "recv", "from": 1}], "1": [{"op": "compute", "time": "1ms"}, {"op": "send", "to": 0, "size": 8}]}}})"},
                            registry_of<TellsWhenItWoke>());
  CHECK(result.diagnosis.at(0) == Containing{"on_timer: in time"});
}

TEST_CASE("policy: a timer's timeout and back-off are the waits") {
  const Registry registry = registry_of<Arithmetic>();
  CHECK(one_message_with(registry, "retransmit_timer", 1).elapsed.count() ==
        doctest::Approx(1e-3).scale(0).epsilon(0.01));
  CHECK(one_message_with(registry, "retransmit_timer", 3).elapsed.count() ==
        doctest::Approx(3.3e-3).scale(0).epsilon(0.01));
}

TEST_CASE("policy: the default ack rule can be written as one, and another changes the frames") {
  const auto run_with = [](const Registry& registry, const std::string& name) {
    return stream_with(registry, {"protocol.ack_policy=" + name, "workload.size=100", "workload.count=500"});
  };
  const Result usual = run_with({}, "default");
  CHECK(run_with(registry_of<SameAsDefault>(), "mine").json == usual.json);
  CHECK(usual.numbers.at("counters.credit_frames") < 200);
  CHECK(run_with(registry_of<EachCredit>(), "mine").numbers.at("counters.credit_frames") > 490);
}

TEST_CASE("policy: a scheduler has arguments, and sees the message") {
  const Result result = stream_with(registry_of<SecondHalf>({{"size", 1}}),
                                    {R"(rails=[{"name": "a", "latency": "10us"}, {"name": "b"}])",
                                     "rails.b.latency=10us", "protocol.scheduler=mine",
                                     "protocol.first_fragment_size=0", "protocol.arguments.mine.size=1MiB"});
  REQUIRE_MESSAGE(result.passed, result.json);
  CHECK(result.numbers.at("rails.b.payload_bytes") == 4 << 20);
}

TEST_CASE("policy: one that throws, answers nonsense or is not deterministic is named, and the run ends") {
  const auto check = [](const Registry& registry, const std::string& key, const std::string& backend,
                        const std::string& sentence) {
    const Result result = stream_with(registry, {"protocol." + key + "=mine"}, backend);
    CHECK(result.outcome == "violated");
    CHECK(result.numbers.at("messages.delivered") == 8);
    CHECK(result.diagnosis.at(0) == Containing{sentence});
  };
  for (const char* backend : {"sim", "shm"}) {
    check(registry_of<ThrowsOnAck>(), "congestion_control", backend,
          R"(congestion control "mine" threw in on_acked: oops)");
    check(registry_of<NoWindow>(), "congestion_control", backend, "gave a window of nan in on_start");
    check(registry_of<NoWait>(), "retransmit_timer", backend,
          R"(timer "mine" gave a wait of 0 s in timeout)");
    check(registry_of<TooManyCredits>(), "ack_policy", backend,
          "gave a batch of 65 out of 64 in credit_batch");
  }
  check(registry_of<CountsGlobally>(), "retransmit_timer", "sim", R"("mine" is not deterministic)");
}

TEST_CASE("policy: a wrong name or argument is refused, and one that would do nothing is noted") {
  const auto complaint = [](const std::vector<std::string>& settings) {
    return message_of<InputError>([&] { stream_with(fixed_flow(), settings); });
  };
  CHECK(complaint({"protocol.congestion_control=mien"}) == Containing{R"(did you mean "mine"?)"});
  CHECK(complaint({"protocol.ack_policy=mine"}) == Containing{"name it in protocol.congestion_control"});
  CHECK(complaint({"protocol.arguments.mine.widow=1"}) == Containing{R"(did you mean "window"?)"});
  CHECK(complaint({"protocol.arguments.other.window=1"}) == Containing{"no policy of that name"});
  CHECK(complaint({"protocol.congestion_control=mine", "protocol.arguments.mine.window=-1"}) ==
        Containing{"the window is negative"});
  CHECK(message_of<InputError>([] {
          stream_with(registry_of<CannotBeMade>(), {"protocol.congestion_control=mine"});
        }) == Containing{"its factory threw"});
  CHECK(complaint({"protocol.congestion_control=mine", "protocol.reliability=false"}) ==
        Containing{"needs acks"});
  CHECK(stream_with(fixed_flow(), {"protocol.arguments.mine.window=1"}).json == Containing{"has no effect"});
  CHECK(message_of<std::invalid_argument>([] {
          stream_with({.policies = {{"aimd", fixed_flow().policies.at("mine")}}}, {});
        }) == Containing{"built in"});
}

} // namespace twinrail::test
