#include "runtime/drivers/rail_notes.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

bool any_counted(const RankResults& rank_results, std::uint64_t backends::NetworkCounters::*counter) {
  return std::ranges::any_of(
      rank_results, [&](const RankResult& each) { return std::ranges::any_of(each.networks, counter); });
}

/// Such as a container's bridge, which is the same on every node and leads to none of the others.
std::optional<std::string> note_on_shared_address(const RankResults& rank_results) {
  std::map<std::string, const RankResult*> users;
  for (const RankResult& rank_result : rank_results) {
    for (const backends::Device& device : rank_result.devices) {
      if (!device.address) continue;
      const RankResult& first = *users.try_emplace(device.address->text(), &rank_result).first->second;
      if (first.host == rank_result.host) continue;
      return fmt::format(
          R"({} and {} both have {}, so it cannot lead from one to the other; set the rail's "device")",
          first.host, rank_result.host, device.describe());
    }
  }
  return std::nullopt;
}

/// A failover between such rails would pass on one cable.
std::optional<std::string> note_on_shared_device(const RankResults& rank_results) {
  for (const RankResult& rank_result : rank_results) {
    std::set<std::string> seen;
    for (const backends::Device& device : rank_result.devices) {
      if (!seen.insert(device.describe()).second)
        return fmt::format(
            R"(two rails share {} on {}, so they share its bandwidth and its failures; give each a "device")",
            device.name, rank_result.host);
    }
  }
  return std::nullopt;
}

} // namespace

std::vector<std::string> notes_on_rails(const reports::Result& result, const RankResults& rank_results,
                                        bool spans_nodes) {
  std::vector<std::string> notes;
  for (const reports::RailUse& rail : result.rails) {
    const auto is_refusal = [&](const reports::Event& event) {
      return event.type == "single_copy_refused" && event.rail == rail.name;
    };
    if (rail.kind == "shm" && std::ranges::any_of(result.events, is_refusal)) {
      notes.emplace_back(
          "cross-memory attach was refused, so fragments were copied twice; allow process_vm_readv (in a "
          "container: CAP_SYS_PTRACE), and keep kernel.yama.ptrace_scope below 2");
    }
    if (rail.registration_failures > 0) {
      notes.push_back(fmt::format("{} could not register {}, so bytes were copied instead; raise the "
                                  "locked-memory limit (ulimit -l)",
                                  rail.name, reports::count_of(rail.registration_failures, "buffer")));
    }
    if (rail.refused > 0)
      notes.push_back(fmt::format("{} refused {} without this job's key", rail.name,
                                  reports::count_of(rail.refused, "message")));
  }
  if (any_counted(rank_results, &backends::NetworkCounters::refused_endpoints))
    notes.emplace_back(
        "the provider gave no further endpoint, so fragments were copied; lower ofi.direct_peers");
  if (any_counted(rank_results, &backends::NetworkCounters::uncached_registrations))
    notes.emplace_back(
        "buffers were registered anew for each message; to keep them, use Linux 5.13 or later, "
        "and allow userfaultfd (in a container: in its seccomp profile)");
  if (const auto note = note_on_shared_address(rank_results); note && !result.passed) notes.push_back(*note);
  if (const auto note = note_on_shared_device(rank_results); note && spans_nodes) notes.push_back(*note);
  return notes;
}

} // namespace twinrail::runtime
