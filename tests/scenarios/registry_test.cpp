#include <algorithm>
#include <deque>

#include "job.hpp"

namespace twinrail::test {
namespace {

class Always : public Scheduler {
public:
  explicit Always(std::size_t choice) : choice_(choice) {}
  std::size_t choose(Rank /*peer*/, std::span<const RailOption> /*options*/) override { return choice_; }

private:
  std::size_t choice_;
};

Result run_with_choice(std::size_t choice, const std::string& backend) {
  return run({.file = example("two_rails.json"),
              .settings = {"protocol.scheduler=mine", "expect=null", "workload.count=2",
                           "protocol.first_fragment_size=0"},
              .backend = backend},
             {.schedulers = {{"mine", [choice] { return std::make_unique<Always>(choice); }}}});
}

/// Reaches nobody.
class Drain : public Transport {
public:
  std::string address() override { return "drain"; }
  Sent send(Rank /*peer*/, std::string_view /*address*/, std::span<const std::byte> /*packet*/) override {
    return Sent::failed;
  }
  std::span<const std::byte> receive() override { return {}; }
};

/// Short queues within one process, which is where the conformance suite has its ranks.
class UdChannel : public Transport {
public:
  enum class Flaw : std::uint8_t { none, drops_when_full, has_no_real_descriptor };
  using Queues = std::map<std::string, std::deque<std::vector<std::byte>>, std::less<>>;
  static constexpr std::size_t largest_packet = 5000;

  UdChannel(Queues& queues, Flaw flaw) : queues_(queues), flaw_(flaw), address_(std::to_string(++made)) {
    queues_[address_];
  }
  UdChannel(const UdChannel&) = delete;
  UdChannel& operator=(const UdChannel&) = delete;
  ~UdChannel() override { queues_.erase(address_); }

  std::string address() override { return address_; }
  Sent send(Rank /*peer*/, std::string_view address, std::span<const std::byte> packet) override {
    const auto queue = queues_.find(address);
    if (queue == queues_.end() || packet.size() > largest_packet) return Sent::failed;
    if (queue->second.size() == 2000) return flaw_ == Flaw::drops_when_full ? Sent::taken : Sent::full;
    queue->second.emplace_back(packet.begin(), packet.end());
    return Sent::taken;
  }
  std::span<const std::byte> receive() override {
    auto& queue = queues_[address_];
    if (queue.empty()) return {};
    last_ = std::move(queue.front());
    queue.pop_front();
    return last_;
  }
  int descriptor() override { return flaw_ == Flaw::has_no_real_descriptor ? 999 : -1; }

private:
  static inline int made = 0;
  Queues& queues_;
  Flaw flaw_;
  std::string address_;
  std::vector<std::byte> last_;
};

/// `commands` has the example programs on its path, $twinrail and a folder of its own.
std::string output_of(const std::string& commands) {
  const Scratch scratch;
  const Finished finished =
      run_shell(R"(set -e; cd "$1"; PATH=$2/examples:$PATH twinrail=$2/twinrail source=$3; )" + commands,
                {scratch / "", TWINRAIL_BINARY_DIR, source_path("")});
  REQUIRE_MESSAGE(finished.status == 0, finished.out, finished.err);
  return finished.out;
}

} // namespace

TEST_CASE("library: a registered scheduler decides where fragments go") {
  for (const char* backend : sim_and_shm) {
    const Result result = run_with_choice(1, backend);
    CHECK(result.passed);
    CHECK(result.numbers.at("rails.fast.payload_bytes") == 0);
    CHECK(result.numbers.at("rails.slow.payload_bytes") >= 8 << 20);
  }
  CHECK(message_of<std::runtime_error>([] { run_with_choice(2, "sim"); }) == Containing{"scheduler"});
}

TEST_CASE("library: a name that cannot be registered is refused") {
  const auto complaint = [](const Registry& registry) {
    return message_of<std::invalid_argument>([&] { run({.file = example("pingpong.json")}, registry); });
  };
  const auto first = [] { return std::make_unique<Always>(0); };
  CHECK(complaint({.schedulers = {{"weighted", first}}}) == Containing{"built in"});
  CHECK(complaint({.schedulers = {{"my own", first}}}) == Containing{"letters, digits"});
  CHECK(complaint({.applications = {{"app", {}}}}) == Containing{"its function is empty"});
}

TEST_CASE("library: registered names work in sweeps, traces, params and the schema") {
  const std::string out = output_of(R"(
      halo sweep "$source/examples/halo.json" --set workload.arguments.steps=1 --out swept \
        --vary protocol.scheduler=weighted,soonest_done --vary workload.arguments.columns=16KiB..32KiB
      head -n 1 swept/results.csv
      halo run "$source/examples/halo_faults.json" --out ran
      halo replay ran/run.trace
      halo replay ran/run.trace --outcome
      "$twinrail" trace ran/run.trace --kind send | wc -l
      "$twinrail" replay ran/run.trace 2>&1 || echo "status $?"
      halo params scheduler
      halo schema)");
  for (const char* part : {",answers.0", "\n83\n", R"(no scheduler "soonest_done")", "status 2", R"("heat")"})
    CHECK(out == Containing{part});
}

TEST_CASE("library: the schema offers the registered applications in the one form that takes them") {
  CHECK(output_of(R"(halo schema | grep -c '^ *"application": {')") == "1\n");
}

TEST_CASE("library: the example's own rail conforms, and carries a lossy scenario") {
  CHECK(output_of("unix_rail conform --backend unix") == Containing{"passed"});
  const std::string digest = run({.file = example("lossy.json")}).digest;
  CHECK(output_of(R"(unix_rail run "$source/scenarios/examples/lossy.json" --backend unix --json)") ==
        Containing{digest});
  CHECK(output_of(R"(unix_rail run "$source/scenarios/examples/lossy.json" --set rails.net.kind=unix)") ==
        Containing{digest});
}

TEST_CASE("library: the conformance suite passes a built-in rail, and fails one that carries nothing") {
  const auto problems = [](const std::vector<Check>& checks) {
    REQUIRE(checks.size() > 5);
    return std::ranges::count_if(checks, [](const Check& check) { return !check.problem.empty(); });
  };
  CHECK(problems(check_conformance("shm")) == 0);
  const auto drain = [](const Transport::Setup& /*setup*/) { return std::make_unique<Drain>(); };
  CHECK(problems(check_conformance("drain", {.rails = {{"drain", {drain}}}})) > 3);
}

TEST_CASE(
    "library: the conformance suite keeps to a scenario's sizes, and names what a transport gets wrong") {
  const auto failures = [](UdChannel::Flaw flaw, const std::string& fragment_size) {
    UdChannel::Queues queues;
    const auto open = [&](const Transport::Setup& /*setup*/) {
      return std::make_unique<UdChannel>(queues, flaw);
    };
    std::string text;
    for (const Check& check :
         check_conformance("box", {.rails = {{"box", {open}}}},
                           {"protocol.eager_limit=4KiB", "protocol.fragment_size=" + fragment_size})) {
      if (!check.problem.empty()) text += check.name + ": " + check.problem + "\n";
    }
    return text;
  };
  using enum UdChannel::Flaw;
  CHECK(failures(none, "4KiB").empty());
  CHECK(failures(none, "8KiB")
            .starts_with("frames arrive whole: with 8192 bytes of data: expected the rail to take"));
  CHECK(failures(drops_when_full, "4KiB").starts_with("a full transport loses nothing"));
  CHECK(failures(has_no_real_descriptor, "4KiB") == Containing{"expected an open descriptor"});
}

TEST_CASE("library: a rail that a program registers as udp takes the place of the built-in one") {
  const RailType own{.open = [](const Transport::Setup& /*setup*/) -> std::unique_ptr<Transport> {
    throw Unavailable("this is my own");
  }};
  CHECK_THROWS_WITH(run({.file = example("pingpong.json"), .backend = "udp"}, {.rails = {{"udp", own}}}),
                    doctest::Contains("this is my own"));
  const auto counters_on = [&](const std::string& name) {
    return run({.file = example("stream.json"), .settings = {"rails.net.kind=" + name, "expect=null"}},
               {.rails = {{name, own}}})
        .numbers;
  };
  CHECK(counters_on("udp") == counters_on("other"));
}

TEST_CASE("library: a rail that cannot open says why, and gets its arguments") {
  const auto refuse = [](const Transport::Setup& setup) -> std::unique_ptr<Transport> {
    throw Unavailable("no card in slot " + std::to_string(setup.arguments.at("slot").as<int>()));
  };
  CHECK(
      message_of<Unavailable>([&] {
        run({.file = example("pingpong.json"), .settings = {"rails.net.arguments.slot=4"}, .backend = "card"},
            {.rails = {{"card", {refuse, {{"slot", 0}}}}}});
      }) == Containing{"no card in slot 4"});
}

} // namespace twinrail::test
