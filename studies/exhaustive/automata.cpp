#include "studies/exhaustive/automata.hpp"

namespace twinrail::studies::exhaustive {

std::uint64_t Action::code() const {
  return std::uint64_t{packet} << 24U | std::uint64_t{peer} << 16U | std::uint64_t{rail} << 8U |
         static_cast<std::uint64_t>(kind);
}

Automata::Automata(const runtime::ProgramFactory& programs, bool prunes, TurnCounter& turns)
    : programs_(programs), prunes_(prunes), turns_(turns) {
  for (core::Rank rank = 0; rank < programs.scenario.ranks; ++rank)
    states_.push_back({SteppedRank(programs, rank).state(), rank, static_cast<StateId>(rank)});
}

const Automata::Transition& Automata::transition(StateId from, Action action) {
  const Key key{from, action.code()};
  if (const auto* known = by_action_.find(key)) return **known;
  return *(by_action_[key] = &transitions_.emplace_back(work_out(from, action)));
}

Automata::Transition Automata::work_out(StateId from, Action action) {
  if (++turns_.begun == turns_.fatal) throw FatalTurn();
  std::vector<Action> history;
  for (StateId id = from; states_[id].before != id; id = states_[id].before)
    history.push_back(states_[id].action);
  const core::Rank its_rank = states_[from].rank;
  SteppedRank rank(programs_, its_rank);
  for (; !history.empty(); history.pop_back()) rank.take(input_for(history.back()));

  Transition transition{static_cast<StateId>(states_.size())};
  for (Packet& packet : rank.take(input_for(action))) transition.sent.push_back(id_of(std::move(packet)));
  RankState state = rank.state();
  ++turns_.ended;

  core::Fingerprint with_rank;
  with_rank.add(its_rank, state.fingerprint);
  // Zero is a first state's number, and so free to mean none.
  StateId& alike = by_fingerprint_[with_rank.value()];
  if (prunes_ && alike != 0) {
    transition.next = alike;
  } else {
    alike = transition.next;
    states_.push_back({std::move(state), its_rank, from, action});
  }
  return transition;
}

PacketId Automata::id_of(Packet packet) {
  core::Fingerprint contents;
  contents.add(packet);
  if (const PacketId* known = by_contents_.find(contents.value())) return *known;
  if (packet.payload) packet.payload = payloads_.try_emplace(*packet.payload, packet.payload).first->second;
  packets_.push_back(std::move(packet));
  return by_contents_[contents.value()] = static_cast<PacketId>(packets_.size() - 1);
}

Input Automata::input_for(Action action) const {
  return {action.kind, action.rail, action.peer,
          action.kind >= Input::Kind::arrival ? &packets_[action.packet] : nullptr};
}

} // namespace twinrail::studies::exhaustive
