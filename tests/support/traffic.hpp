#pragma once

#include <fmt/format.h>

#include "support.hpp"

namespace twinrail::test {

struct Transfer {
  int from = 0;
  int to = 0;
  std::uint64_t size = 0;
};

/// From each of the first `senders` ranks to the one that is `distance` ahead of it, in a ring of `ranks`.
inline std::vector<Transfer> shift(int senders, int distance, int ranks, std::uint64_t size) {
  std::vector<Transfer> transfers;
  transfers.reserve(static_cast<std::size_t>(senders));
  for (int from = 0; from < senders; ++from) transfers.push_back({from, (from + distance) % ranks, size});
  return transfers;
}

/// A setting that makes each transfer a job, so that the result has its time. No two may share a rank.
inline std::string jobs_for(const std::vector<Transfer>& transfers) {
  std::vector<std::string> jobs;
  jobs.reserve(transfers.size());
  for (const auto& [from, to, size] : transfers)
    jobs.push_back(fmt::format(
        R"({{"name": "{0}-{1}", "ranks": [{1}, {0}], "pattern": "incast", "size": {2}}})", from, to, size));
  return fmt::format(R"(workload={{"jobs": [{}]}})", fmt::join(jobs, ","));
}

/// A setting that starts them all at once.
inline std::string script_for(const std::vector<Transfer>& transfers) {
  std::map<int, std::vector<std::string>> steps;
  for (const auto& [from, to, size] : transfers) {
    steps[from].push_back(fmt::format(R"({{"op": "isend", "to": {}, "size": {}}})", to, size));
    steps[to].push_back(fmt::format(R"({{"op": "irecv", "from": {}, "size": {}}})", from, size));
  }
  std::vector<std::string> ranks;
  ranks.reserve(steps.size());
  for (const auto& [rank, own] : steps)
    ranks.push_back(fmt::format(R"("{}": [{}])", rank, fmt::join(own, ",")));
  return fmt::format(R"(workload={{"script": {{{}}}}})", fmt::join(ranks, ","));
}

inline double gigabits(const Result& result) { return static_cast<double>(result.goodput_bps) / 1e9; }

/// It must have carried something, or have failed.
inline const reports::LinkUse& link_of(const Result& result, std::string_view label) {
  const auto link = std::ranges::find(result.rails[0].links, label, &reports::LinkUse::label);
  REQUIRE_MESSAGE(link != result.rails[0].links.end(), label);
  return *link;
}

} // namespace twinrail::test
