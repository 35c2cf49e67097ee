#include "studies/exhaustive/stepped_rank.hpp"

#include <fmt/core.h>

namespace twinrail::studies::exhaustive {

SteppedRank::SteppedRank(const runtime::ProgramFactory& programs, core::Rank rank,
                         runtime::TraceStream* trace)
    : session_({programs.scenario, rank, open_rails(programs.scenario, rank), *this, latency_, trace,
                programs.demand.largest_buffer}),
      runner_(session_, programs) {
  runner_.start(now_);
}

std::vector<std::unique_ptr<core::Rail>> SteppedRank::open_rails(const scenarios::Scenario& scenario,
                                                                 core::Rank rank) {
  std::vector<std::unique_ptr<core::Rail>> rails;
  while (rails.size() < scenario.rails.size()) {
    auto rail =
        std::make_unique<SteppedRail>(scenario, rank, static_cast<core::RailIndex>(rails.size()), sent_);
    rails_.push_back(rail.get());
    rails.push_back(std::move(rail));
  }
  return rails;
}

// A rank that computes takes turns too, though its program does not go on. They stand for the polls that
// follow its computation, in which frames arrive before their receives.
std::vector<Packet> SteppedRank::take(const Input& input) {
  if (input.kind == Input::Kind::resume) is_computing_ = false;
  if (input.kind == Input::Kind::timer) now_ = std::max(now_, session_.next_timer().at);
  if (input.kind <= Input::Kind::timer || rails_[input.rail]->take(input)) {
    runner_.poll(now_);
    if (!is_computing_) is_computing_ = runner_.advance() == runtime::Runner::State::computing;
    session_.check_completed();
  }
  return std::exchange(sent_, {});
}

RankState SteppedRank::state() {
  core::Fingerprint fingerprint(now_);
  fingerprint.add(session_, runner_, is_computing_);
  const runtime::RankResult findings = result();
  RankState state{.is_computing = is_computing_,
                  .is_done = runner_.has_finished() && session_.settled(),
                  .has_failed =
                      findings.violations.total + findings.errors.total > 0 ||
                      (findings.counters.invalid_frames > 0 && session_.scenario().protocol.checksum),
                  .timer = session_.next_timer()};
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    fingerprint.add(*rails_[rail]);
    for (const core::Rank peer : rails_[rail]->backlogged()) state.backlogs.emplace_back(rail, peer);
  }
  fingerprint.add(state.has_failed);
  state.fingerprint = fingerprint.value();
  return state;
}

runtime::RankResult SteppedRank::result() {
  session_.check_invariants_now();
  runtime::RankResult result = runner_.result();
  for (const SteppedRail* rail : rails_) {
    if (!rail->misuse().empty())
      result.violations.add(fmt::format("Rank {} {}.", result.rank, rail->misuse()));
  }
  return result;
}

} // namespace twinrail::studies::exhaustive
