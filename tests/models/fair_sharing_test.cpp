// Frames move between being alone, sharing one link and the solver. None of that may show in their times.

#include <fmt/format.h>

#include "models/engine/random.hpp"
#include "timeline.hpp"

namespace twinrail::test {
namespace {

struct TimedTransfer {
  int from = 0;
  int to = 0;
  std::uint64_t start_ns = 0;
  std::uint64_t size = 0;
  // For the reference:
  double bytes_left = 0;
  double rate = 0;
  double end_ns = 0;
};

/// Max-min fair rates through one switch, by filling the tightest link first. A rank has one link, since it
/// only sends or only receives.
void share_fairly(std::vector<TimedTransfer*> open) {
  constexpr double bytes_in_a_nanosecond = 12.5;
  std::map<int, double> used;
  while (!open.empty()) {
    std::map<int, int> flows;
    for (const TimedTransfer* transfer : open) ++flows[transfer->from], ++flows[transfer->to];
    const auto share_at = [&](const auto& link) {
      return (bytes_in_a_nanosecond - used[link.first]) / link.second;
    };
    const auto tightest = *std::ranges::min_element(flows, {}, share_at);
    const double rate = share_at(tightest);
    std::erase_if(open, [&](TimedTransfer* transfer) {
      if (transfer->from != tightest.first && transfer->to != tightest.first) return false;
      for (const int link : {transfer->from, transfer->to}) used[link] += transfer->rate = rate;
      return true;
    });
  }
}

void work_out_ends(std::vector<TimedTransfer>& transfers) {
  constexpr double header = 44;
  for (TimedTransfer& transfer : transfers) transfer.bytes_left = static_cast<double>(transfer.size) + header;
  for (double now = 0; std::isfinite(now);) {
    std::vector<TimedTransfer*> open;
    double next = HUGE_VAL;
    for (TimedTransfer& transfer : transfers) {
      const auto start = static_cast<double>(transfer.start_ns);
      if (start > now) next = std::min(next, start);
      if (start <= now && transfer.bytes_left > 1e-3) open.push_back(&transfer);
    }
    share_fairly(open);
    for (const TimedTransfer* transfer : open)
      next = std::min(next, now + transfer->bytes_left / transfer->rate);
    for (TimedTransfer* transfer : open) {
      transfer->bytes_left -= (next - now) * transfer->rate;
      transfer->end_ns = next;
    }
    now = next;
  }
}

/// Each sender's transfers must be in the order of their starts.
std::string script_of(const std::vector<TimedTransfer>& transfers) {
  std::map<int, std::vector<std::string>> steps;
  std::map<int, std::uint64_t> clocks;
  for (const TimedTransfer& transfer : transfers) {
    const std::uint64_t pause = transfer.start_ns - std::exchange(clocks[transfer.from], transfer.start_ns);
    steps[transfer.from].push_back(
        fmt::format(R"({{"op": "compute", "time": "{}ns"}}, {{"op": "isend", "to": {}, "size": {}}})", pause,
                    transfer.to, transfer.size));
    steps[transfer.to].push_back(
        fmt::format(R"({{"op": "irecv", "from": {}, "size": {}}})", transfer.from, transfer.size));
  }
  std::vector<std::string> ranks;
  ranks.reserve(steps.size());
  for (const auto& [rank, own] : steps)
    ranks.push_back(fmt::format(R"("{}": [{}])", rank, fmt::join(own, ",")));
  return fmt::format(R"(workload={{"script": {{{}}}}})", fmt::join(ranks, ","));
}

bool suggests_queues(const Result& result) {
  return std::ranges::any_of(
      result.notes, [](const std::string& note) { return note.find("\"queue\"") != std::string::npos; });
}

} // namespace

TEST_CASE("frames that start at any time end when max-min fairness says, to the nanosecond") {
  constexpr int senders = 3;
  constexpr int ranks = 12;
  for (std::uint64_t seed = 1; seed <= 24; ++seed) {
    INFO("seed ", seed);
    models::Random random(seed, "sharing");
    // Few distinct values, so that starts and ends also coincide.
    const std::uint64_t choices = seed % 2 == 0 ? 3 : 1000;
    std::vector<TimedTransfer> transfers;
    for (int from = 0; from < senders; ++from) {
      std::uint64_t start = 0;
      for (int to = senders; to < ranks; ++to) {
        if (to % senders != from && random.below(1 + seed) > 2) continue;
        start += random.below(choices) * 12'000 / choices;
        transfers.push_back({from, to, start, (1 + random.below(choices)) * 150'000 / choices - 44});
      }
    }
    work_out_ends(transfers);

    const studies::TraceAnalysis seen = history_of(
        R"({"ranks": 12, "payload": "none", "rails": [{"latency": 0}], "protocol": {"eager_limit": "1MiB", "reliability": false}})",
        {script_of(transfers)});
    REQUIRE(seen.history.messages.size() == transfers.size());
    for (const reports::timeline::Message& message : seen.history.messages) {
      const auto transfer = std::ranges::find_if(transfers, [&](const TimedTransfer& each) {
        return each.from == message.name.from && each.to == message.name.to;
      });
      CHECK(std::abs(static_cast<double>(reports::nanoseconds(message.completed)) - transfer->end_ns) <= 1);
    }
  }
}

TEST_CASE("a link that slows down in the middle of frames slows those frames, even if it is a fat pipe") {
  const Scratch scratch;
  const auto elapsed = [&](std::string_view first_link, std::string_view second_link, int receivers) {
    const std::string platform = scratch.write(
        "p.xml", fmt::format(
                     R"(<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
        <platform version="4.1"><zone id="world" routing="Full">
          <host id="a" speed="1Gf"/><host id="b" speed="1Gf"/><host id="c" speed="1Gf"/>
          <link id="first" bandwidth="10GBps" latency="0s" sharing_policy="{}"/>
          <link id="second" bandwidth="10GBps" latency="0s" sharing_policy="{}"/>
          <route src="a" dst="b"><link_ctn id="first"/><link_ctn id="second"/></route>
          <route src="a" dst="c"><link_ctn id="first"/><link_ctn id="second"/></route>
        </zone></platform>)",
                     first_link, second_link));
    std::vector<TimedTransfer> transfers;
    for (int to = 1; to <= receivers; ++to) transfers.push_back({0, to, 0, 1'000'000 - 44});
    return passing(
               run_text(
                   R"({"ranks": 3, "payload": "none", "protocol": {"eager_limit": "1MiB", "reliability": false},
        "faults": [{"action": "link_slow", "link": "second", "at": "10us", "factor": 10}]})",
                   {script_of(transfers), "rails.net.platform=" + platform}))
        .elapsed_ns;
  };
  // In the first 10 us, 100,000 bytes leave. The rest have 1 GB/s: each frame on a fat pipe, and else all
  // together.
  CHECK(elapsed("SHARED", "FATPIPE", 1) == 10'000 + 900'000);
  CHECK(elapsed("SHARED", "FATPIPE", 2) == 10'000 + 950'000);
  CHECK(elapsed("SHARED", "SHARED", 1) == 10'000 + 900'000);
  CHECK(elapsed("SHARED", "SHARED", 2) == 10'000 + 1'900'000);
  CHECK(elapsed("FATPIPE", "FATPIPE", 2) == 10'000 + 900'000);
  CHECK(elapsed("FATPIPE", "SHARED", 2) == 10'000 + 1'900'000);
}

TEST_CASE("a note suggests queues when the solver is the cost, which one sender's frames never make it") {
  CHECK(suggests_queues(passing(run_text(R"({"ranks": 250, "payload": "none",
      "workload": {"pattern": "random", "size": "64KiB", "count": 20}})"))));
  const Result farm =
      passing(run_text(R"({"ranks": 1000, "payload": "none", "protocol": {"fragment_pool": 2048},
      "workload": {"pattern": "farm", "size": 1000, "count": 20000}})"));
  CHECK(farm.counters.pool_stalls > 1000);
  CHECK_FALSE(suggests_queues(farm));
}

} // namespace twinrail::test
