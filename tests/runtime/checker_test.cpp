// A checker is trusted only once it has been seen to fail, so each test here breaks one promise.

#include "runtime/checker/checker.hpp"
#include "runtime/checker/payload_pattern.hpp"
#include "runtime/checker/verdict.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using namespace runtime;
using scenarios::parse_scenario;

class Receiver {
public:
  static constexpr std::uint64_t size = 20;

  Checker::Receive& post(core::Tag tag = core::any_tag) {
    checker_.on_posted(receives_.emplace_back(), {0, tag}, size);
    return receives_.back();
  }

  void complete(Checker::Receive& receive, std::uint64_t ordinal, core::Tag tag = 0,
                const std::vector<std::pair<int, int>>& pieces = {{0, size}}, int spoilt_byte = -1) {
    receive.status = {.envelope = {0, tag}, .length = size, .ordinal = ordinal};
    std::array<std::byte, size> buffer{};
    receive.message_id = checker_.id_of(receive.status);
    fill_pattern({buffer.data(), size}, receive.message_id);
    if (spoilt_byte >= 0) buffer.at(spoilt_byte) ^= std::byte{0x80};
    for (const auto& [offset, length] : pieces) checker_.on_placed(receive, offset, length);
    checker_.on_received(receive, buffer.data(), true);
    while (checker_.take_settled() != nullptr) {}
  }

  std::string complaints() const {
    RankResult report;
    checker_.fill(report);
    return diagnosis_of({.diagnosis = report.violations.kept});
  }

private:
  core::Parameters parameters_;
  Checker checker_{1, parameters_};
  std::deque<Checker::Receive> receives_;
};

/// Two ranks' results of one message from 0 to 1, after `spoil` has been at them.
std::string judged(const std::function<void(RankResult&, RankResult&)>& spoil) {
  RankResult sender{.rank = 0,
                    .traffic = {{.peer = 1, .sent = {1, 42}}},
                    .links = {{.peer = 1, .credits = {{{4, 1, 0, 0}}}}}};
  RankResult receiver{.rank = 1,
                      .traffic = {{.peer = 0, .received = {1, 42}}},
                      .links = {{.peer = 0, .credits = {{{4, 0, 0, 1}}}}}};
  spoil(sender, receiver);
  const Result result =
      judge(parse_scenario(R"({"workload": {"pattern": "pingpong"}})"), {.ranks = {sender, receiver}});
  CHECK((result.outcome == Outcome::violated) == !result.diagnosis.empty());
  return diagnosis_of(result);
}

} // namespace

TEST_CASE_FIXTURE(Receiver, "the checker accepts what MPI allows") {
  auto& by_tag = post(7);
  auto& first = post();
  auto& second = post();
  complete(second, 2);
  complete(by_tag, 1, 7, {{10, 10}, {5, 5}, {0, 5}});
  complete(first, 0);
  CHECK(complaints().empty());
}

TEST_CASE_FIXTURE(Receiver, "the checker catches each broken promise") {
  std::string expected;
  SUBCASE("twice") {
    complete(post(), 0);
    complete(post(), 0);
    expected = "was delivered twice";
  }
  SUBCASE("overtaking, any tag") {
    complete(post(), 1);
    expected = "overtook message 0";
  }
  SUBCASE("overtaking, one tag") {
    complete(post(3), 1, 3);
    complete(post(3), 0, 3);
    expected = "was overtaken by message 1";
  }
  SUBCASE("another tag") {
    complete(post(3), 0, 4);
    expected = "asked for another";
  }
  SUBCASE("a hole") {
    complete(post(), 0, 0, {{0, 5}, {10, 10}});
    expected = "completed with 5 of 20 bytes in place";
  }
  SUBCASE("an overlap") {
    complete(post(), 0, 0, {{10, 10}, {0, 11}});
    expected = "bytes 0 to 10 of one message twice";
  }
  SUBCASE("a wrong byte") {
    complete(post(), 0, 0, {{0, 20}}, 13);
    expected = "wrong bytes, from offset 13";
  }
  CHECK(complaints() == Containing{expected});
}

TEST_CASE("the final audit catches what takes two ranks to see") {
  CHECK(judged([](auto& /*sender*/, auto& /*receiver*/) {}).empty());
  CHECK(judged([](auto& /*sender*/, auto& receiver) { receiver.traffic.clear(); }) ==
        Containing{"sent 1 message to rank 1, which received 0"});
  CHECK(judged([](auto& sender, auto& /*receiver*/) { sender.traffic.clear(); }) ==
        Containing{"sent 0 messages to rank 1, which received 1"});
  CHECK(judged([](auto& /*sender*/, auto& receiver) { receiver.traffic[0].received.sum = 43; }) ==
        Containing{"other tags or sizes"});
  CHECK(judged([](auto& sender, auto& /*receiver*/) { sender.links[0].credits[0].spent = 2; }) ==
        Containing{"Credits are not conserved"});
  CHECK(judged([](auto& sender, auto& /*receiver*/) { sender.links[0].credits[0].returned = 2; }) ==
        Containing{"Credits are not conserved"});
  CHECK(judged([](auto& sender, auto& /*receiver*/) { sender.counters.invalid_frames = 1; }) ==
        Containing{"refused 1 frame"});
  CHECK(judged([](auto& sender, auto& /*receiver*/) { sender.leftovers = 1; }) ==
        Containing{"Rank 0 leaked"});
}

TEST_CASE("an unmatched message hides neither a leak nor a lost message") {
  const auto with_unmatched = [](std::uint64_t sent, std::uint64_t leftovers) {
    return judged([&](auto& sender, auto& receiver) {
      sender.traffic[0].sent.count = sent;
      receiver.unmatched = {{{0}, 8}};
      receiver.leftovers = leftovers;
    });
  };
  CHECK(with_unmatched(2, 0) == "Rank 1 never received the message of 8 B from rank 0 (tag 0).\n");
  CHECK(with_unmatched(2, 1) == Containing{"Rank 1 leaked 1"});
  CHECK(with_unmatched(3, 0) == Containing{"sent 3 messages to rank 1, which received 1"});
  CHECK(diagnosis_of(run_text(R"({"workload": {"script": {"0": [{"op": "send", "to": 0, "size": 8}]}}})")) ==
        "Rank 0 never received the message of 8 B from rank 0 (tag 0).\n");
}

TEST_CASE("percentiles are within 0.1%, and a sample pairs up across processes") {
  SampledLatency sender;
  SampledLatency receiver;
  ExactLatency all;
  for (std::int64_t i = 1; i <= 100'000; ++i) {
    const std::uint64_t id = core::mix(static_cast<std::uint64_t>(i));
    for (LatencyLog* log : std::array<LatencyLog*, 2>{&all, &sender}) {
      if (log->wants(id)) log->on_posted(id, {});
    }
    for (LatencyLog* log : std::array<LatencyLog*, 2>{&all, &receiver}) {
      if (log->wants(id)) log->on_completed(id, std::chrono::nanoseconds(i));
    }
  }
  CHECK(all.histogram().summary().p50 == doctest::Approx(50'000).epsilon(0.001));
  CHECK(all.histogram().summary().p99 == doctest::Approx(99'000).epsilon(0.001));
  CHECK(all.histogram().summary().max == 100'000);
  CHECK((sender.posted.size() > 1000 && sender.posted.size() < 4096));
  CHECK(sender.posted.size() == receiver.completed.size());
}

} // namespace twinrail::test
