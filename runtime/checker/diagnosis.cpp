#include "runtime/checker/diagnosis.hpp"

#include <fmt/core.h>

#include <set>

#include "reports/tags.hpp"
#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

using core::Audit;
using reports::format_size;

std::string what_it_awaits(const Audit::OpenRequest& request) {
  const std::string peer = describe(request.envelope, request.ignore);
  const std::string size = format_size(request.length);
  switch (request.state) {
  case Audit::RequestState::posted:
    return fmt::format("waits {} a message from {}", request.is_probe ? "to probe" : "to receive", peer);
  case Audit::RequestState::awaiting_match:
    return fmt::format("waits for {} to post a receive for its send of {}", peer, size);
  case Audit::RequestState::queued:
    return fmt::format("waits for a credit or a buffer to send {} to {}", size, peer);
  case Audit::RequestState::sending: return fmt::format("waits to finish sending {} to {}", size, peer);
  case Audit::RequestState::receiving: break;
  }
  return fmt::format("waits for the last {} of {} from {}", format_size(request.length - request.bytes_done),
                     size, peer);
}

/// Says each thing once, with a count, in the order first said.
class Sentences {
public:
  void add(std::string sentence) {
    const auto [entry, is_new] = counts_.try_emplace(std::move(sentence), 0);
    ++entry->second;
    if (is_new) order_.push_back(&*entry);
  }

  Findings about(core::Rank rank) const {
    // A few from each of several ranks say more than all of one rank's.
    constexpr std::size_t most_shown = 4;
    Findings findings;
    for (const auto* entry : std::span(order_).first(std::min(order_.size(), most_shown))) {
      const auto& [sentence, count] = *entry;
      findings.add(fmt::format("Rank {} {}{}.", rank, sentence,
                               count > 1 ? fmt::format(", {} times over", count) : ""));
    }
    findings.total = order_.size();
    return findings;
  }

private:
  std::map<std::string, std::uint64_t> counts_;
  std::vector<const std::pair<const std::string, std::uint64_t>*> order_;
};

} // namespace

std::string describe(const core::Envelope& envelope, core::WideTag ignore) {
  const core::Tag tag = reports::program_tag(envelope.tag, ignore);
  std::string details = tag == core::any_tag ? "any tag"
                        : tag < 0            ? "in a collective"
                                             : fmt::format("tag {}", tag);
  if (const std::uint32_t upper = reports::upper_bits(envelope.tag); upper != 0)
    details += fmt::format(", upper bits {:#x}", upper);
  if (envelope.context != 0) details += fmt::format(", context {}", envelope.context);
  return fmt::format("{} ({})",
                     envelope.peer == core::any_source ? "any rank" : fmt::format("rank {}", envelope.peer),
                     details);
}

Findings describe_waits(const scenarios::Scenario& scenario, core::Rank rank, const Audit& audit,
                        const std::function<std::string(const Audit::OpenRequest&)>& place_of) {
  Sentences sentences;
  for (const Audit::LinkAudit& link : audit.links) {
    if (!link.starved && !link.awaits_ack && !link.awaits_rail) continue;
    const std::string where = fmt::format("rank {} on rail {}", link.peer, scenario.rails[link.rail].name);
    if (link.starved) sentences.add("waits for credits from " + where);
    if (link.awaits_ack) sentences.add("waits for an ack from " + where);
    if (link.awaits_rail) sentences.add("waits for its frames to leave for " + where);
  }
  for (const Audit::OpenRequest& request : audit.requests)
    sentences.add(what_it_awaits(request) + place_of(request));
  if (audit.early_messages > 0) {
    sentences.add(fmt::format("holds {} behind one that has not arrived",
                              reports::count_of(audit.early_messages, "message")));
  }
  for (const Audit::UnmatchedMessage& message : audit.unmatched) {
    sentences.add(fmt::format("has no receive for {} from {}", format_size(message.length),
                              describe(message.envelope)));
  }
  return sentences.about(rank);
}

std::vector<core::Rank> peers_awaited(const Audit& audit) {
  std::set<core::Rank> peers;
  for (const Audit::OpenRequest& request : audit.requests) peers.insert(request.envelope.peer);
  return {peers.begin(), peers.end()};
}

} // namespace twinrail::runtime
